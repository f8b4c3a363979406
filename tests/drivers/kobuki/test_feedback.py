import json
import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.kobuki.feedback import FIRMWARE, Feedback, Gains, Parser, decode, encode
from drivers.kobuki.odometry import Odometry
from drivers.kobuki.protocol import checksum, pack_frame, unpack_frame


@pytest.fixture(scope="module")
def cases(reference_data):
    names = ("real_frames.json", "driver_feedback.json")
    return [case for name in names for case in json.loads((reference_data / "kobuki" / name).read_text())["cases"]]


def parse(chunks):
    parser = Parser()
    return [feedback for chunk in chunks for feedback in parser.feed(chunk)]


def parse_case(case):
    return parse(map(bytes.fromhex, case["chunks"]))


def test_every_intact_frame_is_found_and_no_other(cases):
    assert len(cases) == 46
    for case in cases:
        intact = case.get("intact_frames") or [frame["hex"] for frame in case["driver"]["frames"]]
        assert [feedback.raw.hex() for feedback in parse_case(case)] == intact, case["name"]


def test_every_field_equals_the_makers_reading(cases):
    for case in (case for case in cases if case.get("driver_got_all", True)):
        for feedback, expected in zip(parse_case(case), case["driver"]["frames"], strict=True):
            expected = {name.lower(): value for name, value in expected.items()}
            for name in Feedback._fields[:21]:
                assert json.loads(json.dumps(getattr(feedback, name))) == expected[name], (case["name"], name)


def test_replies_equal_the_makers_reading(cases):
    checked = 0
    for case in cases:
        said = {name: value for feedback in parse_case(case) for name, value in feedback._asdict().items() if value}
        for expected in case["driver"].get("versions", []):
            assert ".".join(map(str, said["hardware"])) == expected["hardware"]
            assert ".".join(map(str, said["firmware"])) == expected["firmware"]
            assert list(said["unique_id"]) == expected["udid"]
            checked += 1
        for expected in case["driver"].get("controllers", []):
            assert said["gains"] == Gains(*expected.values())
            checked += 1
    assert checked == 3


@pytest.mark.parametrize(("number", "version"), [(110, (1, 1, 0)), (10100, (1, 1, 0)), (10101, (1, 1, 1)), (7, None)])
def test_old_firmware_names_its_version_in_two_bytes(number, version):
    frame = pack_frame([*unpack_frame(encode(Feedback())), (FIRMWARE, struct.pack("<H", number))])
    assert decode(frame).firmware == version


def test_odometry_equals_the_makers_across_every_wrap(cases):
    for case in (case for case in cases if case.get("kind", "wrap") == "wrap"):
        odometry = Odometry()
        for feedback, expected in zip(parse_case(case), case["driver"]["frames"], strict=True):
            before = (odometry.x_m, odometry.y_m)
            odometry.update(feedback)
            moved_m = math.dist(before, (odometry.x_m, odometry.y_m))
            assert moved_m == pytest.approx(abs(expected["odom_ds_m"]), abs=1e-6), case["name"]
            assert odometry.v_mps == pytest.approx(expected.get("odom_v_m_s", 0), abs=1e-5)
            assert odometry.w_radps == pytest.approx(expected["yaw_rate_rad_s"], abs=1e-6)
            assert math.remainder(odometry.yaw_rad - expected["heading_rad"], math.tau) == pytest.approx(0, abs=1e-6)


def test_a_base_that_was_switched_off_and_on_has_not_moved():
    odometry = Odometry()
    odometry.update(Feedback(timestamp_ms=30_000, left_encoder=9000, right_encoder=9000, angle_cdeg=4500))
    odometry.update(Feedback(timestamp_ms=20))
    assert (odometry.x_m, odometry.yaw_rad, odometry.v_mps) == (0, 0, 0)


words = st.one_of(st.just(0x55AA), st.integers(0, 65535))  # 0x55AA puts a header inside the data
feedbacks = st.builds(
    lambda **fields: Feedback(**fields),  # given the class, hypothesis would invent the other fields too
    timestamp_ms=words,
    left_encoder=words,
    left_pwm=st.integers(-128, 127),
    angle_cdeg=st.integers(-18000, 18000),
    gyro_raw=st.sampled_from([(1, -2, 3) * 2, (0x55AA, 0, -1) * 3]),
    analog_in=st.tuples(words, words, words, words),
    firmware=st.sampled_from([None, (1, 2, 0)]),
    gains=st.sampled_from([None, Gains()]),
)
cut_frames = st.builds(lambda feedback, size: encode(feedback)[:size], feedbacks, st.integers(0, 70))
noise = st.one_of(st.binary(max_size=40), st.sampled_from([b"\xaa", b"\xaa\x55", b"\xaa\x55\xff"]), cut_frames)


@given(feedbacks)
def test_decoding_undoes_encoding(feedback):
    assert decode(encode(feedback))._replace(raw=b"") == feedback


@given(st.lists(st.tuples(noise, feedbacks), max_size=6), st.integers(1, 200))
def test_noise_and_splitting_lose_no_good_frame(pieces, size):
    stream = b"".join(junk + encode(feedback) for junk, feedback in pieces)
    found = iter(frame.raw for frame in parse(stream[at : at + size] for at in range(0, len(stream), size)))
    assert all(encode(feedback) in found for _, feedback in pieces)


def test_a_false_header_does_not_delay_a_bump():
    assert [feedback.bumper for feedback in Parser().feed(b"\xaa\x55\xff" + encode(Feedback(bumper=2)))] == [2]


def test_a_cut_frame_that_passes_its_checksum_does_not_swallow_the_next():
    cut, good = bytearray(encode(Feedback())[:-3]), encode(Feedback(bumper=2))
    cut[-1] ^= checksum(cut[2:] + good[:3])
    assert decode(bytes(cut) + good[:3])
    assert parse([bytes(cut) + good[:3], good[3:]])[-1].raw == good
