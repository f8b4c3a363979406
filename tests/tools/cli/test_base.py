"""`base watch` and `base drive` as processes, on a pseudo-terminal with the emulated firmware behind it."""

import json
import signal
import subprocess
import sys
import time
from itertools import pairwise

import pytest

from drivers.kobuki import commands
from drivers.kobuki.feedback import FRAME_S, decode
from tools.cli.base import ramp
from tools.emulator.firmware import Firmware, Readings
from tools.emulator.terminal import Terminal


class Rig:
    """A base whose wheels do just as they are told."""

    def __init__(self, terminal):
        self.terminal = terminal
        self.firmware = Firmware()
        self.readings = Readings()
        self.talking = True
        self.written = b""
        self.targets = []
        self.process = None

    def start(self, *arguments):
        command = [sys.executable, "-c", "from tools.cli.main import main; main()", "base", *arguments]
        self.process = subprocess.Popen(
            [*command, "--port", self.terminal.path], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def step(self, **flags):
        time.sleep(FRAME_S)
        data = self.terminal.read()
        self.written += data
        self.firmware.receive(data)
        self.targets.append(self.firmware.wheel_targets_mps)
        left_m = self.readings.left_travel_m + self.targets[-1][0] * FRAME_S
        right_m = self.readings.right_travel_m + self.targets[-1][1] * FRAME_S
        self.readings = self.readings._replace(
            left_travel_m=left_m, right_travel_m=right_m, yaw_rad=(right_m - left_m) / 0.23
        )
        if self.talking:
            self.terminal.write(self.firmware.frame(self.readings._replace(**flags)))

    def until_moving(self):
        self.start("drive", "0.2", "0", "--seconds", "10")
        while not any(self.firmware.wheel_targets_mps):
            assert self.process.poll() is None
            self.step()

    def finish(self):
        while self.process.poll() is None:
            self.step()
        self.step()
        assert self.firmware.wheel_targets_mps == (0, 0)
        return self.process.returncode, *self.process.communicate()


@pytest.fixture
def rig():
    with Terminal() as terminal:
        rig = Rig(terminal)
        yield rig
        if rig.process:
            rig.process.kill()


def test_watch_prints_each_frame_with_its_wire_values_and_never_drives(rig):
    rig.readings = Readings(bumper=5, wheel_drop=2)
    rig.start("watch", "--seconds", "0.5", "--json")
    status, out, _ = rig.finish()
    lines = [json.loads(line) for line in out.splitlines()]
    assert status == 0
    assert {(line["bumper"], line["cliff"], line["wheel_drop"]) for line in lines} == {(5, 0, 2)}
    assert all(decode(bytes.fromhex(line["hex"])).timestamp_ms == line["timestamp_ms"] for line in lines)
    assert {(b["timestamp_ms"] - a["timestamp_ms"]) % 65536 for a, b in pairwise(lines)} == {20}
    assert [1, 2, 0] in [line.get("firmware") for line in lines]
    assert set(rig.targets) == {(0, 0)}


def test_drive_takes_negative_speeds_and_ends_with_a_stop(rig):
    rig.start("drive", "-0.1", "-0.5", "--json")
    status, out, _ = rig.finish()
    assert status == 0
    assert commands.drive(-0.1, -0.5) in rig.written
    assert rig.written.endswith(commands.STOP_BURST)
    assert json.loads(out)["x_m"] < 0
    assert json.loads(out)["yaw_rad"] < 0


def test_drive_ramps_up_and_down():
    shares = [ramp(0.4, 0.1, elapsed_s, 2.0) for elapsed_s in (0, 0.1, 0.4, 1.6, 1.8, 2.0, 2.1)]
    assert shares == pytest.approx([0, 0.25, 1, 1, 0.5, 0, 0])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [({"bumper": 1}, "bumper"), ({"cliff_adc": (1800, 100, 1800)}, "cliff"), ({"wheel_drop": 2}, "wheel")],
)
def test_a_hazard_in_a_single_frame_stops_the_drive(rig, flags, cause):
    rig.until_moving()
    rig.step(**flags)
    status, _, errors = rig.finish()
    assert status == 1
    assert cause in errors.splitlines()[-1]


def test_a_lifted_robot_never_starts(rig):
    rig.readings = Readings(wheel_drop=3)
    rig.start("drive", "0.2", "0")
    assert rig.finish()[0] == 1
    assert set(rig.targets) == {(0, 0)}


def test_lost_feedback_stops_the_drive(rig):
    rig.until_moving()
    rig.talking = False
    assert "stopped sending feedback" in rig.finish()[2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP])
def test_a_signal_stops_the_drive(rig, number):
    rig.until_moving()
    rig.process.send_signal(number)
    assert rig.finish()[0] == 128 + number


@pytest.mark.parametrize("arguments", ["nan 0", "0 -inf", "5 0", "0.1 0 --seconds 600", "0.1 0 --seconds nan"])
def test_unsafe_numbers_get_one_line_and_nothing_is_sent(rig, arguments):
    rig.start("drive", *arguments.split())
    status, _, errors = rig.finish()
    assert (status, len(errors.splitlines()), rig.written) == (1, 1, b"")
    assert "must be" in errors


def test_it_does_not_drive_off_with_the_charging_lead(rig):
    rig.readings = Readings(charger=22)
    rig.start("drive", "0.2", "0")
    assert "charging lead" in rig.finish()[2] and not any(map(any, rig.targets))


def test_stop_halts_wheels_that_a_dead_program_left_turning_whatever_the_settings(rig, tmp_path):
    (config := tmp_path / "robot.toml").write_text(f'port = "{rig.terminal.path}"\nmisspelt = 1')
    rig.firmware.receive(commands.drive(0.3, 0) + b"\xaa\x55\xff")
    subprocess.run([sys.executable, "-m", "tools.cli", "base", "stop", "--config", config], check=True)
    rig.step()
    assert rig.firmware.wheel_targets_mps == (0, 0)
