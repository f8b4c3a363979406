"""Turns a checkpoint into a policy file."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from sim_train.learn.checkpoint import Checkpoint
from sim_train.learn.drills import draw_portraits, studio
from sim_train.learn.gallery import Gallery
from sim_train.learn.matching import DISTANCE_M
from sim_train.learn.offices import training_seeds
from sim_train.networks.export import export_policy
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings

CALIBRATION_IMAGES = 256  # of each kind
CPU = torch.device("cpu")


def export_checkpoint(
    checkpoint: Checkpoint,
    path: Path,
    more_worlds: tuple[SimSettings, ...] = (),
    more_origin: dict[str, Any] | None = None,
) -> None:
    """Calibrates in each world that it was trained in."""
    seeds, network, worlds = training_seeds(), checkpoint.network(), (checkpoint.progress.settings.sim, *more_worlds)
    origin = msgspec.to_builtins(checkpoint.progress) | (more_origin or {})
    if network.matcher:
        images, goals = map(np.concatenate, zip(*(objects_and_photos(sim, seeds) for sim in worlds), strict=True))
        export_policy(network, path, images, origin, goals)
    else:
        export_policy(network, path, np.concatenate([offices_and_pyramids(sim, seeds) for sim in worlds]), origin)


def offices_and_pyramids(sim: SimSettings, seeds: Iterator[int]) -> np.ndarray:
    """First views of offices, and close-ups."""
    close_ups = draw_portraits(sim, CALIBRATION_IMAGES, seeds, CPU).image.numpy()
    with closing(Batch(studio(sim), CALIBRATION_IMAGES, seeds)) as batch:
        batch.step()
        return np.concatenate((batch.image, close_ups))


def objects_and_photos(sim: SimSettings, seeds: Iterator[int]) -> tuple[np.ndarray, np.ndarray]:
    """Views from near and far, each with the photo of the object that it faces."""
    with closing(Gallery(studio(sim), CALIBRATION_IMAGES // 2, seeds, CPU)) as gallery:
        seen = gallery.draw(4, DISTANCE_M)
    goals = seen.goal[torch.arange(len(seen.goal))[:, None], seen.faced]
    return seen.image.flatten(0, 1).numpy(), goals.flatten(0, 1).numpy()
