"""Checks of the base, the camera and the way to them."""

import grp
import os
import stat
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from drivers.kobuki.feedback import Feedback
from drivers.xtion import system_library_dirs
from robot.control import Frame
from robot.dead_ends import is_blank
from robot.reflexes import BATTERY_GOOD_V
from tools.doctor.finding import Finding, failure
from tools.emulator.camera import SCHEME

SYS = Path("/sys")
XTION_VENDOR = "1d27"
RECOMMENDED_FIRMWARE = (1, 1, 4)
DARK = 12  # of 255
UDEV_FIX = "run `sudo turtleseek install-service`, whose udev rules set this, and plug the device in again"


def _usb_devices(sys: Path, attribute: str, prefix: str) -> list[Path]:
    found = (sys / "bus/usb/devices").glob(f"*/{attribute}")
    return [path.parent for path in found if path.read_text(errors="replace").startswith(prefix)]


def port(name: str, base_fault: str, sys: Path = SYS) -> Finding:
    if not os.path.exists(name):
        for device in _usb_devices(sys, "serial", "kobuki"):
            if terminal := next(device.glob("*/ttyUSB*"), None):
                fix = f"run `sudo turtleseek install-service`, or give --port /dev/{terminal.name}"
                return Finding("port", "failed", f"there is no {name}, but a Kobuki is at /dev/{terminal.name}", fix)
            fix = "run `sudo modprobe ftdi_sio`, or use a kernel that has it; remove brltty, which can seize the port"
            return Finding("port", "failed", "a Kobuki is on USB, but the kernel made no serial port for it", fix)
    if base_fault:
        return failure("port", base_fault, "check the Kobuki's USB cable and its power, and the `port` setting")
    timer = sys / "bus/usb-serial/devices" / Path(name).resolve().name / "latency_timer"
    if timer.exists() and (latency_ms := int(timer.read_text())) > 1:
        return Finding("port", "warning", f"{name} has a latency timer of {latency_ms} ms, not 1 ms", UDEV_FIX)
    return Finding("port", "ok", f"a Kobuki answers on {name}")


def permissions(name: str, service: bool, sys: Path = SYS) -> Finding:
    """Of the installed service if there is one, which root's own would say nothing about; otherwise of the caller."""
    nodes = {Path(name): "dialout"}
    for camera in _usb_devices(sys, "idVendor", XTION_VENDOR):
        bus, number = (int((camera / part).read_text()) for part in ("busnum", "devnum"))
        nodes[Path(f"/dev/bus/usb/{bus:03}/{number:03}")] = "video"
    nodes = {node: group for node, group in nodes.items() if os.path.exists(node)}
    for node, group in nodes.items():
        info = node.stat()
        writers = stat.S_IWOTH | (stat.S_IWGRP if info.st_gid == grp.getgrnam(group).gr_gid else 0)
        if service and not info.st_mode & writers:
            return Finding("permissions", "failed", f"the service may not open {node}", UDEV_FIX)
        if not service and not os.access(node, os.R_OK | os.W_OK):
            fix = f"run `sudo usermod -aG {group} $USER` and log in again"
            return Finding("permissions", "failed", f"you may not open {node}", fix)
    if not nodes:
        return Finding("permissions", "skipped", "no device is plugged in")
    return Finding("permissions", "ok", f"{'the service' if service else 'you'} may open {', '.join(map(str, nodes))}")


def base(feedback: Feedback | None) -> Iterator[Finding]:
    if not feedback:
        yield from (Finding(check, "skipped", "the base does not answer") for check in ("firmware", "battery"))
        return
    version, flash = feedback.firmware, "flash firmware 1.2.0, as the Kobuki's manual shows under Updating Firmware"
    text = ".".join(map(str, version or ()))
    if not version:
        fix = "it sends but does not hear, so try another USB cable; or else " + flash
        yield Finding("firmware", "failed", "the base does not answer a request for its version", fix)
    elif version[0] != 1:
        yield Finding("firmware", "failed", f"{text} speaks an unknown protocol", flash)
    elif version < RECOMMENDED_FIRMWARE:
        yield Finding("firmware", "warning", f"{text} is older than the 1.1.4 that its makers recommend", flash)
    else:
        yield Finding("firmware", "ok", text)
    volts = feedback.battery_dv / 10
    if feedback.charger:
        fix = "take it off the charger before a search"
        yield Finding("battery", "warning", f"{volts:.1f} V on the charger, where the robot will not drive", fix)
    elif volts <= BATTERY_GOOD_V:
        yield Finding("battery", "failed", f"{volts:.1f} V is too low for a search", "charge it; full is over 16 V")
    else:
        yield Finding("battery", "ok", f"{volts:.1f} V")


def openni2(source: str | None, camera_fault: str) -> Finding:
    fix = "install it with `sudo apt install libopenni2-0`"
    if (source or "").startswith(SCHEME):
        return Finding("OpenNI2", "skipped", "the emulated camera does not use it")
    if camera_fault.startswith("cannot load OpenNI2"):
        return failure("OpenNI2", camera_fault, fix)
    if private := os.environ.get("OPENNI2_REDIST"):
        return Finding("OpenNI2", "ok", f"loads from {private}")
    if not any(any(folder.glob("OpenNI2/Drivers/libPS1080.so*")) for folder in system_library_dirs()):
        return Finding("OpenNI2", "failed", "its driver for the Xtion, PS1080, is missing", fix)
    return Finding("OpenNI2", "ok", "loads, and has the Xtion's driver")


def camera(frames: list[Frame], camera_fault: str) -> Finding:
    replug = "unplug the camera and plug it in again, in a USB 2 port with no hub"
    if camera_fault or len(frames) < 2:
        return failure("camera", camera_fault or "its pictures have stopped coming", replug)
    rgb, depth_mm = frames[-1].pictures()
    share = np.count_nonzero(depth_mm) / depth_mm.size
    if is_blank(depth_mm):
        fix = "uncover its lenses, keep it out of sunlight, and stand the robot with 2 m clear ahead"
        return Finding("camera", "failed", "the depth picture is blank", fix)
    if rgb.mean() < DARK:
        return Finding("camera", "failed", "the colour picture is black", "uncover its lenses and switch the lights on")
    return Finding("camera", "ok", f"colour and depth arrive, with a reading in {share:.0%} of the pixels")
