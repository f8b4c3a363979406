"""What a robot that is left alone does: starting, collecting, and giving up with a reason."""

import math
import time

import numpy as np
import pytest

from drivers.kobuki.commands import Led, Tune
from policy.episode import Outcome
from robot import computer_battery
from robot.modes import Request
from tests.robot.room import Room, Script
from tests.robot.test_lockstep import Rig


class Pen(Room):
    """Walls all round, too near for depth."""

    def photograph(self, pose, turn_radps):
        rgb, depth_mm = super().photograph(pose, turn_radps)
        return rgb, np.full_like(depth_mm, 300)


def finder(steps):
    return Script(lambda step: "forward" if step < steps else "found")


def cover(rig):
    rig.turtlebot.expose = lambda: lambda: (np.zeros((240, 320, 3), np.uint8), np.zeros((240, 320), np.uint16))


@pytest.mark.parametrize(("start_on", "states"), [("button", ["ready"]), ("bumper", ["ready", "searching"])])
def test_a_bumper_tap_starts_it_only_if_the_settings_say_so(tmp_path, start_on, states):
    rig = Rig(tmp_path, start=False, start_on=start_on)
    rig.run(1)
    rig.show(0.2, bumper=2)
    assert rig.states(2) == states


@pytest.mark.parametrize("then", [{"bumper": 2}, {"buttons": 1}, {"wheel_drop": 1}])
def test_a_bumper_that_is_held_or_a_tap_that_is_called_off_starts_nothing(tmp_path, then):
    rig = Rig(tmp_path, start=False, start_on="bumper")
    rig.run(1)
    rig.show(0.2, bumper=2)
    rig.show(1.5, **then)
    rig.run(3)
    assert rig.turtlebot.body.pose == (0, 0, 0)


def test_leds_and_tunes_tell_ready_searching_found_and_fault_apart(tmp_path):
    rig, shown = Rig(tmp_path, policy=finder(3), start=False), []
    firmware, tick = rig.turtlebot.firmware, rig.turtlebot.tick

    def listen(*arguments):
        frame = tick(*arguments)
        if firmware.last_tune is not None:
            shown.append((firmware.leds, firmware.last_tune))
        return frame

    rig.turtlebot.tick = listen
    rig.request(Request.START)
    rig.run(2)
    rig.show(0.5, wheel_drop=3)
    rig.run(0.5)
    assert shown == [
        ((Led.ORANGE, Led.ORANGE), Tune.CLEANING_START),
        ((Led.GREEN, Led.GREEN), Tune.CLEANING_END),
        ((Led.RED, Led.OFF), Tune.ERROR),
        ((Led.GREEN, Led.OFF), Tune.ON),
    ]


@pytest.mark.parametrize("steps", [0, 12, 40])
def test_collecting_it_goes_two_metres_away_and_on_until_the_battery_is_low(tmp_path, steps):
    rig = Rig(tmp_path, Room(edge_m=3.5), finder(steps), start=False)
    rig.request(Request.COLLECT)
    rig.run(steps / 4 + 1.2)
    found_at = rig.turtlebot.body.pose
    assert (rig.status().state, rig.turtlebot.firmware.leds) == ("leaving", (Led.GREEN, Led.GREEN))
    for _ in range(3000):
        if rig.status().episodes == 1 and rig.status().state == "leaving":
            rig.run(0.02)
    assert math.dist(found_at[:2], rig.turtlebot.body.pose[:2]) > 2.0 and not rig.turtlebot.body.touched
    rig.run(steps / 4 + 1)
    assert rig.status().episodes == 2 and rig.status().collecting
    rig.show(4, battery_v=13.9)
    assert (rig.status().reason, rig.status().collecting, rig.driving) == ("the battery is low", False, False)
    assert rig.states(4) == ["waiting", "ready"]


def test_collecting_outlasts_a_timeout_and_a_bump_but_not_a_stop(tmp_path):
    rig = Rig(tmp_path, start=False, max_steps=8)
    rig.request(Request.COLLECT)
    assert rig.states(7) == ["searching", "leaving"]
    rig.show(bumper=2)
    assert rig.states(6)[-2:] == ["turning_away", "leaving"]
    rig.request(Request.STOP)
    rig.request(Request.START)
    assert rig.states(4) == ["searching", "ready"]


def test_a_guard_that_allows_no_way_out_ends_in_a_pause(tmp_path):
    rig = Rig(tmp_path, Pen(), Script(lambda step: "forward_left"))
    assert rig.states(45) == ["searching", "paused"] and not rig.driving
    assert rig.status().reason == "stuck: the guard sees no way out"


def test_it_drives_up_to_a_wall_that_blanks_the_picture(tmp_path):
    rig = Rig(tmp_path, Room(edge_m=1.5))
    assert rig.states(18) == ["searching"]
    assert not rig.turtlebot.expose()()[1].any()
    assert 0.02 < 1.5 - 0.177 - rig.turtlebot.body.pose[0] < 0.15


def test_started_facing_a_near_wall_it_may_turn_away(tmp_path):
    rig = Rig(tmp_path, Room(edge_m=0.3), Script(lambda step: "forward" if step < 3 else "left"))
    rig.run(4)
    assert rig.turtlebot.body.pose[:2] == pytest.approx((0, 0)) and rig.turtlebot.body.pose[2] > 1.5


def test_blinded_in_the_open_it_stands_quite_still_and_then_pauses(tmp_path):
    rig = Rig(tmp_path, policy=Script(lambda step: "forward" if step < 6 else "forward_left"))
    rig.run(1.3)
    cover(rig)
    rig.run(1)
    pose = rig.turtlebot.body.pose
    assert rig.states(11) == ["searching", "paused"] and "covered" in rig.status().reason
    assert rig.turtlebot.body.pose == pytest.approx(pose, abs=0.005)


def test_a_gyro_that_drifts_over_ten_spins_does_not_lead_it_into_a_wall(tmp_path):
    room = Room(edge_m=1.2)
    room.base.gyro_gain = 1 + 20 / 3600
    rig = Rig(tmp_path, room, Script(lambda step: "left" if step < 207 else "forward"))
    rig.run(62)
    assert rig.turtlebot.body.pose[0] > 0.5 and not rig.turtlebot.body.touched


def test_a_computer_that_wakes_from_suspend_does_not_drive_on(tmp_path):
    rig = Rig(tmp_path)
    rig.run(1)
    for _ in range(500):  # the base goes on alone, and the computer's clock does not
        rig.turtlebot.tick(b"", 0.0)
    assert rig.states(2)[-1] == "ready" and not rig.driving
    assert rig.status().last_outcome == "fault"


@pytest.mark.parametrize("jump_s", [-1e9, -3600, 3600, 1e9])
def test_a_jump_of_the_wall_clock_does_not_change_the_path(tmp_path, monkeypatch, jump_s):
    def drive(folder, jump):
        folder.mkdir()
        rig = Rig(folder, Room(0.5, "glass"))
        rig.run(1)
        jump()
        rig.run(7)
        assert rig.episodes()[0].ending.outcome == Outcome.BUMP
        return list(rig.turtlebot.trail)

    def jump():
        monkeypatch.setattr(time, "time_ns", lambda: round(then_s * 1e9))
        monkeypatch.setattr(time, "time", lambda: then_s)

    then_s = time.time() + jump_s
    assert drive(tmp_path / "steady", lambda: None) == drive(tmp_path / "jumped", jump)


@pytest.mark.parametrize(
    ("supplies", "percent"),
    [
        (["ONLINE=1"], 100),
        (["STATUS=Charging CAPACITY=5"], 100),
        (["STATUS=Discharging CAPACITY=9", "ONLINE=0"], 9),
        (["STATUS=Discharging CAPACITY=9", "STATUS=Unknown CAPACITY=80"], 80),
        (["STATUS=Discharging CAPACITY=3 SCOPE=Device"], 100),
    ],
)
def test_only_a_battery_that_the_computer_runs_on_counts(tmp_path, monkeypatch, supplies, percent):
    monkeypatch.setattr(computer_battery, "SUPPLIES", tmp_path)
    for number, facts in enumerate(supplies):
        (tmp_path / str(number)).mkdir()
        (tmp_path / f"{number}/uevent").write_text("".join(f"POWER_SUPPLY_{fact}\n" for fact in facts.split()))
    assert computer_battery.percent_left() == percent
