import math

import pytest

from drivers.kobuki import commands
from drivers.kobuki.commands import Led, Tune
from drivers.kobuki.feedback import Gains, decode
from drivers.kobuki.odometry import Odometry
from tools.emulator.firmware import Firmware, Readings

STILL = Readings()


def told(data):
    firmware = Firmware()
    firmware.receive(data)
    return firmware


def run(firmware, frames, readings=STILL):
    return [decode(firmware.frame(readings)) for _ in range(frames)]


@pytest.mark.parametrize(
    ("twist", "moved"),
    [((0.2, 0), (0.2, 0)), ((0, -1), (0, -1)), ((0.2, 1), (0.195, 1.04)), ((-0.2, 1), (-0.195, 1.04))],
)
def test_arcs_come_out_slightly_tighter_than_asked(twist, moved):
    left_mps, right_mps = told(commands.drive(*twist)).wheel_targets_mps
    assert ((left_mps + right_mps) / 2, (right_mps - left_mps) / 0.23) == pytest.approx(moved, rel=0.003)


@pytest.mark.parametrize(("later", "frames_left"), [(commands.outputs(Led.RED), 150), (b"\x01\x02\x03", 50)])
def test_a_command_holds_for_three_seconds_after_any_frame(later, frames_left):
    firmware = told(commands.drive(0.3, 0))
    run(firmware, 100)
    firmware.receive(later)
    run(firmware, frames_left - 1)
    assert firmware.wheel_targets_mps == (0.3, 0.3)
    run(firmware, 1)
    assert firmware.wheel_targets_mps == (0, 0)


def test_the_checksum_is_ignored():
    assert told(commands.drive(0.1, 0)[:-1] + b"\xff").wheel_targets_mps == (0.1, 0.1)


def test_a_cut_command_and_one_stop_give_full_reverse():
    assert max(told(bytes.fromhex("aa55060104c8") + commands.STOP).wheel_targets_mps) < -0.55


def test_a_stray_header_swallows_five_stops():
    firmware = told(commands.drive(0.2, 0) + b"\xaa\x55\x30" + commands.STOP * 5)
    assert firmware.wheel_targets_mps == (0.2, 0.2)
    firmware.receive(commands.STOP)
    assert firmware.wheel_targets_mps == (0, 0)


def test_the_stop_burst_works_after_a_cut_at_any_byte_or_any_stray_length():
    frames = [commands.drive(0.2, 1), commands.outputs(), commands.request(), commands.set_gains(Gains(1))]
    cuts = [frame[:size] for frame in frames for size in range(len(frame))]
    for cut in cuts + [b"\xaa\x55" + bytes([length]) for length in range(256)]:
        firmware = told(commands.drive(0.3, 0) + cut)
        for byte in commands.STOP_BURST:
            firmware.receive(bytes([byte]))
        assert firmware.wheel_targets_mps == (0, 0), cut


def test_hazards_are_reported_unlatched_and_never_stop_the_wheels():
    firmware = told(commands.drive(0.2, 0))
    hazards = Readings(bumper=2, wheel_drop=1, cliff_adc=(1800, 1800, 599), charger=22)
    frames = run(firmware, 1, hazards) + run(firmware, 3)
    assert [(f.bumper, f.wheel_drop, f.cliff) for f in frames] == [(2, 1, 0), (0, 0, 0), (0, 0, 4), (0, 0, 0)]
    assert firmware.wheel_targets_mps == (0.2, 0.2)


def test_replies_ride_once_in_the_next_frame():
    gains = Gains(1, 90_000, 50, 1000)
    first, second = run(told(commands.request() + commands.set_gains(gains) + commands.get_gains()), 2)
    assert (first.hardware, first.firmware, first.gains) == ((1, 0, 4), (1, 2, 0), gains)
    assert first.unique_id
    assert (second.hardware, second.firmware, second.unique_id, second.gains) == (None,) * 4


def test_frames_have_the_two_lengths_of_a_real_base():
    assert {feedback.raw[2] for feedback in run(Firmware(), 20)} == {0x4D, 0x53}


def test_leds_leave_the_power_on():
    firmware = told(commands.outputs(Led.GREEN, Led.ORANGE) + commands.tune(Tune.ERROR))
    assert (firmware.leds, firmware.power, firmware.last_tune) == ((Led.GREEN, Led.ORANGE), 0xF, Tune.ERROR)


def test_pwm_winds_up_only_on_a_blocked_wheel():
    firmware = told(commands.drive(0.2, 0))
    frames = [decode(firmware.frame(Readings(right_travel_m=0.004 * step))) for step in range(1, 100)]
    assert frames[0].left_pwm < frames[20].left_pwm < frames[-1].left_pwm == 79
    assert frames[-1].right_pwm == frames[0].right_pwm < 40


def test_odometry_follows_a_circle_across_the_wraps_of_clock_encoders_and_heading():
    firmware, odometry = Firmware(), Odometry()
    for step in range(1500):  # 0.25 m/s and 0.5 rad/s for 30 s
        yaw_rad = 0.01 * step
        odometry.update(decode(firmware.frame(Readings(0.385 * yaw_rad, 0.615 * yaw_rad, yaw_rad, 0.5))))
    expected = (0.5 * math.sin(yaw_rad), 0.5 * (1 - math.cos(yaw_rad)), yaw_rad)
    assert (odometry.x_m, odometry.y_m, odometry.yaw_rad) == pytest.approx(expected, abs=0.001)
    assert (odometry.v_mps, odometry.w_radps) == pytest.approx((0.25, 0.5), abs=0.005)
