"""Turns a checkpoint into a policy file."""

from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import torch

from sim_train.learn.checkpoint import Checkpoint
from sim_train.learn.drills import draw_portraits
from sim_train.learn.offices import training_seeds
from sim_train.networks.export import export_policy
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings

CALIBRATION_IMAGES = 256  # of each kind


def export_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    """Calibrates on first views of offices and on close-ups of pyramids."""
    sim, seeds = checkpoint.progress.settings.sim, training_seeds()
    settings = SimSettings(width=sim.width, height=sim.height, camera=sim.camera)
    close_ups = draw_portraits(settings, CALIBRATION_IMAGES, seeds, torch.device("cpu")).image.numpy()
    with closing(Batch(settings, CALIBRATION_IMAGES, seeds)) as batch:
        batch.step()
        images = np.concatenate((batch.image, close_ups))
    export_policy(checkpoint.network(), path, images, msgspec.to_builtins(checkpoint.progress))
