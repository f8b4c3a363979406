import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sim_train.render.mujoco import MujocoRenderer
from sim_train.sim import cpu
from sim_train.sim import state as st
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings
from sim_train.world import palette
from sim_train.world import scene as sc
from sim_train.world.presets import WorldSettings
from tests.sim_train.world.maps.saved import save_map, two_rooms

BUSY = WorldSettings(panel_share=1, step_share=1)


@pytest.fixture
def renderer():
    renderer = MujocoRenderer(80, 60)
    yield renderer
    renderer.close()


def draw(renderer, batch):
    rgb, inverse_depth = np.zeros((batch.envs, 60, 80, 3), np.uint8), np.zeros((batch.envs, 60, 80), np.float32)
    renderer.draw(batch.state.views, np.arange(batch.envs), rgb, inverse_depth)
    return rgb, inverse_depth


def staged(*boxes, tilt_rad=0.0):
    """A wall 5 m ahead of the camera, and boxes (x, y, half_x, half_y, material) 2 m tall before it."""
    batch = Batch(SimSettings(), 1)
    batch.step()
    scene = batch.scene(0)
    scene.info["boxes"] = 0
    for x, y, half_x, half_y, material in ((5.1, 0, 0.1, 9, palette.WALLS), (-1, 0, 0.1, 9, palette.WALLS), *boxes):
        sc.add_box(scene, (x, y, 0), (half_x, half_y), (0, 2), material, sc.BOX)
    batch.state.views.cameras[0] = 0, 0, 0.3, 0, tilt_rad, 0.6
    batch.close()
    return batch


@pytest.mark.parametrize("on_map", [False, True])
def test_depth_agrees_with_the_built_in_renderer_as_offices_come_and_go(renderer, tmp_path, on_map):
    path = str(save_map(tmp_path, two_rooms())) if on_map else None
    batch, seen = Batch(SimSettings(preset="people", map=path, world=BUSY), 6, threads=1), []
    batch.signals.command[:] = 0.1, 1.2, 0
    for step in range(36):
        batch.signals.outcome[step % 18 :][:1] = st.TIMEOUT
        batch.step()
        batch.state.robots["dropped"] = 0
        batch.run(cpu.RENDER)
        rgb, inverse_depth = draw(renderer, batch)
        agrees = abs(inverse_depth / batch.clean_inverse_depth - 1) < 0.05
        assert agrees.mean((1, 2)).min() > 0.9
        seen.append((agrees, batch.clean_colour[..., 3].copy(), abs(rgb - batch.clean_colour[..., :3].astype(int))))
    batch.close()
    agrees, surfaces, colour_gaps = map(np.array, zip(*seen, strict=True))
    assert agrees.mean() > 0.98
    for surface in (sc.GLASS, sc.BLACK, sc.TARGET, sc.DECOY):
        assert agrees[surfaces == surface].mean() > 0.9
    assert 5 < colour_gaps.mean() < 35  # the same paint under another light


def test_the_camera_really_tilts(renderer):
    _, inverse_depth = draw(renderer, staged(tilt_rad=0.5))
    lowest_sample = (np.arange(10, 60) + 0.75 - 30) / 40 * 0.6
    assert inverse_depth[0, 10:, 40] == pytest.approx((np.sin(0.5) + lowest_sample * np.cos(0.5)) / 0.3, rel=0.01)


def test_glass_is_seen_through_and_still_gives_depth(renderer):
    batch = staged((2.01, 0, 0.01, 1, palette.GLASS), (3, 0.4, 0.1, 0.4, palette.BLACK))
    batch.scene(0).materials["colours"][palette.WALLS] = 0xFFFFFF
    rgb, inverse_depth = draw(renderer, batch)
    assert inverse_depth[0, 20, 20:60] == pytest.approx(0.5, rel=0.01)
    assert rgb[0, 20, 30].mean() < 0.5 * rgb[0, 20, 50].mean()


def test_legs_narrower_than_a_pixel_keep_their_depth(renderer):
    legs = [(2.51, y, 0.01, 0.01, palette.METAL) for y in np.linspace(-1, 1.03, 9)]
    _, inverse_depth = draw(renderer, staged(*legs))
    assert (np.diff((inverse_depth[0, 20] > 0.39).astype(int)) == 1).sum() == len(legs)


def test_the_sun_casts_shadows(renderer):
    batch = staged((1.5, 1, 1, 0.1, palette.WOOD))
    batch.scene(0).info["to_light"] = 0, 0.447, 0.894  # so that the shadow ends 0.1 m right of the camera
    batch.scene(0).materials["colours"][palette.FLOOR] = 0xFFFFFF
    rgb, _ = draw(renderer, batch)
    assert rgb[0, 45, 30].mean() < 0.7 * rgb[0, 45, 60].mean()


def test_two_renderers_do_not_disturb_each_other(renderer):
    batch = staged()
    before = draw(renderer, batch)[0]
    other = Batch(SimSettings(renderer="mujoco", width=160, height=120), 2, itertools.count(5))
    other.step()
    assert other.image.std() > 10
    other.close()
    assert np.array_equal(draw(renderer, batch)[0], before)


def test_memory_stays_level_over_many_offices():
    batch, resident_mb = Batch(SimSettings(renderer="mujoco"), 4, threads=1), []
    for _ in range(50):
        batch.restart()
        resident_mb.append(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6)
    batch.close()
    assert resident_mb[-1] - resident_mb[15] < 25


@pytest.mark.parametrize(
    ("setup", "cause"),
    [("sys.modules['mujoco'] = None", "needs mujoco"), ("os.environ['MUJOCO_GL'] = 'off'", "cannot start OpenGL")],
)
def test_a_missing_library_is_named_in_one_line(setup, cause):
    code = f"import os, sys; {setup}; from sim_train.render.mujoco import MujocoRenderer; MujocoRenderer(80, 60)"
    last_line = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "InputError" in last_line and cause in last_line
