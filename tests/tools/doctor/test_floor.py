import csv
import os
import stat

import cv2
import numpy as np
import pytest

from policy.errors import InputError
from policy.guard import GuardSettings
from policy.observation import shrink
from policy.settings_file import read_settings
from robot.settings import RobotSettings
from tests.robot.room import Room
from tests.tools.doctor.rig import depths, office
from tools.doctor import floor
from tools.service.files import template

TOLD = GuardSettings()
MOUNT = floor.Mount(0.41, 5.5, 0.0)


@pytest.mark.parametrize(("seed", "height_m", "tilt_deg"), [(0, 0.297, 0.0), (1, 0.42, 7.0), (2, 0.25, -4.0)])
def test_the_floor_gives_the_cameras_height_and_tilt(seed, height_m, tilt_deg):
    mount = floor.fit(depths(office(seed, height_m, tilt_deg)), TOLD)
    assert mount.height_m == pytest.approx(height_m, abs=0.01)
    assert mount.tilt_deg == pytest.approx(tilt_deg, abs=0.5)
    assert floor.judge(mount, TOLD).result == ("ok" if seed == 0 else "failed")


def test_the_fit_agrees_with_the_estimates_that_come_with_real_frames(reference_data):
    with (reference_data / "xtion/index.csv").open() as index:
        rows = [row for row in csv.DictReader(index) if row["est_height_m"]][::2]
    for row in rows:
        depth_mm = cv2.imread(str(reference_data / "xtion" / row["depth"]), cv2.IMREAD_UNCHANGED)
        mount = floor.fit([shrink(np.zeros((480, 640, 3), np.uint8), depth_mm)[1]], TOLD)
        assert mount.height_m == pytest.approx(float(row["est_height_m"]), abs=0.05)
        assert mount.tilt_deg == pytest.approx(float(row["est_pitch_down_deg"]), abs=2)


@pytest.mark.parametrize("edge_m", [0.3, 0.7])
def test_a_wall_close_ahead_is_not_taken_for_the_floor(edge_m):
    assert floor.fit(depths(Room(edge_m)), TOLD) is None


def test_a_camera_that_leans_or_hangs_upside_down_is_named():
    rgb, depth_mm = Room(3.0).photograph(Room.start, 0.0)
    # With the camera's left end low, the picture turns clockwise.
    turned = cv2.warpAffine(depth_mm, cv2.getRotationMatrix2D((160, 120), -5, 1), (320, 240), flags=cv2.INTER_NEAREST)
    finding = floor.judge(floor.fit([shrink(rgb, turned)[1]], TOLD), TOLD)
    assert finding.result == "failed" and "raise its left end" in finding.fix
    assert "upright" in floor.judge(floor.fit([shrink(rgb, depth_mm[::-1].copy())[1]], TOLD), TOLD).fix


@pytest.mark.parametrize(
    "text",
    [
        template("robot.toml").decode(),
        "",
        "max_steps = 9  # mine",
        "\ufeff# mine\r\n[guard]\r\ncamera_height_m = 0.3  # by ruler\r\n",
        "guard = { robot_height_m = 0.5 }  # mine\n",
        "guard.robot_height_m = 0.5  # mine\n[recording]\nquota_mb = 7\n",
    ],
)
def test_saving_changes_two_values_and_keeps_every_comment(tmp_path, text):
    (tmp_path / "real.toml").write_bytes(text.encode())
    (tmp_path / "real.toml").chmod(0o640)
    (config := tmp_path / "robot.toml").symlink_to("real.toml")
    before = read_settings(config, RobotSettings)
    floor.save(MOUNT, config)
    after = read_settings(config, RobotSettings)
    assert after.guard == MOUNT.applied_to(before.guard)
    assert (after.max_steps, after.recording) == (before.max_steps, before.recording)
    assert all(line.partition("#")[2] in config.read_text() for line in text.splitlines())
    assert config.is_symlink() and stat.S_IMODE(config.stat().st_mode) == 0o640


def test_settings_of_another_user_are_left_alone(tmp_path, monkeypatch):
    (config := tmp_path / "robot.toml").write_text("# theirs\n")
    monkeypatch.setattr(os, "geteuid", lambda: config.stat().st_uid + 1)
    with pytest.raises(InputError, match="sudo"):
        floor.save(MOUNT, config)
    assert config.read_text() == "# theirs\n"
