"""The daemon's behaviour, with real protocol bytes passing to an emulated robot on a fake clock."""

import itertools
import math

import numpy as np
import pytest

from drivers.kobuki.commands import ALL_POWER, Led
from policy.episode import Outcome
from policy.record import read_episode
from robot.modes import Request
from robot.settings import RobotSettings
from tests.robot.room import Room, Script
from tools.emulator.lockstep import Lockstep
from tools.emulator.turtlebot import TurtleBot


class Rig(Lockstep):
    def __init__(self, folder, room=None, policy=None, start=True, **settings):
        super().__init__(TurtleBot(room or Room()), policy or Script(), RobotSettings(**settings), folder)
        self.run(0.2)
        if start:
            self.request(Request.START)

    @property
    def driving(self):
        return any(self.turtlebot.firmware.wheel_targets_mps)

    def show(self, seconds=0.02, **readings):
        self.turtlebot.overrides = readings
        self.run(seconds)
        self.turtlebot.overrides = {}

    def states(self, seconds):
        seen = []
        for _ in range(round(seconds / 0.02)):
            self.run(0.02)
            seen.append(self.status().state)
        return [state for state, _ in itertools.groupby(seen)]

    def episodes(self):
        return [read_episode(path) for path in sorted(self.store.folder.glob("*.mcap"))]


@pytest.fixture
def moving(tmp_path):
    rig = Rig(tmp_path)
    rig.run(1.5)
    assert rig.turtlebot.body.v_mps > 0.25
    return rig


def test_it_stands_still_and_draws_no_picture_until_button_b0(tmp_path):
    rig = Rig(tmp_path, start=False)
    rig.show(0.1, buttons=2)
    rig.run(3)
    assert (rig.status().state, rig.turtlebot.body.pose, rig.turtlebot.body.site.photographs) == ("ready", (0, 0, 0), 0)
    rig.show(0.6, buttons=1)
    assert rig.status().state == "searching" and not rig.driving  # the finger is still on it
    rig.run(0.3)
    assert rig.driving


@pytest.mark.parametrize(
    ("readings", "outcome"),
    [
        ({"buttons": 1}, "stopped"),
        ({"buttons": 2}, "stopped"),
        ({"buttons": 4}, "stopped"),
        ({"wheel_drop": 1}, "lifted"),
        ({"charger": 6}, "fault"),
    ],
)
def test_one_frame_stops_it_for_good(moving, readings, outcome):
    moving.show(**readings)
    moving.run(0.02)
    assert not moving.driving
    assert moving.states(3)[-1] == "ready" and not moving.driving
    assert moving.status().last_outcome == outcome


def test_a_trembling_finger_does_not_start_it_again(moving):
    moving.show(buttons=1)
    moving.run(0.1)
    moving.show(buttons=1)
    assert moving.states(2) == ["ready"]


@pytest.mark.parametrize("readings", [{"bumper": 1}, {"bumper": 2}, {"overcurrent": 1}])
def test_a_hazard_in_one_frame_is_answered_in_the_next(moving, readings):
    moving.show(**readings)
    moving.run(0.02)
    assert not moving.driving


@pytest.mark.parametrize(
    ("readings", "reason"),
    [
        ({"wheel_drop": 3}, "lifted"),
        ({"charger": 18}, "on the charger"),
        ({"battery_v": 13.8}, "the battery is low"),
        ({"bumper": 2}, "the bumper is pressed"),
        ({"cliff_adc": (1800, 200, 1800)}, "at the edge of a drop"),
    ],
)
def test_it_refuses_to_start_when_unfit_and_does_not_start_later(tmp_path, readings, reason):
    rig = Rig(tmp_path, start=False)
    rig.turtlebot.overrides = readings
    rig.run(4)
    rig.request(Request.START)
    assert rig.status().reason == reason
    rig.turtlebot.overrides = {}
    rig.run(4)
    assert rig.turtlebot.body.pose == (0, 0, 0)


def test_a_short_sag_of_the_battery_does_not_stop_it(moving):
    moving.show(0.2, battery_v=13.5)
    assert moving.states(1) == ["searching"]


def test_a_frozen_camera_stops_the_base_within_the_lease(moving):
    frozen = moving.take_picture(moving.control.stepped_s)
    moving.take_picture = lambda now_s: frozen
    moving.run(0.34)
    assert not moving.driving
    assert moving.states(3) == ["searching", "waiting"] and not moving.driving


def test_a_brief_gap_in_the_pictures_only_holds_it(moving):
    frozen = moving.take_picture(moving.control.stepped_s)
    moving.take_picture = lambda now_s: frozen
    moving.run(1)
    del moving.take_picture
    assert moving.states(1) == ["searching"] and moving.driving


def test_a_covered_camera_stops_it_though_the_guard_remembers_free_floor(moving):
    blank = np.zeros((240, 320, 3), np.uint8), np.zeros((240, 320), np.uint16)
    moving.turtlebot.expose = lambda: lambda: blank
    moving.run(0.38)
    assert not moving.driving


def test_a_policy_that_gives_nan_is_a_pause_with_a_reason(tmp_path):
    rig = Rig(tmp_path, policy=Script(lambda step: "forward" if step < 4 else "nan"))
    assert rig.states(2) == ["searching", "paused"] and not rig.driving
    assert "not finite" in rig.status().reason
    assert "not finite" in rig.episodes()[0].events[0].text


def test_the_guard_keeps_a_policy_off_a_wall_until_its_steps_run_out(tmp_path):
    rig = Rig(tmp_path, Room(edge_m=1.5), max_steps=40)
    assert rig.states(12) == ["searching", "ready"]
    (episode,) = rig.episodes()
    assert (len(episode.steps), episode.ending.outcome, rig.turtlebot.verdict) == (40, Outcome.TIMEOUT, None)
    assert rig.turtlebot.body.pose[0] > 1.0
    assert (episode.steps[-1].chosen, episode.steps[-1].carried_out) == ((0.3, 0), (0, 0))
    assert rig.turtlebot.body.site.photographs == 41


@pytest.mark.parametrize("dead_time_s", [0.02, 0.25])
@pytest.mark.parametrize(("kind", "outcome"), [("glass", Outcome.BUMP), ("shelf", Outcome.STALL)])
def test_after_a_collision_it_backs_off_turns_away_and_begins_anew(tmp_path, kind, outcome, dead_time_s):
    rig = Rig(tmp_path, Room(1.0, kind, dead_time_s))
    assert rig.states(11) == ["searching", "backing_off", "turning_away", "searching"]
    rig.request(Request.STOP)
    first, second = rig.episodes()
    assert (rig.turtlebot.verdict, first.ending.outcome) == ("collision", outcome)
    assert first.events[0].text == f"{outcome.value} at 0 deg"
    x, _, yaw = second.steps[0].pose
    assert 0.05 < 1.0 - 0.177 - x < 0.3 and math.cos(yaw) < -0.3
    assert not second.steps[0].motion.any()
    assert rig.control.memory == len(second.steps)


def test_it_does_not_reverse_where_it_has_not_driven(tmp_path):
    rig = Rig(tmp_path, Room(0.18, "glass"))
    assert rig.states(4) == ["searching", "turning_away", "searching"]
    assert min(x for _, x, _, _ in list(rig.turtlebot.trail)[:100]) > -0.001


def test_it_retraces_its_path_from_a_drop(tmp_path):
    rig = Rig(tmp_path, Room(1.0, "drop"))
    assert rig.states(10) == ["searching", "backing_off", "turning_away", "searching"]
    assert rig.episodes()[0].ending.outcome == Outcome.CLIFF
    assert max(x for _, x, _, _ in rig.turtlebot.trail) < 0.95


def test_at_a_drop_with_no_path_behind_it_pauses(tmp_path):
    rig = Rig(tmp_path, policy=Script(lambda step: "left"))
    rig.run(1)
    rig.turtlebot.overrides = {"cliff_adc": (200, 1800, 1800)}
    assert rig.states(2)[-1] == "paused" and not rig.driving


def test_repeated_bumps_in_one_spot_end_in_a_pause(tmp_path):
    rig = Rig(tmp_path, policy=Script(lambda step: "stop"))
    for _ in range(3):
        rig.show(bumper=2)
        rig.run(4)
    assert (rig.status().state, rig.status().reason) == ("paused", "stuck: 3 collisions in one spot")


@pytest.mark.parametrize("words", [("left", "right"), ("forward", "reverse"), ("forward_left", "stop", "right")])
def test_a_sluggish_base_that_dithers_is_not_taken_for_stalled(tmp_path, words):
    rig = Rig(tmp_path, Room(dead_time_s=0.25, lag_s=0.15), Script(lambda step: words[step % len(words)]))
    assert rig.states(10) == ["searching"]


@pytest.mark.parametrize(("steps", "verdict"), [(12, "success"), (2, "false_claim")])
def test_after_found_it_waits_and_the_emulator_judges_the_claim(tmp_path, steps, verdict):
    rig = Rig(tmp_path, policy=Script(lambda step: "forward" if step < steps else "found"))
    assert rig.states(8) == ["searching", "found"] and not rig.driving
    assert (rig.turtlebot.verdict, rig.episodes()[0].ending.outcome) == (verdict, Outcome.FOUND)
    assert (rig.turtlebot.firmware.leds, rig.turtlebot.firmware.power) == ((Led.GREEN, Led.GREEN), ALL_POWER)


def test_the_policy_is_fed_as_it_was_trained(moving):
    moving.run(2)
    moving.request(Request.STOP)
    steps = moving.episodes()[0].steps
    assert np.diff([step.time_s for step in steps]) == pytest.approx(0.25, abs=0.011)
    assert all(0.02 <= step.time_s - step.captured_s <= 0.1 for step in steps)
    for last, step in itertools.pairwise(steps):
        assert step.motion[:2] == pytest.approx(last.carried_out)
    assert steps[-1].motion[2:] == pytest.approx((0.3 * 0.97, 0), abs=0.005)


def test_the_guard_outlives_an_episode_but_not_being_carried(moving):
    guard = moving.control.guard
    moving.request(Request.STOP)
    moving.request(Request.START)
    assert moving.control.guard is guard
    moving.show(wheel_drop=3)
    assert moving.control.guard is not guard
