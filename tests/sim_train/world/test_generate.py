import cv2
import numpy as np
import pytest

from policy import body
from sim_train.world import palette
from sim_train.world import scene as sc
from sim_train.world.generate import Offices
from sim_train.world.presets import FIRST_UNSEEN_SEED, PRESETS, WorldSettings

PIXEL_M = 0.02


def offices(preset, count, **settings):
    generator = Offices(preset, WorldSettings(**settings))
    scenes = sc.allocate_scenes(count, generator.boxes, generator.cells)
    for slot in range(count):
        generator.fill(scenes, slot, FIRST_UNSEEN_SEED + slot)
    return scenes


def boxes_of(scenes, slot):
    return scenes.boxes[slot, : scenes.info[slot]["boxes"]]


def footprints(scenes, slot, chosen):
    """A raster of some boxes, made without the generator's own grids."""
    info, boxes = scenes.info[slot], boxes_of(scenes, slot)
    raster = np.zeros((int(info["size_y"] / PIXEL_M), int(info["size_x"] / PIXEL_M)), np.uint8)
    for box in boxes[chosen(boxes)]:
        size = 2 * box["half_x"] / PIXEL_M, 2 * box["half_y"] / PIXEL_M
        angle = np.degrees(np.arctan2(box["sin"], box["cos"]))
        corners = cv2.boxPoints(((box["x"] / PIXEL_M, box["y"] / PIXEL_M), size, angle))
        cv2.fillConvexPoly(raster, np.rint(16 * (corners - 0.5)).astype(np.int32), 1, shift=4)
    return raster


@pytest.fixture(scope="module")
def office():
    return offices("office", 1000)


def test_offices_keep_the_benchmarks_rules(office):
    info = office.info
    assert min(info["size_x"].min(), info["size_y"].min()) >= 6
    assert max(info["size_x"].max(), info["size_y"].max()) <= 10
    assert set(info["rooms"]) == {2, 3, 4, 5, 6}
    assert info["shortest_m"].min() >= 2
    assert info["shortest_m"].mean() >= 4.5
    assert info["other_room"].mean() >= 0.6
    assert set(info["max_steps"]) == {600}


def test_furniture_covers_a_tenth_of_the_floor(office):
    def is_furniture(boxes):
        return (boxes["material"] >= palette.PRINTS) & (boxes["shape"] == sc.BOX)

    assert np.mean([footprints(office, slot, is_furniture).mean() for slot in range(300)]) >= 0.10


def test_one_office_in_five_has_panels_and_some_have_a_step(office):
    boxes = [boxes_of(office, slot) for slot in range(1000)]
    assert 0.17 < np.mean([np.isin(b["material"], (palette.GLASS, palette.BLACK)).any() for b in boxes]) < 0.24
    assert 0.04 < np.mean([(b["shape"] == sc.PIT).any() for b in boxes]) < 0.12


@pytest.mark.parametrize(("preset", "height_m"), [*((preset, body.HEIGHT_M) for preset in PRESETS), ("office", 0.9)])
def test_a_robot_of_real_width_and_height_can_reach_the_target(preset, height_m):
    scenes = offices(preset, 25, robot_height_m=height_m)
    for slot, info in enumerate(scenes.info):
        blocked = footprints(scenes, slot, lambda boxes: boxes["bottom"] < height_m)
        fits = cv2.distanceTransform(1 - blocked, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * PIXEL_M > body.RADIUS_M
        regions = cv2.connectedComponents(fits.astype(np.uint8))[1]
        start = regions[int(info["start_y"] / PIXEL_M), int(info["start_x"] / PIXEL_M)]
        y, x = np.nonzero(regions == start)
        assert start > 0
        assert np.hypot(x * PIXEL_M - info["target_x"], y * PIXEL_M - info["target_y"]).min() < 0.55
        straight_m = np.hypot(info["start_x"] - info["target_x"], info["start_y"] - info["target_y"])
        assert info["shortest_m"] > straight_m - 0.02


def test_large_offices_and_people_follow_their_presets():
    large, people = offices("large", 100).info, offices("people", 100).info
    assert large["size_x"].min() >= 10
    assert large["size_x"].max() <= 16
    assert set(large["rooms"]) == set(range(5, 11))
    assert set(people["people"]) == {1, 2, 3}


def test_only_the_target_moves_in_the_limited_office():
    scenes = offices("limited", 20)
    assert set(scenes.info["rooms"]) == {3}
    assert len(set(scenes.info[["start_x", "start_y", "start_yaw"]].tolist())) == 1
    assert len(set(scenes.info["target_x"])) > 10
    assert all((boxes_of(scenes, slot)[:-1] == boxes_of(scenes, 0)[:-1]).all() for slot in range(20))


def test_an_office_depends_on_its_seed_and_not_on_what_its_slot_held(office):
    generator = Offices("office", WorldSettings())
    scenes = sc.allocate_scenes(1, 2 * generator.boxes, 2 * generator.cells)
    Offices("large", WorldSettings()).fill(scenes, 0, 5)
    generator.fill(scenes, 0, FIRST_UNSEEN_SEED + 7)
    assert scenes.info[0] == office.info[7]
    assert (boxes_of(scenes, 0) == boxes_of(office, 7)).all()
    assert (scenes.light[0] == office.light[7]).all()


def test_the_decoy_stays_when_the_target_is_removed():
    scenes = offices("office", 5, target_share=0)
    for slot in range(5):
        boxes = boxes_of(scenes, slot)
        assert boxes["material"][boxes["shape"] == sc.PYRAMID].tolist() == [palette.DECOY]
