import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# PyTorch's threads spin while they wait, which makes small tensors many times slower on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

REFERENCE_DATA = Path(__file__).parents[2] / "shared" / "reference" / "data"


@pytest.fixture(scope="session")
def reference_data():
    """Real frames, scans and serial captures, which are kept beside the checkout and not in it."""
    if not REFERENCE_DATA.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return REFERENCE_DATA


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """The stand-in player, built: `SimSettings(renderer="unity", unity=stand_in)`, or `--player {stand_in.player}`."""
    from sim_train.sim.settings import UnitySettings
    from sim_train.unity.build import build_stand_in

    if not shutil.which("mcs"):
        pytest.skip("Mono is not installed")
    return UnitySettings(player=str(build_stand_in(tmp_path_factory.mktemp("stand-in"))))
