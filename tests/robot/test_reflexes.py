"""What the base process does whatever it is told."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.kobuki import commands
from drivers.kobuki.feedback import Feedback, Parser
from robot import reflexes
from robot.reflexes import Command, Hazard, Signal
from tools.emulator.firmware import Firmware, Readings


class Base:
    def __init__(self):
        self.state, self.firmware, self.now_s = reflexes.State(), Firmware(), 0.0

    def step(self, v=0.3, w=0.0, frames=({},), steps=1, expires_s=math.inf, knows_s=math.inf):
        for _ in range(steps):
            self.now_s += 0.02
            feedback = [Feedback(**{"battery_dv": 160, **fields}) for fields in frames]
            wire, self.report = reflexes.step(self.state, feedback, Command(v, w, expires_s, knows_s), self.now_s)
            self.firmware.receive(wire)
        return pytest.approx(self.firmware.wheel_targets_mps, abs=0.002)


def test_speed_is_reached_in_a_tenth_of_a_second_and_a_stop_at_once():
    base = Base()
    assert base.step() == (0.06, 0.06)
    assert base.step(steps=4) == (0.3, 0.3)
    assert base.step(v=0) == (0, 0)


def test_no_command_exceeds_the_speeds_of_the_actions():
    assert Base().step(v=9, steps=20) == (0.3, 0.3)
    assert Base().step(v=-9, steps=20) == (-0.15, -0.15)
    assert Base().step(v=0, w=99, steps=20) == (-0.138, 0.138)


@pytest.mark.parametrize("spoilt", [{"v": math.nan}, {"w": math.inf}, {"expires_s": math.nan}, {"expires_s": 0.1}])
def test_a_command_that_is_not_a_number_or_has_expired_is_a_stop(spoilt):
    base = Base()
    base.step(steps=5)
    assert base.step(**spoilt) == (0, 0)


def test_a_bump_amid_a_burst_of_frames_holds_the_wheels_until_the_parent_knows_of_it():
    base = Base()
    base.step(steps=5)
    assert base.step(frames=({}, {"bumper": 4}, {}), knows_s=0.1) == (0, 0)
    assert base.step(steps=10, knows_s=0.1) == (0, 0)
    assert base.report.trips[Hazard.BUMP].bearing_rad == pytest.approx(math.pi / 3)
    assert base.step(steps=5, knows_s=base.report.time_s) == (0.3, 0.3)


@pytest.mark.parametrize("flag", ["bumper", "cliff"])
def test_it_may_only_back_away_from_what_it_feels(flag):
    assert Base().step(frames=({flag: 2},), steps=10) == (0, 0)
    assert Base().step(v=-0.15, frames=({flag: 2},), steps=10) == (-0.15, -0.15)


def test_it_stops_when_feedback_does():
    base = Base()
    base.step(steps=5)
    assert base.step(frames=(), steps=11) == (0, 0)


@given(st.binary(max_size=8), st.integers(0, 10))
def test_a_stop_gets_through_after_any_garbled_or_cut_command(noise, cut):
    base = Base()
    base.step(steps=5)
    base.firmware.receive(commands.drive(0.3, 0)[:cut] + noise)
    assert base.step(frames=({"bumper": 2},)) == (0, 0)


def test_leds_and_tunes_cannot_keep_an_expired_command_alive():
    base = Base()
    base.step(steps=5)
    wire, _ = reflexes.step(base.state, [], Command(0.3, 0, 0.0, math.inf, Signal.FAULT), base.now_s)
    base.firmware.receive(wire)
    assert base.firmware.wheel_targets_mps == (0, 0) and base.firmware.last_tune == commands.Tune.ERROR


@given(st.integers(0, 3300), st.floats(0, 6), st.integers(1, 200))
def test_no_wrap_or_split_loses_a_frame_or_makes_the_robot_jump(skipped_frames, travel_m, size):
    firmware, parser, state = Firmware(), Parser(), reflexes.State()
    firmware._frames = skipped_frames
    stream = b"".join(firmware.frame(Readings(*[travel_m + 0.006 * step] * 2)) for step in range(101))
    for at in range(0, len(stream), size):
        _, report = reflexes.step(state, parser.feed(stream[at : at + size]), Command(), 1.0)
    assert report.pose[0] == pytest.approx(0.6, abs=0.001) and not report.trips


@pytest.mark.parametrize(("gain", "stalls"), [(0.65, False), (0.0, True)])
def test_a_slow_base_that_is_told_left_and_right_by_turns_is_stalled_only_if_it_does_not_move(gain, stalls):
    state, firmware, on_the_way = reflexes.State(), Firmware(), [0.0] * 11
    parser, turn_radps, yaw = Parser(), 0.0, 0.0
    for tick in range(1, 400):
        turn_radps += 0.0645 * (gain * on_the_way.pop(0) - turn_radps)  # a lag of 0.3 s
        yaw += 0.02 * turn_radps
        frames = parser.feed(firmware.frame(Readings(-0.115 * yaw, 0.115 * yaw, yaw, turn_radps)))
        command = Command(0.0, 1.2 if tick * 2 // 25 % 2 else -1.2, math.inf, math.inf)
        _, report = reflexes.step(state, frames, command, tick * 0.02)
        on_the_way.append(state.sent[1])
    assert (Hazard.STALL in report.trips) == stalls
