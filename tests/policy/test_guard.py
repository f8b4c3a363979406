import csv
import math

import cv2
import numpy as np
import pytest

from policy.guard import Guard, GuardSettings
from policy.observation import shrink
from tools.bench import guard as trials

SETTINGS = GuardSettings()
BLIND_M = 0.75


def view(wall_m=5.0):
    """The depth picture of a wall this far from the camera."""
    down = (np.arange(60)[:, None] + 0.85 - 30) / (40 / math.tan(math.radians(SETTINGS.camera_fov_deg / 2)))
    depth_m = np.minimum(SETTINGS.camera_height_m / down.clip(1e-3), wall_m) + np.zeros(80)
    return (1000 * depth_m * (depth_m > BLIND_M)).astype(np.uint16)


def drive(guard, x, steps, depth_at, v=0.3):
    for _ in range(steps):
        guard.observe(depth_at(x), (x, 0, 0))
        x += 0.25 * guard.limit(v, 0, (x, 0, 0))[0]
    return x


def test_a_picture_of_zeros_is_not_free_space_but_turning_is_allowed():
    guard = Guard(SETTINGS, 80, 60)
    guard.observe(np.zeros((60, 80), np.uint16), (0, 0, 0))
    assert guard.limit(0.3, 1.2, (0, 0, 0)) == (0, 1.2)


def test_a_wall_is_remembered_after_it_enters_the_blind_zone():
    x = drive(Guard(SETTINGS, 80, 60), 0.0, 400, lambda x: view(2 - x + 0.087))
    assert 0.19 < 2 - x < 0.3


def test_an_obstacle_that_has_gone_is_forgotten_once_seen_through():
    guard = Guard(SETTINGS, 80, 60)
    x = drive(guard, 0.0, 18, lambda x: view(2 - x + 0.087))
    assert drive(guard, x, 30, lambda _: view()) > 3


def test_reversing_only_retraces_the_path_just_driven():
    guard = Guard(SETTINGS, 80, 60)
    assert drive(guard, 0.0, 5, lambda _: view(), v=-0.15) == 0
    x = drive(guard, 0.0, 15, lambda _: view())
    assert 0.2 < x - drive(guard, x, 30, lambda _: view(), v=-0.15) <= 0.3


@pytest.mark.parametrize("driver", [trials.drive_on, trials.drive_at_random])
def test_the_guard_prevents_collisions_in_offices(driver):
    bare, guarded = trials.trial(driver, 500, False), trials.trial(driver, 500, True)
    assert guarded["collided"] <= 0.05 * bare["collided"]
    assert guarded["driven_m"] > 8


def test_the_guard_stops_at_a_step_down():
    room = trials.TrialRoom(step=True)
    assert trials.trial(trials.drive_on, 100, False, room)["collided"] == 100
    assert trials.trial(trials.drive_on, 100, True, room)["collided"] <= 5


def test_the_guard_lets_a_robot_through_a_narrow_doorway():
    assert trials.trial(trials.drive_through_the_middle, 100, True, trials.TrialRoom(step=False))["passed"] >= 95


def test_the_guard_drives_on_over_the_glossy_holed_floors_of_real_frames(reference_data):
    with (reference_data / "xtion/index.csv").open() as index:
        rows = [row for row in csv.DictReader(index) if row["rgb"].startswith("corridor")]
    assert len(rows) == 10
    for row in rows:
        depth_mm = cv2.imread(str(reference_data / "xtion" / row["depth"]), cv2.IMREAD_UNCHANGED)
        small = shrink(np.zeros((480, 640, 3), np.uint8), depth_mm)[1]
        guard = Guard(GuardSettings(float(row["est_height_m"]), float(row["est_pitch_down_deg"])), 80, 60)
        assert drive(guard, 0.0, 6, lambda _, small=small: small) == pytest.approx(0.45), row["depth"]


def test_the_shallow_rim_of_a_drop_is_an_obstacle_with_extra_room():
    def rim_at_two_metres(x):
        depth_mm = view().astype(float)
        depth_mm[depth_mm > 1000 * (2 - x + 0.087)] *= 1.2  # 6 cm below the floor
        return np.where(depth_mm < 5000, depth_mm, 0).astype(np.uint16)

    assert 0.24 < 2 - drive(Guard(SETTINGS, 80, 60), 0.0, 100, rim_at_two_metres) < 0.4
