"""What fine-tuning makes of a site from a robot's recordings alone."""

from contextlib import closing

import msgspec
import numpy as np
import pytest
import torch

from policy.errors import InputError
from policy.record import read_episode
from robot.sync.ledger import Ledger
from sim_train.adapt.archive import Recording
from sim_train.adapt.site import SiteFit
from sim_train.learn.offices import training_offices
from sim_train.learn.settings import TrainSettings
from sim_train.learn.teacher import PlainView
from sim_train.render.mesh import build_mesh
from sim_train.sim.batch import Batch
from sim_train.sim.settings import BaseSettings, CameraSettings, SimSettings
from sim_train.world import palette
from sim_train.world.decor import file as decor_file
from tools.emulator import odd_building
from tools.emulator.collecting import collect


@pytest.fixture(scope="module")
def building(tmp_path_factory):
    return msgspec.structs.replace(odd_building.odd_building(tmp_path_factory.mktemp("site")), renderer="builtin")


def fitted(world, folder):
    collect(range(600_000, 600_003), 70, world, folder, lambda _: None)
    fit, ledger = SiteFit(), Ledger(folder)
    paths = sorted(ledger.episodes.glob("*.mcap"))
    recordings = [Recording("rosie", read_episode(path), ledger.marks(path.stem)) for path in paths]
    for recording in recordings:
        fit.add(recording)
    return fit.responses()["rosie"], fit.settings(SimSettings(), folder / "decor.safetensors"), recordings


@pytest.fixture(scope="module")
def odd(building, tmp_path_factory):
    return fitted(building, tmp_path_factory.mktemp("odd"))


@pytest.fixture(scope="module")
def brisk(tmp_path_factory):
    base = BaseSettings((0.06, 0.06), (0.06, 0.06), (1.0, 1.0), (0.9, 0.9))
    camera = CameraSettings(hole_share=(0, 0), glossy_holes=(0, 0))
    return fitted(SimSettings(base=base, camera=camera), tmp_path_factory.mktemp("brisk"))


def first_views(settings, envs=32):
    with closing(Batch(settings, envs)) as batch:
        batch.step()
        return batch


def test_dead_time_lag_and_gains_are_recovered_and_the_ranges_hold_them(odd, brisk):
    for (response, site, _), truth in ((odd, (0.22, 0.3, 0.8, 0.65)), (brisk, (0.06, 0.06, 1.0, 0.9))):
        assert response == pytest.approx(truth, abs=0.06)
        ranges = site.base.dead_time_s, site.base.lag_s, site.base.speed_gain, site.base.turn_gain
        assert all(low <= fit <= high and high - low < 0.3 for fit, (low, high) in zip(response, ranges, strict=True))


def test_holes_in_depth_follow_the_site(odd, brisk):
    assert odd[1].camera.glossy_holes[1] > 5 * brisk[1].camera.glossy_holes[1]
    assert odd[1].camera.hole_share[0] > brisk[1].camera.hole_share[0]
    assert odd[1].world.glossy_share > 0.5 > brisk[1].world.glossy_share


def test_the_fitted_offices_look_far_more_like_the_site_than_ordinary_ones_do(building, odd):
    def hues(settings):
        rgb = first_views(settings).image[..., :3].reshape(-1, 3) + 1.0
        shares = rgb / rgb.sum(1, keepdims=True)
        return np.histogram2d(shares[:, 0], shares[:, 1], 8, ((0, 1), (0, 1)))[0] / len(rgb)

    truth = hues(building)
    assert abs(hues(odd[1]) - truth).sum() < 0.65 * abs(hues(SimSettings()) - truth).sum()


def test_the_emulated_owner_judges_every_claim_by_button(brisk):
    verdicts = [one.marks.verdict for one in brisk[2] if one.episode.ending.outcome == "found"]
    assert len(verdicts) > 2 and set(verdicts) == {"right"}
    assert (
        min(len(one.episode.steps) for one in brisk[2] if one.marks.verdict) > 5
    )  # it leaves before it searches again


def test_with_no_recordings_the_site_is_an_ordinary_office(tmp_path):
    assert SiteFit().settings(SimSettings(), tmp_path / "decor.safetensors") == SimSettings()


def test_a_decor_changes_colours_alone_and_reaches_other_renderers(building):
    plain, dressed = first_views(SimSettings(), 4), first_views(SimSettings(decor=building.decor), 4)
    assert (plain.signals.depth_mm == dressed.signals.depth_mm).all() and (plain.image != dressed.image).mean() > 0.5
    mesh = build_mesh(dressed.scene(0), dressed.state.views.movers[0], dressed.state.views.textures)
    carpet = odd_building.harlequin(odd_building.CARPET, 2)
    assert abs(mesh.finishes[palette.FLOOR].pixels.swapaxes(0, 1) - carpet.astype(int)).max() <= 1


def test_the_teacher_sees_the_same_moment_without_the_decor(building):
    camera = CameraSettings(hole_share=(0, 0), glossy_holes=(0, 0))
    settings = TrainSettings(sim=SimSettings(decor=building.decor, camera=camera), mix={"people": 1})
    dressed, plain = (
        Batch(sim, 4, generator=training_offices(settings)) for sim in (settings.sim, SimSettings(camera=camera))
    )
    with closing(dressed), closing(plain), closing(PlainView(dressed, settings)) as view:
        for step in range(40):
            for batch in (dressed, plain):
                batch.signals.command[:] = 0.3, 0.5, step == 20  # the claim moves everyone to a new office
                batch.step()
            assert torch.equal(torch.tensor(view.image()), torch.tensor(plain.image))


def test_a_bad_decor_file_is_named(building, tmp_path, monkeypatch):
    decor, path = decor_file.read_decor(building.decor), tmp_path / "decor.safetensors"

    def refused(words):
        with pytest.raises(InputError, match=words):
            Batch(SimSettings(decor=str(path)), 1)

    refused("no such decor file")
    path.write_text("not a decor")
    refused("not a whole")
    decor_file.write_decor(path, decor._replace(side_m=decor.side_m[1:]))
    refused("wrong shapes")
    monkeypatch.setattr(decor_file, "FORMAT_VERSION", "2")
    refused("decor format 1")
