"""Says where in the camera's picture the goal's object is. One encoder reads both pictures, by colour alone."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from policy.goal import GOAL_SIDE
from sim_train.networks.pixels import PIXEL_SCALE, working_dtype

CELL_PX = 8  # as in the second convolution of the DRQN, which the answer joins
SPECK, PATCH, KEY = 24, 48, 48  # features of 2x2 pixels and of 4x4, and the numbers that a goal is boiled down to
STRIDES = 2, 1, 1  # of the 3x3 convolutions
KEY_LENGTH = 3.0
CPU_CHUNK = 64  # pictures whose activations stay in the cache
SOFTENING = 0.5  # of a logit, so that "likely" still differs from "certain", and several cells have a say


class Matcher(nn.Module):
    """Every weight is a matrix, as Muon needs: a convolution's is (out, row, column, in), flattened."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.specks, self.patches = nn.Linear(2 * 2 * 3, SPECK), nn.Linear(2 * 2 * SPECK, PATCH)
        self.convolutions = nn.ModuleList(nn.Linear(9 * before, channels) for before in (PATCH, channels, channels))
        self.attention, self.standout = nn.Linear(channels, 1), nn.Linear(channels, 1)
        offsets = torch.arange(GOAL_SIDE // CELL_PX) - (GOAL_SIDE / CELL_PX - 1) / 2
        self.middle = nn.Parameter(-(offsets[:, None] ** 2 + offsets**2).flatten() / 3)  # where a photo's object is
        self.project = nn.Linear(channels, KEY)
        self.refine_hidden, self.refine = nn.Linear(channels, 2 * channels), nn.Linear(2 * channels, KEY)
        self._initialise(channels)

    @property
    def layers(self) -> list[nn.Linear]:
        """Those of the shared encoder."""
        return [self.specks, self.patches, *self.convolutions]  # type: ignore[list-item]

    @torch.no_grad()
    def _initialise(self, channels: int) -> None:
        for layer in self.layers:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            layer.bias.zero_()
        for layer in self.layers[3:]:  # near the identity, which trains as a skip would and needs no op
            layer.weight.mul_(0.4).view(channels, 9, channels)[:, 4].add_(torch.eye(channels))
        self.refine.weight.mul_(0.1)
        self.standout.bias.fill_(-5.0)

    def activations(self, pictures: Tensor) -> list[Tensor]:
        """Of each of `layers`, for uint8 (n, height, width, 3 or 4). The last is (n, channels, rows, columns)."""
        count, height, width, _ = pictures.shape
        specks = pictures[..., :3].reshape(count, height // 4, 2, 2, width // 4, 2, 6).permute(0, 1, 4, 2, 5, 3, 6)
        first = self.specks(specks.reshape(-1, 12).to(working_dtype(pictures)).mul_(PIXEL_SCALE).sub_(1)).relu_()
        second = self.patches(first.view(-1, 4 * SPECK)).relu_()
        outputs = [first, second.view(count, height // 4, width // 4, PATCH).permute(0, 3, 1, 2)]
        for layer, stride in zip(self.layers[2:], STRIDES, strict=True):
            weight = layer.weight.unflatten(1, (3, 3, -1)).permute(0, 3, 1, 2)
            outputs.append(functional.conv2d(outputs[-1], weight, layer.bias, stride, 1).relu_())
        return outputs

    def cells(self, pictures: Tensor) -> Tensor:
        """Features (n, rows, columns, channels)."""
        return self.activations(pictures)[-1].permute(0, 2, 3, 1)

    def key(self, goals: Tensor) -> Tensor:
        """What to look for, float32 (n, KEY), from goal pictures."""
        cells = self.cells(goals).flatten(1, 2)
        shares = (self.attention(cells).squeeze(-1).float() + self.middle).softmax(-1)
        pooled = (shares[..., None] * cells).sum(1)
        key = self.project(pooled) + self.refine(self.refine_hidden(pooled).relu())
        return KEY_LENGTH * functional.normalize(key.float(), dim=-1)

    def logits(self, images: Tensor, keys: Tensor) -> Tensor:
        """float32 (n, rows, columns, goals): whether a cell shows a goal's object. `keys` is (n or 1, goals, KEY)."""
        cells = self.cells(images)
        likeness = self.project(cells).flatten(1, 2) @ keys.transpose(1, 2).squeeze(0)
        return likeness.unflatten(1, cells.shape[1:3]).float() + self.standout(cells).float()

    def forward(self, images: Tensor, keys: Tensor) -> Tensor:
        """The match: logits, float32 (n, rows, columns), with one key (n, KEY) for each image."""
        if not images.is_cuda and len(images) > CPU_CHUNK:
            return torch.cat(list(map(self.forward, images.split(CPU_CHUNK), keys.split(CPU_CHUNK))))
        return self.logits(images, keys[:, None]).squeeze(-1)


def evidence(logits: Tensor, cells: int) -> Tensor:
    """The logit that a picture shows the goal's object clearly: a mean over the axis `cells`, led by the highest."""
    return ((SOFTENING * logits).softmax(cells) * logits).sum(cells)
