"""Turns a checkpoint into a policy file."""

from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from sim_train.learn.checkpoint import Checkpoint
from sim_train.learn.drills import draw_portraits, studio
from sim_train.learn.offices import training_seeds
from sim_train.networks.export import export_policy
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings

CALIBRATION_IMAGES = 256  # of each kind


def export_checkpoint(
    checkpoint: Checkpoint,
    path: Path,
    more_worlds: tuple[SimSettings, ...] = (),
    more_origin: dict[str, Any] | None = None,
) -> None:
    """Calibrates on first views of offices and on close-ups of pyramids, in each world that it was trained in."""
    seeds, images = training_seeds(), []
    for sim in (checkpoint.progress.settings.sim, *more_worlds):
        close_ups = draw_portraits(sim, CALIBRATION_IMAGES, seeds, torch.device("cpu")).image.numpy()
        with closing(Batch(studio(sim), CALIBRATION_IMAGES, seeds)) as batch:
            batch.step()
            images += [batch.image, close_ups]
    origin = msgspec.to_builtins(checkpoint.progress) | (more_origin or {})
    export_policy(checkpoint.network(), path, np.concatenate(images), origin)
