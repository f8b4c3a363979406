"""The camera driver, through the real OpenNI2 library."""

import csv
import fcntl
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor

import cv2
import numpy as np
import pytest

from drivers import xtion as driver
from drivers.errors import DeviceError
from drivers.openni import OpenNIError, openni2
from drivers.xtion import CaptureClock, Xtion
from policy.observation import shrink
from tests.drivers.oni import write_oni
from tools.bench.usage import memory
from tools.emulator.openni import OpenNICamera, build_driver

WAIT_S = 10


def in_child(function, *arguments):
    """OpenNI2 loads once per process. A crash must fail one test and not the run."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def random_pairs(count):
    random = np.random.default_rng(0)
    return [
        (random.integers(0, 256, (240, 320, 3), np.uint8), random.integers(0, 9000, (240, 320), np.uint16))
        for _ in range(count)
    ]


def same(frame, pair):
    return np.array_equal(frame.rgb, pair[0]) and np.array_equal(frame.depth_mm, pair[1])


@pytest.fixture(scope="module")
def real_pairs(reference_data):
    folder = reference_data / "xtion"
    rows = csv.DictReader((folder / "index.csv").read_text().splitlines())
    return [
        (cv2.imread(str(folder / row["rgb"]))[..., ::-1], cv2.imread(str(folder / row["depth"]), cv2.IMREAD_UNCHANGED))
        for row in rows
    ]


def through_camera(pairs, source=None):
    frames = []
    with OpenNICamera() as camera, Xtion(source, camera.library_dir) as xtion:
        for pair in pairs:
            camera.feed(*pair)
            frames.append(xtion.read(WAIT_S))
    return frames


def play(path, count):
    with Xtion(str(path)) as xtion:
        return [xtion.read(WAIT_S) for _ in range(count)]


@pytest.mark.parametrize("source", [None, "emulated/xtion"])
def test_frames_arrive_registered_unmirrored_and_stay_intact(source):
    pairs = random_pairs(8)
    assert all(map(same, in_child(through_camera, pairs, source), pairs))


def test_real_frames_arrive_at_320x240(real_pairs):
    frames = in_child(through_camera, real_pairs)
    assert len(frames) == 18
    for frame, (rgb, depth_mm) in zip(frames, real_pairs, strict=True):
        assert same(frame, (rgb[::2, ::2], depth_mm[::2, ::2]))


def test_a_thin_chair_leg_survives_the_camera_and_shrinking(real_pairs):
    """A leg one pixel wide (4 mm at 1 m), beside its shadow of no readings, at each place within a block."""
    rgb, depth_mm = (picture[::2, ::2] for picture in real_pairs[0])
    columns = range(100, 104)
    pairs = [(rgb, depth_mm.copy()) for _ in columns]
    for column, (_, with_leg) in zip(columns, pairs, strict=True):
        with_leg[120:200, column] = 1000
        with_leg[120:200, column + 1 : column + 4] = 0
    assert (shrink(rgb, depth_mm)[1][30:50, 25] > 1500).all()
    for frame in in_child(through_camera, pairs):
        assert (shrink(frame.rgb, frame.depth_mm)[1][30:50, 25] == 1000).all()


def unplug_and_return():
    first, second = random_pairs(2)
    with OpenNICamera() as camera:
        os.environ["OPENNI2_REDIST"] = str(camera.library_dir)
        with Xtion() as xtion:
            camera.stall()
            camera.feed(*first)
            assert xtion.read(0.1) is None
            camera.plug_in()
            camera.feed(*first)
            assert same(xtion.read(WAIT_S), first)
            camera.unplug()
            camera.plug_in()
            camera.feed(*second)
            assert xtion.read(0.1) is None
        camera.unplug()
        with pytest.raises(DeviceError, match="no camera found"):
            Xtion()
        camera.plug_in()
        with Xtion() as xtion:
            camera.feed(*second)
            return same(xtion.read(WAIT_S), second)


def test_a_stalled_or_unplugged_camera_times_out_and_can_be_opened_again():
    assert in_child(unplug_and_return)


def age_of_a_neglected_frame():
    (pair,) = random_pairs(1)
    with OpenNICamera() as camera, Xtion(None, camera.library_dir) as xtion:
        camera.feed(*pair)
        first = xtion.read(WAIT_S)
        first_delay_bound_s = time.monotonic() - camera._started_s
        camera.feed(*pair)
        fed_s = time.monotonic()
        time.sleep(first_delay_bound_s + 0.2)
        return first.captured_s, xtion.read(WAIT_S).captured_s, fed_s + first_delay_bound_s


def test_a_frame_is_dated_by_its_capture_and_not_by_its_reading():
    first_s, second_s, latest_s = in_child(age_of_a_neglected_frame)
    assert first_s <= second_s <= latest_s


def test_the_capture_clock_follows_drift_and_a_restart():
    clock = CaptureClock()
    for stamp_s in range(3600):
        now_s = 500 + stamp_s * 1.0001
        assert clock.captured_s(stamp_s, now_s) == pytest.approx(now_s, abs=1e-6)
    assert clock.captured_s(3600, now_s + 3) == pytest.approx(now_s + 1, abs=0.002)
    assert clock.captured_s(0, 9000) == 9000


def test_a_recording_of_real_frames_plays_in_pairs_and_repeats(real_pairs, tmp_path):
    frames = in_child(play, write_oni(tmp_path / "réal frames.oni", real_pairs), 25)
    assert all(map(same, frames, real_pairs * 2))


def record_with_openni(pairs, path):
    with OpenNICamera() as camera, Xtion(None, camera.library_dir) as xtion, openni2.Recorder(bytes(path)) as recorder:
        recorder.attach(xtion._depth.handle)
        recorder.attach(xtion._colour.handle)
        recorder.start()
        for pair in pairs:
            camera.feed(*pair)
            xtion.read(WAIT_S)
            time.sleep(0.03)
        recorder.stop()


def test_a_recording_by_the_librarys_own_recorder_plays(tmp_path):
    pairs = random_pairs(1) * 10  # the recorder may drop the frames at either end
    in_child(record_with_openni, pairs, tmp_path / "own.oni")
    assert all(map(same, in_child(play, tmp_path / "own.oni", 25), pairs * 3))


def test_a_mirrored_recording_is_turned_back(tmp_path):
    (pair,) = random_pairs(1)
    path = write_oni(tmp_path / "mirrored.oni", [[picture[:, ::-1] for picture in pair]] * 3, mirrored=True)
    assert same(in_child(play, path, 1)[0], pair)


def refusals(sources):
    messages = []
    for arguments in sources:
        with pytest.raises(DeviceError) as refusal:
            Xtion(*arguments)
        messages.append(str(refusal.value))
    return messages


def test_each_unusable_source_gets_one_line_with_the_cause(tmp_path):
    whole = write_oni(tmp_path / "whole.oni", random_pairs(4)).read_bytes()
    for name, content in {"cut": whole[: len(whole) // 2], "empty": b"", "text": b"hello" * 99}.items():
        (tmp_path / f"{name}.oni").write_bytes(content)
    write_oni(tmp_path / "depth.oni", random_pairs(2), colour=False)
    causes = {
        (None, tmp_path): "cannot load OpenNI2 from",
        (f"{tmp_path}/missing.oni",): "there is no recording",
        (f"{tmp_path}/cut.oni",): "cut short",
        (f"{tmp_path}/empty.oni",): "not an .oni recording",
        (f"{tmp_path}/text.oni",): "not an .oni recording",
        (f"{tmp_path}/depth.oni",): "no colour stream",
        ("caméra",): "neither a camera's URI nor",
        ("no/such@camera",): "cannot open the camera no/such@camera",
    }
    for message, cause in zip(in_child(refusals, list(causes)), causes.values(), strict=True):
        assert cause in message
        assert "\n" not in message


def test_a_missing_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DeviceError, match=r"apt install g\+\+"):
        build_driver()


def growth_mb_over_many_frames():
    (pair,), sizes_mb = random_pairs(1), []
    with OpenNICamera() as camera, Xtion(None, camera.library_dir) as xtion:
        for _ in range(2):
            for _ in range(100):
                camera.feed(*pair)
                assert xtion.read(WAIT_S)
            sizes_mb.append(memory([os.getpid()]).alone_mb)
    return sizes_mb[1] - sizes_mb[0]


def test_reading_frames_leaks_none_of_them():
    assert in_child(growth_mb_over_many_frames) < 5  # 100 frames hold 38 MB


def cameras_reset_after(frames):
    resets = []
    driver.WEDGED_S, driver.reset_usb = 0.0, resets.append
    through_camera(random_pairs(frames))
    return resets


def test_only_a_camera_that_never_sent_a_frame_is_reset():
    assert (in_child(cameras_reset_after, 0), in_child(cameras_reset_after, 1)) == ([b"emulated/xtion"], [])


def test_the_usb_reset_goes_to_the_cameras_own_node_and_no_other(tmp_path, monkeypatch):
    (tmp_path / "002").mkdir()
    (tmp_path / "002/015").touch()
    calls = []
    monkeypatch.setattr(driver, "USB_DEVICES", tmp_path)
    monkeypatch.setattr(fcntl, "ioctl", lambda node, request: calls.append((str(node.name), request)))
    for uri in (b"1d27/0601@2/15", b"1d27/0601@2/16", b"045e/02ae@2/15", b"emulated/xtion"):
        driver.reset_usb(uri)
    assert calls == [(str(tmp_path / "002/015"), 0x5514)]


def test_a_usb_interface_that_cannot_be_set_comes_with_the_fix(monkeypatch):
    def refuse(uri):
        raise OpenNIError(1, b'Could not open "1d27/0601@2/5": Failed to set USB interface!\n', None)

    monkeypatch.setattr(openni2, "Device", refuse)
    with pytest.raises(DeviceError, match=r"Failed to set USB interface! .*USB 2 port"):
        driver._open_camera("1d27/0601@2/5")
