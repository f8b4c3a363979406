"""Sets the service up on this computer, or takes it down."""

import os
import pwd
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from policy.errors import InputError
from policy.settings_file import read_settings
from robot.notify import NAME
from robot.settings import RobotSettings
from tools.service import files
from tools.service.installation import code_paths, first_flaw

ROOT = Path("/")
ADVICE = "install as root into /opt/turtleseek, as docs/first-search.md shows"


def install(root: Path) -> Iterator[str]:
    """Under any root but /, it only writes the files."""
    if root != ROOT:
        yield from files.write(root, Path(sys.executable))
        return
    _require_systemd_and_root()
    if flaw := first_flaw(code_paths()):
        raise InputError(f"{flaw}; {ADVICE}")
    import_module("systemd.daemon")  # without it the service would never say that it is ready
    if (root / files.SETTINGS).exists():
        read_settings(root / files.SETTINGS, RobotSettings)
    yield from files.write(root, Path(sys.executable))
    _run("systemd-sysusers", str(root / files.PLACES["sysusers.conf"]))
    if (owner := os.environ.get("SUDO_USER", "root")) != "root":
        _run("usermod", "--append", "--groups", NAME, owner)
        yield f"{owner} is in the group {NAME}, and can control the robot from the next login"
    _reload()
    _run("systemctl", "enable", NAME)
    yield "starting the service"
    _run("systemctl", "restart", NAME)
    yield "the service is running; next: sudo turtleseek doctor"


def undo(root: Path) -> Iterator[str]:
    if root != ROOT:
        yield from files.remove(root)
        return
    _require_systemd_and_root()
    if (root / files.UNIT).exists():
        _run("systemctl", "disable", "--now", NAME)
    yield from files.remove(root)
    _reload()
    # While recordings stay so does their owner, or the next user to get its number could read them.
    if not (root / files.STATE).exists() and any(user.pw_name == NAME for user in pwd.getpwall()):
        _run("gpasswd", "--members", "", NAME)  # or userdel would leave the group
        _run("userdel", NAME)
        yield f"removed the user {NAME}"


def _require_systemd_and_root() -> None:
    if not Path("/run/systemd/system").is_dir():
        raise InputError("this computer was not booted with systemd; start the daemon with `turtleseek run` instead")
    if os.geteuid() != 0:
        raise InputError("install-service changes the system; run it with sudo")


def _reload() -> None:
    _run("systemctl", "daemon-reload")
    _run("udevadm", "control", "--reload")
    _run("udevadm", "trigger", "--settle", "--subsystem-match=tty", "--sysname-match=ttyUSB*")
    _run("udevadm", "trigger", "--settle", "--subsystem-match=usb", "--attr-match=idVendor=1d27")


def _run(*command: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"`{' '.join(command)}` failed: {' '.join(done.stderr.split())}")
