"""Drills for the claim of a network with a goal: each close-up with its own photo, and with the likeliest wrong one."""

import itertools

import torch
from torch import Tensor
from torch.nn import functional

from sim_train.learn.drills import DISTANCE_M
from sim_train.learn.gallery import Gallery
from sim_train.learn.graphs import mixed_precision
from sim_train.learn.matching import VIEWS
from sim_train.networks.drqn import Drqn
from sim_train.networks.matcher import evidence


class ObjectDrills:
    def __init__(self, galleries: list[Gallery]) -> None:
        self._galleries = itertools.cycle(galleries)

    def loss(self, network: Drqn, frames: Tensor, labels: Tensor) -> Tensor:
        """The minibatch is not used: new close-ups cost little, and old ones would be learnt by heart."""
        assert network.matcher
        seen = next(self._galleries).draw(VIEWS, DISTANCE_M)
        images, faced, claim = (part.flatten(0, 1) for part in (seen.image, seen.faced, seen.claim))
        with torch.no_grad(), mixed_precision(frames.device):
            keys = network.matcher.key(seen.goal.flatten(0, 1)).unflatten(0, seen.goal.shape[:2])
            matches = network.matcher.logits(images, keys.repeat_interleave(VIEWS, 0))
        rival = evidence(matches.flatten(1, 2), 1).scatter(1, faced[:, None], -torch.inf).argmax(1)
        view, role = torch.arange(len(images), device=frames.device).repeat(2), torch.cat((faced, rival))
        with mixed_precision(frames.device):
            found = network.found(network.encoder(images[view], matches[view, ..., role]), matches[view, ..., role])
        return functional.binary_cross_entropy_with_logits(found, claim[view, role].float())
