"""Untrained policies, and inputs for them, for tests of the policy file and of what runs it."""

import cv2
import numpy as np
import torch

from policy.actions import ACTIONS
from sim_train.networks.drqn import Drqn
from sim_train.networks.export import export_policy
from sim_train.networks.settings import NetworkSettings

TINY = NetworkSettings(channels=(4, 4, 4), embedding=16, memory=8, hidden=16, claim_hidden=4)


@torch.no_grad()
def random_network(settings=TINY, width=80, height=60, seed=0):
    """Its head is sharpened so that its actions differ, and no bias or gain is left at a value that hides a slip."""
    torch.manual_seed(seed)
    network = Drqn(settings, width, height)
    for weight in network.parameters():
        if weight.ndim == 1:
            weight.add_(0.1 * torch.randn_like(weight))
    network.head.weight.mul_(100)
    return network


def drifting_episode(steps, width=80, height=60, seed=0):
    """Images (steps, height, width, 4) that pan across blotches, and the motions (steps, 4) of random actions."""
    generator = np.random.default_rng(seed)
    blotches = generator.integers(0, 256, (5, steps + 6, 4), np.uint8)
    strip = cv2.resize(blotches, (width + 12 * steps, height))
    speeds = np.float32([action[1:] for action in ACTIONS])[generator.integers(len(ACTIONS), size=steps)]
    images = np.stack([strip[:, 12 * step : 12 * step + width] for step in range(steps)])
    return images, np.hstack((speeds, 0.8 * np.roll(speeds, 1, 0)))


def export(network, path, **origin):
    export_policy(network, path, drifting_episode(100, network.width, network.height, seed=99)[0], origin)
    return path
