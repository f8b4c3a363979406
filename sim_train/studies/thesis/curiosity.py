"""The Intrinsic Curiosity Module, with the layers of the thesis's section 3.2.3."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from policy.actions import ACTIONS
from sim_train.networks.pixels import PIXEL_SCALE, working_dtype

FEATURES = 256  # what four unpadded convolutions leave of 80x60: 32 x 4 x 2
CHUNK = 16  # pictures whose activations stay in the cache
FORWARD_WEIGHT = 0.2  # beta
USUAL_REWARD = 0.25  # for a predictable step: what the thesis tuned its eta to give
USUAL_RATE = 0.02  # each episode's part in the running median


class Elu(torch.autograd.Function):
    """PyTorch's own ELU calls expm1, which on a CPU takes longer than all four convolutions."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        slope = x.clamp(max=0).exp_()
        context.save_for_backward(slope)
        return (slope - 1).clamp_(min=x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return gradient * context.saved_tensors[0]


class Curiosity(nn.Module):
    """Its methods take consecutive frames `image` (time + 1, height, width, 3) and the `action` (time,) between."""

    usual_surprise: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("usual_surprise", torch.zeros(()))
        self.convolutions = nn.ModuleList(nn.Conv2d(planes, 32, 3, stride=2) for planes in (3, 32, 32, 32))
        self.inverse_model = two_layers(2 * FEATURES, len(ACTIONS))
        self.forward_model = two_layers(FEATURES + len(ACTIONS), FEATURES)

    def features(self, image: Tensor) -> Tensor:
        x = image.permute(0, 3, 1, 2).to(working_dtype(image)).mul_(PIXEL_SCALE).sub_(1)
        for convolution in self.convolutions:
            x = Elu.apply(convolution(x))
        return x.flatten(1).float()

    @torch.no_grad()
    def rewards(self, image: Tensor, action: Tensor) -> Tensor:
        """Eta times half the forward model's squared error (time,), for a whole episode.

        The features' scale drifts as they are learned, so eta follows the median error of recent episodes.
        """
        surprise = self._surprise(torch.cat([self.features(chunk) for chunk in image.split(CHUNK)]), action)
        self.usual_surprise.lerp_(surprise.median(), USUAL_RATE if self.usual_surprise else 1.0)
        return USUAL_REWARD * surprise / self.usual_surprise

    def losses(self, image: Tensor, action: Tensor) -> Tensor:
        """(time,). Both models shape the features; under the inverse one alone they grow too fast to be predicted."""
        features = self.features(image)
        guess = self.inverse_model(torch.cat((features[:-1], features[1:]), 1)).float()
        inverse = functional.cross_entropy(guess, action, reduction="none")
        return (1 - FORWARD_WEIGHT) * inverse + FORWARD_WEIGHT * self._surprise(features, action)

    def _surprise(self, features: Tensor, action: Tensor) -> Tensor:
        predicted = self.forward_model(torch.cat((features[:-1], functional.one_hot(action, len(ACTIONS))), 1))
        return (predicted - features[1:]).square().sum(1) / 2


def two_layers(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, outputs))
