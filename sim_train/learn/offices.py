"""The offices of training: a mix of presets, from seeds that the benchmark never uses."""

import random
from collections.abc import Iterator

from sim_train.learn.settings import TrainSettings
from sim_train.sim.batch import generator_of
from sim_train.world.generate import Generator, Offices
from sim_train.world.presets import FIRST_UNSEEN_SEED
from sim_train.world.scene import Scenes


class Mixture:
    def __init__(self, settings: TrainSettings) -> None:
        self._shares = [share for share in settings.mix.values() if share]
        self._generators = [Offices(preset, settings.sim.world) for preset, share in settings.mix.items() if share]
        self.boxes = max(generator.boxes for generator in self._generators)
        self.cells = max(generator.cells for generator in self._generators)

    def fill(self, scenes: Scenes, slot: int, seed: int) -> None:
        random.Random(seed).choices(self._generators, self._shares)[0].fill(scenes, slot, seed)


def training_offices(settings: TrainSettings) -> Generator:
    return generator_of(settings.sim) if settings.sim.map else Mixture(settings)


def training_seeds(*stream: int) -> Iterator[int]:
    rng = random.Random(str(stream))
    while True:
        yield rng.randrange(FIRST_UNSEEN_SEED)
