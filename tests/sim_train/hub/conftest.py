import pytest

from tests.policies import export, random_network
from tests.sim_train.hub.rig import Robot, serving


@pytest.fixture
def hub(tmp_path):
    with serving(tmp_path / "hub") as running:
        yield running


@pytest.fixture
def robot(tmp_path, hub):
    return Robot(tmp_path / "rosie", hub)


@pytest.fixture(scope="session")
def tiny_policy(tmp_path_factory):
    return export(random_network(), tmp_path_factory.mktemp("policy") / "tiny.tflite")
