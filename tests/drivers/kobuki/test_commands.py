import json
import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.kobuki import commands
from drivers.kobuki.commands import Led, Tune
from drivers.kobuki.feedback import Gains

RAILS = ["3.3V", "5V", "12V/5A", "12V/1.5A"]


def speed_and_radius(frame):
    return struct.unpack("<hh", frame[5:9])


def test_drive_frames_equal_the_makers_up_to_the_top_speed(reference_data):
    cases = json.loads((reference_data / "kobuki" / "driver_twists.json").read_text())["cases"]
    assert len(cases) > 150
    for case in cases:
        frame = commands.drive(case["v_m_s"], case["w_rad_s"])
        if abs(case["speed_mm_s"]) <= 700:
            assert frame.hex() == case["hex"], case
        else:
            assert speed_and_radius(frame) == (math.copysign(700, case["speed_mm_s"]), case["radius_mm"]), case


def with_bit(word, bit, on):
    return word & ~(1 << bit) | on << bit


def test_other_commands_equal_the_makers(reference_data):
    for case in json.loads((reference_data / "kobuki" / "driver_commands.json").read_text())["cases"]:
        state = {}
        for step in case["steps"]:
            match step["op"]:
                case "startup":
                    frame = commands.STOP + commands.request() + commands.get_gains()
                case "sound":
                    frame = commands.tune(Tune[step["name"].upper()])
                case "set_gain":
                    frame = commands.set_gains(Gains(step["type"], step["p"], step["i"], step["d"]))
                case "get_gain":
                    frame = commands.get_gains()
                case "led":
                    state[f"led{step['led']}"] = Led[step["colour"].upper()]
                    frame = commands.outputs(**state)
                case "power":
                    state["power"] = with_bit(state.get("power", 0xF), RAILS.index(step["rail"]), step["on"])
                    frame = commands.outputs(**state)
                case _:
                    state["digital"] = with_bit(state.get("digital", 0), step["pin"], step["on"])
                    frame = commands.outputs(**state)
            assert frame.hex() == step["hex"], step


def test_a_tone_carries_its_period_and_duration():
    assert commands.tone(440, 100)[:-1] == b"\xaa\x55\x05\x03\x03" + struct.pack("<HB", 826, 100)


@pytest.mark.parametrize("twist", [(math.nan, 0), (0.2, math.nan), (math.inf, 1), (0, -math.inf)])
def test_a_speed_that_is_no_number_is_a_stop(twist):
    assert commands.drive(*twist) == bytes.fromhex("aa550601040000000003")


@given(st.floats(min_value=0.01), st.floats())
def test_no_forward_twist_drives_backward_or_too_fast(v_mps, w_radps):
    speed_mmps, radius_mm = speed_and_radius(commands.drive(v_mps, w_radps))
    assert abs(speed_mmps) <= 700
    assert speed_mmps >= 0 or radius_mm == 1


@pytest.mark.parametrize("w_radps", [-1.0, 1.0])
def test_rounding_noise_in_the_speed_does_not_reverse_a_turn(w_radps):
    assert commands.drive(-1.5e-16, w_radps) == commands.drive(1.5e-16, w_radps) == commands.drive(0.0, w_radps)
