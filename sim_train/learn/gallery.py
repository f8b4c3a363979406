"""Views of objects in offices, with a photo of each and the truth of where it shows. A search gives too few such."""

from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor

from policy.observation import HEIGHT, WIDTH
from sim_train.networks.matcher import CELL_PX
from sim_train.sim import cpu
from sim_train.sim.batch import Batch
from sim_train.sim.labels import TAUGHT_M, TAUGHT_PX
from sim_train.sim.photos import Photographer
from sim_train.sim.settings import SimSettings
from sim_train.world import scene as sc
from sim_train.world.objects.stock import OBJECTS, exhibit, furniture_of, spots_of
from sim_train.world.objects.things import make_thing

DRAWS_PER_OFFICE = 6  # each with new objects, which cost less than a new office
FURNITURE_SHARE = 0.15  # of the views: they face a bin or a carton, which must not pass for an object
LOW_M = 0.7
ASIDE_RAD = 0.55


class Sightings(NamedTuple):
    image: Tensor  # uint8 (offices, views, height, width, 4)
    goal: Tensor  # uint8 (offices, OBJECTS, *GOAL_SHAPE)
    pixels: Tensor  # float32 (offices, views, OBJECTS, rows, columns): of each object, in each of the matcher's cells
    claim: Tensor  # bool (offices, views, OBJECTS): whether it should be claimed, were it the target
    faced: Tensor  # (offices, views): the object that the view was aimed at, or any for a view of furniture


class Gallery:
    def __init__(self, sim: SimSettings, offices: int, seeds: Iterator[int], device: torch.device) -> None:
        """`sim` is a drills' `studio`."""
        self._batch = Batch(msgspec.structs.replace(sim, objects=True), offices, threads=1)
        self._photographer, self._seeds, self._device = Photographer(sim, offices), seeds, device
        self._rng, self._draws = np.random.default_rng(next(seeds)), 0
        self._scenes = [self._batch.scene(env) for env in range(offices)]

    def draw(self, views: int, distance_m: tuple[float, float]) -> Sightings:
        """Distances are spread evenly over their logarithm, where the room allows."""
        batch, rng, offices = self._batch, self._rng, self._batch.envs
        if self._draws % DRAWS_PER_OFFICE == 0:
            self._move()
        self._draws += 1
        things = [[make_thing(seed, number) for number in range(OBJECTS)] for seed in islice(self._seeds, offices)]
        for scene, own, spots in zip(self._scenes, things, self._spots, strict=True):
            exhibit(scene, own, np.column_stack((spots, rng.uniform(0, 2 * np.pi, OBJECTS))))
        chance = Random(next(self._seeds))
        goal = np.stack([self._photographer.photograph(each, chance) for each in zip(*things, strict=True)], 1)

        faced = (np.arange(views) + rng.integers(OBJECTS, size=(offices, 1))) % OBJECTS
        spots = np.take_along_axis(self._spots, faced[..., None], 1)
        for office, view in np.argwhere(rng.random(faced.shape) < FURNITURE_SHARE):
            spots[office, view] = rng.choice(self._low[office])
        away_m = np.exp(rng.uniform(np.log(distance_m[0]), np.log(distance_m[1]), (offices, views, 1)))
        aims, shots = np.dstack((spots, away_m, np.full_like(away_m, ASIDE_RAD))), []
        for view in range(views):
            cpu.face(batch.state, aims[:, view].copy())
            batch.run(cpu.RENDER | cpu.SENSE)
            at = np.column_stack((batch.state.robots["x"], batch.state.robots["y"]))
            near = np.linalg.norm(self._spots - at[:, None], axis=-1) <= TAUGHT_M
            shots.append((batch.image.copy(), count_in_cells(batch.clean_colour[..., 3]), near))
        image, pixels, near = (np.stack(part, 1) for part in zip(*shots, strict=True))
        claim = near & (pixels.sum((-2, -1)) >= TAUGHT_PX * batch.image[0, ..., 0].size / (WIDTH * HEIGHT))
        return Sightings(*(torch.from_numpy(part).to(self._device) for part in (image, goal, pixels, claim, faced)))

    def close(self) -> None:
        self._batch.close()
        self._photographer.close()

    def _move(self) -> None:
        self._batch.begin(islice(self._seeds, self._batch.envs))
        self._photographer.move(list(islice(self._seeds, self._batch.envs)))
        self._spots, self._low = np.array([spots_of(scene) for scene in self._scenes]), []
        for scene, spots in zip(self._scenes, self._spots, strict=True):
            boxes = scene.boxes[: furniture_of(scene)]
            low = boxes[(boxes["top"] < LOW_M) & (np.minimum(boxes["half_x"], boxes["half_y"]) > 0.04)]
            self._low.append(np.column_stack((low["x"], low["y"])) if len(low) else spots)


def count_in_cells(surfaces: np.ndarray) -> np.ndarray:
    """float32 (n, OBJECTS, rows, columns), from each pixel's surface (n, height, width)."""
    picture, row, column = where = np.nonzero(surfaces >= sc.TARGET)
    shape = len(surfaces), OBJECTS, *(-(-side // CELL_PX) for side in surfaces.shape[1:])
    cells = np.ravel_multi_index((picture, surfaces[where] - sc.TARGET, row // CELL_PX, column // CELL_PX), shape)
    return np.bincount(cells, minlength=np.prod(shape)).reshape(shape).astype(np.float32)
