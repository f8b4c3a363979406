import itertools

import numpy as np
import pytest

from policy.observation import shrink
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings
from sim_train.world import palette
from sim_train.world import scene as sc
from tests.sim_train.sim.test_batch import bare_room


def clean(batch, env):
    return batch.clean_colour[env, ..., :3].copy(), (1000 / batch.clean_inverse_depth[env].clip(0.02)).astype(np.uint16)


@pytest.mark.parametrize("size", [(80, 60), (160, 120)])
def test_drawing_small_agrees_with_shrinking_a_large_picture(size):
    small, large = (
        Batch(SimSettings(preset="people", width=width, height=height), 60, itertools.count())
        for width, height in (size, (320, 240))
    )
    small.step()
    large.step()
    colour_errors, depth_agrees = [], []
    for env in range(60):
        (colour, depth_mm), (shrunk_colour, shrunk_mm) = clean(small, env), shrink(*clean(large, env), *size)
        colour_errors.append(abs(colour.astype(int) - shrunk_colour).mean())
        depth_agrees.append((abs(depth_mm / shrunk_mm - 1) < 0.03).mean())
    assert np.mean(colour_errors) < 4
    assert np.mean(depth_agrees) > 0.985
    assert min(depth_agrees) > 0.93


@pytest.mark.parametrize("left_m", np.linspace(-0.3, 0.3, 7))
def test_a_leg_thinner_than_a_pixel_is_in_the_depth_picture_drawn_or_shrunk(left_m):
    leg = (3.5, 3 + left_m, 0.4), (0.008, 0.008), (0, 0.7), palette.METAL, sc.BOX
    drawn_mm = clean(bare_room(leg), 0)[1]
    shrunk_mm = shrink(*clean(bare_room(leg, width=320, height=240), 0))[1]
    columns = np.flatnonzero(abs(drawn_mm[24].astype(int) - 2587) < 50)
    assert len(columns) in (1, 2)
    assert columns.tolist() == np.flatnonzero(abs(shrunk_mm[24].astype(int) - 2587) < 50).tolist()


def test_a_marker_up_and_to_the_left_lands_where_a_pinhole_puts_it():
    batch = bare_room(((3, 3.6, 0), (0.001, 0.05), (0.75, 0.85), palette.TARGET, sc.BOX), width=320, height=240)
    camera = batch.state.views.cameras[0]
    rows, columns = np.nonzero(batch.clean_colour[0, ..., 3] == sc.TARGET)
    focal_px, ahead_m = 160 / camera["half_width"], 3 - camera["x"]
    elevation = np.arctan2(0.8 - camera["z"], ahead_m) + camera["tilt_rad"]
    assert columns.mean() + 0.5 == pytest.approx(160 - focal_px * (3.6 - camera["y"]) / ahead_m, abs=1)
    assert rows.mean() + 0.5 == pytest.approx(120 - focal_px * np.tan(elevation), abs=2)
