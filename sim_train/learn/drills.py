"""Drills for the claim. A search shows a pyramid close up for a frame or two, and always on a level floor.

So close-ups of targets and decoys are drawn ahead of training, and pasted over frames turned and recoloured until
they are no office at all. The claim learns to depend on the pyramid and on nothing round it.
"""

import math
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sim_train.learn.graphs import mixed_precision
from sim_train.networks.drqn import Drqn
from sim_train.sim import cpu, motion
from sim_train.sim import state as st
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings
from sim_train.world import scene as sc
from sim_train.world.paths import FITS_CM

FRAMES_PER_DRILL = 24
DECOY_SHARE = 0.35
DISTANCE_M = (0.45, 1.5)
SHIFT_SHARE = 0.2  # of the picture's height


class Portraits(NamedTuple):
    image: Tensor  # uint8 (n, height, width, 4)
    pyramid: Tensor  # bool (n, height, width, 1)
    claim: Tensor  # float32 (n,)


def face_a_pyramid(batch: Batch, env: int, rng: np.random.Generator, decoy_share: float) -> None:
    scene, robot = batch.scene(env), batch.state.robots[env]
    boxes = scene.boxes[: scene.info[0]["boxes"]]
    pyramid = boxes[boxes["shape"] == sc.PYRAMID][0 if rng.random() < decoy_share else -1]
    for _ in range(20):
        yaw, distance_m = rng.uniform(-math.pi, math.pi), rng.uniform(*DISTANCE_M)
        x, y, _ = sc.offset((pyramid["x"], pyramid["y"], yaw), -distance_m, 0.0)
        if scene.clearance_cm[sc.cell_at(scene, x, y)] >= FITS_CM:
            robot["x"], robot["y"], robot["yaw"] = x, y, yaw + rng.uniform(-0.55, 0.55)
            motion.aim_camera(robot, batch.state.views.cameras[env], x, y, robot["yaw"])
            return


def studio(sim: SimSettings) -> SimSettings:
    """Plain offices, drawn by the built-in renderer, with the camera and the decor of `sim`."""
    return SimSettings(width=sim.width, height=sim.height, camera=sim.camera, decor=sim.decor)


def draw_portraits(sim: SimSettings, count: int, seeds: Iterator[int], device: torch.device) -> Portraits:
    rng, rounds = np.random.default_rng(next(seeds)), []
    with closing(Batch(studio(sim), min(count, 512), seeds, practice=True)) as batch:
        for _ in range(count // batch.envs):
            batch.restart()
            for env in range(batch.envs):
                face_a_pyramid(batch, env, rng, DECOY_SHARE)
            batch.run(cpu.RENDER | cpu.SENSE | cpu.CONCLUDE)
            arrays = batch.image, batch.clean_colour[..., 3:] >= sc.TARGET, batch.signals.labels[:, st.CLAIM]
            rounds.append([torch.tensor(array, device=device) for array in arrays])
    return Portraits(*map(torch.cat, zip(*rounds, strict=True)))


def scramble(images: Tensor) -> Tensor:
    """Turns and zooms each picture, remixes its colours, and brings it nearer or farther."""
    count, height, width, _ = images.shape
    angle, zoom, x, y, depth_gain = torch.rand(5, count, device=images.device)
    cos, sin = (0.3 + 0.8 * zoom) * (math.tau * angle).cos(), (0.3 + 0.8 * zoom) * (math.tau * angle).sin()
    theta = torch.stack((cos, -sin, x - 0.5, sin, cos, y - 0.5), 1).unflatten(1, (2, 3))
    grid = functional.affine_grid(theta, [count, 4, height, width], align_corners=False)
    turned = functional.grid_sample(images.permute(0, 3, 1, 2).float(), grid, "nearest", "reflection", False)
    remix = torch.eye(3, device=images.device) + 0.3 * torch.randn(count, 3, 3, device=images.device)
    colour = 128 + remix @ (turned[:, :3].flatten(2) - 128)
    nearness = turned[:, 3:].flatten(2) * (2 * depth_gain - 0.7).exp()[:, None, None]
    return torch.cat((colour, nearness), 1).clamp(0, 255).byte().transpose(1, 2).unflatten(1, (height, width))


def drill_images(
    portraits: Portraits, frames: Tensor, labels: Tensor, count: int, shifted: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Pictures, whether each should be claimed, and whether it counts. `frames` and `labels` give the backgrounds.

    `shifted` moves pasted pyramids up and down. Without depth, a pyramid's row is the best sign of its distance.
    """
    portrait = torch.randint(len(portraits.claim), (count,), device=frames.device)
    frame = torch.randint(len(frames), (count,), device=frames.device)
    kind = torch.arange(count, device=frames.device) % 3
    plain, pasted = kind == 0, kind == 1  # the rest are bare backgrounds
    height = frames.shape[1]
    shift = (2 * torch.rand(count, device=frames.device) - 1) * SHIFT_SHARE * height * (pasted & shifted)
    at = portrait[:, None], (torch.arange(height, device=frames.device) + shift.long()[:, None]).clamp(0, height - 1)
    keep = plain[:, None, None, None] | (pasted[:, None, None, None] & portraits.pyramid[at])
    images = torch.where(keep, portraits.image[at], scramble(frames[frame]))
    return images, portraits.claim[portrait] * (plain | pasted), plain | (labels[frame, st.TARGET_IN_VIEW] == 0)


class PyramidDrills:
    def __init__(self, portraits: list[Portraits]) -> None:
        self._portraits = Portraits(*map(torch.cat, zip(*portraits, strict=True)))

    def loss(self, network: Drqn, frames: Tensor, labels: Tensor) -> Tensor:
        """`frames` and their `labels` are those of a minibatch."""
        count = max(len(frames) // FRAMES_PER_DRILL, 3)
        images, claim, counts = drill_images(self._portraits, frames, labels, count, network.settings.depth)
        with mixed_precision(frames.device):
            found = network.found(network.encoder(images))
        return functional.binary_cross_entropy_with_logits(found, claim, counts.float())
