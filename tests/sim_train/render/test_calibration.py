import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from policy.errors import InputError
from sim_train.render.calibration import CHECKS, run_check
from sim_train.render.studio import Studio
from sim_train.render.unity.player import Player
from sim_train.render.unity.renderer import UnityRenderer
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings
from tests.sim_train.render.unity.players import mutant
from tools.cli.main import app

QUICK = [name for name in CHECKS if name not in ("offices", "memory")]
UPRIGHT = "for (int row = Height - Side; row >= 0; row -= Side)"
FLIPPED = "Samples.cs", UPRIGHT, "for (int row = 0; row < Height; row += Side)"
MIRRORED = "Rasteriser.cs", "colours[first + at] = ", "colours[first + at + samples.Width - 1 - 2 * column] = "


def calibrate(*options):
    result = CliRunner().invoke(app, ["calibrate", "--json", *options])
    return result.exit_code, json.loads(result.stdout)


def failures(renderer, names):
    with closing(Studio(renderer)) as studio:
        return {name for name in names if not run_check(name, studio).passed}


@pytest.mark.parametrize("renderer", ["builtin", "mujoco"])
def test_the_other_renderers_pass(renderer):
    status, report = calibrate("--renderer", renderer)
    assert (status, report["passed"], report["renderer"]) == (0, True, renderer)
    assert [check["name"] for check in report["checks"]] == list(CHECKS)


def test_the_stand_in_passes_under_its_own_name(stand_in, tmp_path):
    status, report = calibrate("--renderer", "unity", "--player", stand_in.player, "--picture", f"{tmp_path}/a.png")
    assert (status, report["passed"], report["renderer"]) == (0, True, "stand-in")
    assert report["frames_per_s"] > 0
    assert (tmp_path / "a.png").stat().st_size > 10_000


@pytest.mark.usefixtures("stand_in")
@pytest.mark.parametrize(
    ("fault", "caught", "spared"),
    [
        (FLIPPED, "row order", "mirroring"),
        (MIRRORED, "mirroring", "row order"),
        (("View.cs", "ReadSingle() / aspect", "ReadSingle() / aspect * 1.05"), "field of view", "depth scale"),
        (("Samples.cs", "DepthUnits = 4096", "DepthUnits = 4000"), "depth scale", "field of view"),
        (("Axes.cs", "=> -Degrees(yaw", "=> Degrees(yaw"), "yaw", "mirroring"),
        (("Office.cs", "at + 2], c = Triangles[at + 1]", "at + 1], c = Triangles[at + 2]"), "winding", "mirroring"),
        (("StandIn.cs", "offices[views[at].Slot]", "offices[views[0].Slot]"), "isolation", "winding"),
        (("Link.cs", "painter.Load(slot, n", "painter.Load(-DateTime.Now.Ticks, new Office(new BinaryReader("
          "new MemoryStream(request, 8, request.Length - 8)))); painter.Load(slot, n"), "memory", "winding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_a_fault_in_the_player_is_caught_by_its_own_check(tmp_path, fault, caught, spared):
    player = Player(mutant(tmp_path, *fault))
    assert failures(UnityRenderer(player), [caught, spared]) == {caught}
    player.stop()


def test_a_renderer_that_draws_nothing_fails_everything():
    class Idle:
        def draw(self, *_):
            pass

    assert failures(Idle(), [*QUICK, "offices"]) == {*QUICK, "offices"}


@pytest.mark.usefixtures("stand_in")
def test_nothing_is_drawn_for_training_by_a_player_that_fails(tmp_path):
    with pytest.raises(InputError, match="fails calibration at row order"):
        Batch(SimSettings(renderer="unity", unity=mutant(tmp_path, *FLIPPED)), 2, practice=True)
