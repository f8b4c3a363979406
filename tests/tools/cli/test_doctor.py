"""`turtleseek doctor` as a real process, against the emulator on a pseudo-terminal."""

import fcntl
import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from policy.guard import GuardSettings
from policy.settings_file import read_settings
from robot.settings import RobotSettings
from tests.policies import export, random_network
from tests.robot.room import Room
from tools.emulator.real_time import Emulator, RealTime
from tools.emulator.turtlebot import TurtleBot


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """The camera is in truth level, and 0.297 m high."""
    policy = export(random_network(), tmp_path_factory.mktemp("policy") / "tiny.tflite")
    return RobotSettings(policy=str(policy), guard=GuardSettings(0.4, 6.0))


@pytest.fixture
def stack():
    with ExitStack() as undo:
        yield undo


@pytest.fixture
def emulator(stack, settings):
    emulator = Emulator(TurtleBot(Room(edge_m=3.0)), False, stack)
    emulator.write_settings(settings)
    return emulator


def doctor(emulator, state_dir, *options, environment=os.environ):
    command = [sys.executable, "-m", "tools.cli", "doctor", "--json", "--config", emulator.config, *options]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "env": environment}
    with subprocess.Popen([*command, "--state-dir", state_dir], **pipes) as process:
        while process.poll() is None:
            emulator.run(0.1)
        report = json.load(process.stdout)
    assert report["passed"] == (process.returncode == 0)
    assert all(check["fix"] for check in report["checks"] if check["result"] in ("warning", "failed"))
    return {check["check"]: check for check in report["checks"]}


def results(checks, *names):
    return {checks[name]["result"] for name in names}


def test_without_consent_nothing_moves_and_nothing_is_saved(emulator, tmp_path):
    before = emulator.config.read_text()
    checks = doctor(emulator, tmp_path)
    assert results(checks, "policy", "disk", "permissions", "port", "firmware", "battery", "camera") == {"ok"}
    assert (checks["mount"]["result"], checks["drive"]["result"]) == ("failed", "skipped")
    assert emulator.config.read_text() == before and emulator.turtlebot.body.pose == Room.start


def test_with_consent_it_saves_the_mount_and_drives(emulator, tmp_path):
    checks = doctor(emulator, tmp_path, "--save", "--drive")
    assert results(checks, "mount", "turning", "forward") == {"ok"}
    guard = read_settings(emulator.config, RobotSettings).guard
    assert (guard.camera_height_m, guard.camera_tilt_deg) == (
        pytest.approx(0.297, abs=0.005),
        pytest.approx(0, abs=0.3),
    )
    assert not any(emulator.turtlebot.firmware.wheel_targets_mps)


def test_it_works_beside_a_running_daemon_and_leaves_the_wheels_to_it(emulator, settings, stack, tmp_path):
    RealTime(emulator, settings, tmp_path, stack)
    checks = doctor(emulator, tmp_path, "--save", "--drive", "--port", tmp_path / "not-the-daemons")
    assert checks["port"]["detail"].endswith(emulator.port)
    assert results(checks, "daemon", "port", "firmware", "battery", "camera", "mount") == {"ok"}
    assert checks["drive"]["result"] == "skipped" and emulator.turtlebot.body.pose == Room.start


def test_a_held_port_and_a_missing_library_are_both_reported(emulator, stack, tmp_path):
    stack.callback(os.close, port := os.open(emulator.port, os.O_RDWR | os.O_NOCTTY))
    fcntl.flock(port, fcntl.LOCK_EX)
    heard = []
    emulator.turtlebot.firmware.receive = heard.append
    environment = os.environ | {"OPENNI2_REDIST": str(tmp_path)}
    checks = doctor(emulator, tmp_path, "--drive", "--camera", tmp_path / "walk.oni", environment=environment)
    assert results(checks, "port", "OpenNI2", "camera") == {"failed"}
    assert str(os.getpid()) in checks["port"]["detail"] and not any(heard)
