import functools

import pytest
import torch
from msgspec.structs import replace

from tests.policies import TINY, export, random_network
from tests.robot.room import ACTION_INDEX


@pytest.fixture(scope="session")
def policy_that(tmp_path_factory):
    """A real policy file that always takes one action, or always "claims". `seed` gives it another hash."""
    folder = tmp_path_factory.mktemp("policies")

    @functools.cache
    @torch.no_grad()
    def make(does, seed=0, width=80, goal=False):
        network = random_network(
            replace(TINY, goal=True, boldness=10 * (does == "claims")) if goal else TINY,
            width=width,
            height=width * 3 // 4,
            seed=seed,
        )
        network.head.weight.mul_(0.001)
        network.head.bias.zero_()[ACTION_INDEX.get(does, 0)] = 1.0
        network.claim.bias.fill_(20.0 if does == "claims" else -20.0)
        return export(network, folder / f"{does}{seed or ''}{width if width != 80 else ''}{'-photo' * goal}.tflite")

    return make
