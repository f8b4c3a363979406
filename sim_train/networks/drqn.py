"""The DRQN: three convolutions, an LSTM and three fully connected layers, with an output for "found"."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from policy.actions import ACTIONS, FORWARD_MPS, TURN_RADPS
from policy.observation import HEIGHT, MOTION_SIZE, WIDTH
from sim_train.networks.actors import Continuous, Discrete
from sim_train.networks.matcher import SOFTENING, Matcher, evidence
from sim_train.networks.pixels import PIXEL_SCALE, working_dtype
from sim_train.networks.settings import NetworkSettings

MATCH_SCALE = 8.0  # so that the weights of a match, which start at zero, catch up with trained ones
TOP_BITS = 0x80808080 - 2**32
CPU_CHUNK = 128  # pictures whose activations stay in the cache
ADVANTAGE_SCALE = 0.05  # one output serves as the actor's logits and, scaled by this, as the advantages of Q

Memory = tuple[Tensor, Tensor]  # the LSTM's h and c, each float32 (batch, memory)


class Outputs(NamedTuple):
    """Each is float32 and starts with (time, batch)."""

    logits: Tensor
    value: Tensor
    found: Tensor  # the claim's logit
    summary: Tensor  # the last hidden layer, for heads that only training uses
    view: Tensor  # what the present picture gives the LSTM

    @property
    def q(self) -> Tensor:
        """Dueling Q-values. The best action's is the value itself."""
        return self.value.unsqueeze(-1) + ADVANTAGE_SCALE * (self.logits - self.logits.amax(-1, keepdim=True))


class Encoder(nn.Module):
    """uint8 (batch, height, width, 3 or 4) to features (batch, size), flattened in height, width, channel order."""

    def __init__(self, settings: NetworkSettings, width: int, height: int) -> None:
        super().__init__()
        first, second, third = settings.channels
        self.planes, self.patch = 4 if settings.depth else 3, settings.patch
        # A convolution whose stride is its kernel, written as the matrix product that it is, which trains faster.
        # Its weight is (out, row, column, plane), flattened.
        self.patches = nn.Linear(self.patch**2 * self.planes, first)
        self.second = nn.Conv2d(first, second, 3, stride=2, padding=1)
        self.third = nn.Conv2d(second, third, 3, stride=2, padding=1)
        # What a full match in a cell adds to the second convolution's output there.
        self.marks = nn.Parameter(torch.zeros(second)) if settings.goal else None
        self.size = third * -(-(height // self.patch) // 4) * -(-(width // self.patch) // 4)

    def forward(self, image: Tensor, match: Tensor | None = None) -> Tensor:
        """`match` is the matcher's, and is read only by a network with a goal."""
        if not image.is_cuda and len(image) > CPU_CHUNK:
            chunks = (part.split(CPU_CHUNK) for part in (image, match) if part is not None)
            return torch.cat(list(map(self.forward, *chunks)))
        batch, height, width, _ = image.shape
        rows = image[..., : self.planes].reshape(batch, height // self.patch, self.patch, width // self.patch, -1)
        if torch.jit.is_tracing():  # ONNX cannot view bytes as words
            tiles = rows.transpose(2, 3).flatten(3).float() - 128
        else:  # gathered and centred four bytes at a time: flipping a byte's top bit subtracts 128
            tiles = (rows.view(torch.int32).transpose(2, 3).flatten(3) ^ TOP_BITS).view(torch.int8)
        x = tiles.flatten(0, 2).to(working_dtype(image))
        x = functional.linear(x, self.patches.weight * PIXEL_SCALE, self.patches.bias).relu_()
        x = self.second(x.unflatten(0, tiles.shape[:3]).permute(0, 3, 1, 2))
        if self.marks is not None:
            assert match is not None
            x = x + ((SOFTENING * match[..., None]).sigmoid() @ (MATCH_SCALE * self.marks[None])).permute(0, 3, 1, 2)
        return self.third(x.relu_()).relu_().permute(0, 2, 3, 1).flatten(1)


class Drqn(nn.Module):
    motion_scale: Tensor

    def __init__(self, settings: NetworkSettings, width: int = WIDTH, height: int = HEIGHT) -> None:
        super().__init__()
        self.settings, self.width, self.height = settings, width, height
        self.encoder = Encoder(settings, width, height)
        self.embed = nn.Linear(self.encoder.size, settings.embedding)
        self.norm = nn.LayerNorm(settings.embedding)
        # The LSTM's gates, in the order input, forget, cell, output.
        self.gates_from_view = nn.Linear(settings.embedding, 4 * settings.memory)
        self.gates_from_motion = nn.Linear(MOTION_SIZE, 4 * settings.memory, bias=False)
        self.gates_from_memory = nn.Linear(settings.memory, 4 * settings.memory, bias=False)
        self.hidden = nn.Linear(settings.embedding + settings.memory, settings.hidden)
        self.head = nn.Linear(settings.hidden, len(ACTIONS) + 1)  # the logits, then the value
        self.actor = Continuous() if settings.head == "continuous" else Discrete()
        # The claim looks at the present picture alone, so that a stale memory can never make it.
        self.claim_hidden = nn.Linear(self.encoder.size, settings.claim_hidden)
        self.claim = nn.Linear(settings.claim_hidden, 1)
        self.matcher = Matcher(settings.matcher) if settings.goal else None
        self.register_buffer("motion_scale", 1 / torch.tensor([FORWARD_MPS, TURN_RADPS] * 2), persistent=False)
        self._initialise()

    @torch.no_grad()
    def _initialise(self) -> None:
        encoder = self.encoder
        for layer in (encoder.patches, encoder.second, encoder.third, self.embed, self.hidden, self.claim_hidden):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        self.head.weight.mul_(0.05)
        self.head.bias.zero_()
        self.claim.bias.fill_(-3.0)
        self.gates_from_view.bias.chunk(4)[1].fill_(1.5)  # start by remembering

    def blank_memory(self, batch: int) -> Memory:
        h = self.motion_scale.new_zeros(batch, self.settings.memory)
        return h, torch.zeros_like(h)

    def found(self, features: Tensor, match: Tensor | None = None) -> Tensor:
        """The claim's logit (...,) from the encoder's features (..., size). It is never surer than the match is."""
        logit = self.claim(self.claim_hidden(features).relu_()).squeeze(-1).float()
        return logit if self.matcher is None or match is None else logit.minimum(evidence(match.flatten(-2), -1))

    def claim_logit(self, outputs: Outputs) -> Tensor:
        """What the robot goes by, and a policy file gives as `found`."""
        return outputs.found + self.settings.boldness if self.matcher else outputs.found

    @torch.no_grad()
    def match(self, images: Tensor, goals: Tensor | None) -> Tensor:
        """Where pictures (n, ...) show the objects of their goals (n or 1, ...). Empty if the network takes no goal."""
        if self.matcher is None:
            return torch.empty(len(images), 0, device=images.device)
        assert goals is not None
        return self.matcher(images, self.matcher.key(goals).expand(len(images), -1))

    def forward(
        self, image: Tensor, motion: Tensor, first: Tensor, memory: Memory, match: Tensor | None = None
    ) -> tuple[Outputs, Memory]:
        """Runs a sequence: `image` (time, batch, height, width, planes), `motion` (time, batch, 4).

        The memory is cleared before each step where `first` (time, batch) is true. A network with a goal also needs
        each picture's `match`. That is given, since the matcher learns apart and a rollout has it already.
        """
        features = self.encoder(image.flatten(0, 1), None if match is None else match.flatten(0, 1))
        features = features.unflatten(0, first.shape)
        view = self.norm(self.embed(features).float()).relu()
        gates = self.gates_from_view(view) + self.gates_from_motion(motion * self.motion_scale)
        h, c = memory
        recalled = []
        # The cell needs float32. CUDA would lower it unasked, and there a float32 product costs less than two casts.
        with torch.autocast("cuda", enabled=False):
            for step_gates, keep in zip(gates.float(), (~first).unsqueeze(-1).float(), strict=True):
                h, c = lstm_cell(step_gates, self.gates_from_memory(h * keep).float(), c * keep)
                recalled.append(h)
        summary = self.hidden(torch.cat((view, torch.stack(recalled)), -1)).relu_().float()
        with torch.autocast(image.device.type, enabled=False):  # bf16 is too coarse for the gaps between actions
            head = self.head(summary)
        return Outputs(head[..., :-1], head[..., -1], self.found(features, match), summary, view), (h, c)


def lstm_cell(input_gates: Tensor, memory_gates: Tensor, c: Tensor) -> Memory:
    if c.is_cuda:  # one kernel in place of eight
        return torch.ops.aten._thnn_fused_lstm_cell(input_gates, memory_gates, c)[:2]
    admit, keep, cell, emit = (input_gates + memory_gates).chunk(4, -1)
    c = keep.sigmoid() * c + admit.sigmoid() * cell.tanh()
    return emit.sigmoid() * c.tanh(), c
