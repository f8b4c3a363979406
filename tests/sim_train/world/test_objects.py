"""Offices of generated objects, and the photos that name one."""

from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from sim_train.sim import cpu
from sim_train.sim.batch import Batch
from sim_train.sim.photos import Photographer
from sim_train.sim.settings import SimSettings
from sim_train.world import palette, paths
from sim_train.world import scene as sc
from sim_train.world.objects.stock import OBJECTS, furniture_of, spots_of, unmask
from sim_train.world.objects.things import make_thing
from sim_train.world.presets import WorldSettings
from tests.sim_train.world.maps.saved import save_map, two_rooms


def offices(count, **settings):
    batch = Batch(SimSettings(**settings), count)
    batch.step()
    return batch


def boxes_of(scene):
    return scene.boxes[: scene.info[0]["boxes"]]


def face_target(batch, distance_m):
    info = batch.state.views.scenes.info
    aims = [(x, y, distance_m, 0) for x, y in zip(info["target_x"], info["target_y"], strict=True)]
    cpu.face(batch.state, np.array(aims, float))
    batch.run(cpu.RENDER | cpu.SENSE | cpu.CONCLUDE)


def test_objects_measure_from_20_to_50_cm_and_no_two_are_alike():
    things = [make_thing(seed, number) for seed in range(100) for number in range(OBJECTS)]
    for thing in things:
        x, y, half_x, half_y, bottom, top = thing.parts[:, :6].T
        assert 0.199 < max(top.max(), 2 * (abs(x) + half_x).max(), 2 * (abs(y) + half_y).max()) < 0.501
        assert bottom.min() == 0
    assert len({thing.materials["colours"].tobytes() for thing in things}) == len(things)


@pytest.mark.parametrize("kind", ["office", "people", "large", "map"])
@pytest.mark.parametrize("swap", [False, True])
def test_the_object_that_is_sought_can_be_reached_and_claimed_among_four_others(kind, swap, tmp_path):
    where = {"map": str(save_map(tmp_path, two_rooms()))} if kind == "map" else {"preset": kind}
    batch = offices(40, objects=True, swap=swap, **where)
    for env in range(batch.envs):
        scene, info = batch.scene(env), batch.scene(env).info[0]
        surfaces = set(scene.materials["surface"][boxes_of(scene)["material"]])
        assert {surface for surface in surfaces if surface >= sc.TARGET} == set(range(sc.TARGET, sc.TARGET + OBJECTS))
        start = sc.cell_at(scene, info["start_x"], info["start_y"])
        assert scene.clearance_cm[start] >= paths.ROOMY_CM and scene.distance_cm[start] < sc.UNREACHABLE_CM
        assert np.hypot(*(spots_of(scene)[0] - (info["target_x"], info["target_y"]))) < 0.15
    face_target(batch, 0.8)
    assert np.mean(batch.state.robots["target_px"] >= 20) > 0.9


def test_objects_leave_the_benchmarks_office_as_it_is_and_a_swap_moves_nothing():
    plain, stocked, swapped = offices(30), offices(30, objects=True), offices(30, objects=True, swap=True)
    for env in range(30):
        scenes = [batch.scene(env) for batch in (plain, stocked, swapped)]
        assert len({scene.boxes[: furniture_of(scene)].tobytes() for scene in scenes}) == 1
        assert np.array_equal(spots_of(scenes[1]), spots_of(scenes[2])[[1, 0, 2, 3, 4]])
    usual, ours = (batch.state.views.scenes.info for batch in (plain, stocked))
    assert np.mean(usual["target_x"] == ours["target_x"]) > 0.9


def test_without_a_target_only_the_other_objects_stand():
    batch = offices(10, objects=True, world=WorldSettings(target_share=0))
    for env in range(batch.envs):
        surfaces = batch.scene(env).materials["surface"][boxes_of(batch.scene(env))["material"]]
        assert set(surfaces[surfaces >= sc.TARGET]) == set(range(sc.DECOY, sc.TARGET + OBJECTS))


def test_a_teacher_sees_the_pyramid_where_the_object_stands():
    scene = offices(1, objects=True).scene(0)
    unmask(scene)
    (pyramid,) = boxes_of(scene)[scene.materials["surface"][boxes_of(scene)["material"]] == sc.TARGET]
    assert (pyramid["shape"], pyramid["material"]) == (sc.PYRAMID, palette.TARGET)
    assert pyramid["x"] == pytest.approx(scene.info[0]["target_x"])


def tint(pixels):
    mean = pixels.reshape(-1, 3).mean(0) + 1
    return mean / mean.sum()


@pytest.mark.parametrize("renderer", ["builtin", "mujoco"])
def test_a_photo_is_fixed_by_its_seed_and_shows_the_object_that_is_sought(renderer):
    middles, seen = [], []
    for swap in (False, True):
        batch = offices(24, objects=True, swap=swap)
        face_target(batch, 0.8)
        seen.append([tint(clean[clean[..., 3] == sc.TARGET][:, :3]) for clean in batch.clean_colour])
        with closing(Photographer(SimSettings(objects=True, swap=swap, renderer=renderer))) as photographer:
            photos = [photographer.goal(seed) for seed in range(batch.envs)]
            assert np.array_equal(photographer.goal(3), photos[3])
        middles.append([tint(photo[20:36, 18:30]) for photo in photos])
    right, wrong = (np.linalg.norm(np.subtract(middles, each), axis=-1) for each in (seen, seen[::-1]))
    assert np.mean(right < wrong) > 0.7


def test_a_carton_wears_a_users_photo_upright(tmp_path):
    photo = np.zeros((400, 300, 3), np.uint8)
    photo[:200, :, 0] = photo[200:, :, 2] = 255
    Image.fromarray(photo).save(tmp_path / "photo.png")
    batch = offices(1, objects=True, target=str(tmp_path / "photo.png"))
    face_target(batch, 0.9)
    pixels = batch.clean_colour[0][batch.clean_colour[0, ..., 3] == sc.TARGET][:, :3]
    upper, _, lower = np.array_split(pixels, 3)
    assert tint(upper)[0] > 0.7 and tint(lower)[2] > 0.7


@pytest.mark.parametrize("settings", [{"swap": True}, {"target": "a.jpg"}, {"objects": True, "preset": "limited"}])
def test_settings_that_contradict_each_other_are_refused(settings):
    with pytest.raises(ValueError, match=r"objects|pyramid"):
        SimSettings(**settings)
