"""The thesis's DRQN: three convolutions, an LSTM over the last 16 frames, and three fully connected layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from policy.actions import ACTIONS
from policy.observation import HEIGHT, WIDTH
from sim_train.networks.drqn import Encoder, Memory, lstm_cell
from sim_train.networks.settings import NetworkSettings

WINDOW = 16
Q_SCALE = 150.0  # the size of the rewards, which weights near 1 would take thousands of updates to grow to
ADVANTAGE_SCALE = 0.15
SHUT = -30.0  # gates that admit nothing, so that a blank memory stays blank


class WindowedDrqn(nn.Module):
    """Many-to-one: each decision reads its own last 16 frames, or all since the episode began, from a blank memory."""

    def __init__(self, channels: tuple[int, int, int], memory: int, hidden: int, dueling: bool = False) -> None:
        super().__init__()
        self.encoder = Encoder(NetworkSettings(depth=False, channels=channels), WIDTH, HEIGHT)
        self.gates_from_view = nn.Linear(self.encoder.size, 4 * memory)
        self.gates_from_memory = nn.Linear(memory, 4 * memory, bias=False)
        self.hidden = nn.Sequential(nn.Linear(memory, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())
        self.head = nn.Linear(hidden, len(ACTIONS))
        for layer in (*self.encoder.children(), self.hidden[0], self.hidden[2]):
            nn.init.kaiming_normal_(layer.get_parameter("weight"), nonlinearity="relu")
        self.head.weight.data.mul_(0.05)
        self.head.bias.data.zero_()
        self.value = nn.Linear(hidden, 1) if dueling else None
        if self.value:
            self.value.weight.data.mul_(0.05)

    def forward(self, image: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        """Q-values (time - 15, batch, 9), and the LSTM's output, for each frame of `image` that has 15 before it.

        The windows overlap, so each frame goes through the convolutions once for all of them.
        """
        time, batch = first.shape
        gates = functional.pad(self._gates(image.flatten(0, 1)), (0, 0, 0, 1), value=SHUT)
        rows = torch.arange(time * batch).view(time, batch).unfold(0, WINDOW, 1)
        episodes = first.cumsum(0).unfold(0, WINDOW, 1)
        rows = rows.where(episodes == episodes[..., -1:], len(gates) - 1).permute(2, 0, 1)
        oldest, *later = gates.index_select(0, rows.flatten()).view(WINDOW, -1, gates.shape[1]).unbind()
        h, c = lstm_cell(oldest, oldest.new_zeros(()), oldest.new_zeros(()))
        for step_gates in later:
            h, c = lstm_cell(step_gates, self.gates_from_memory(h), c)
        h = h.unflatten(0, (-1, batch))
        return self._q(h), h

    def blank_memory(self, batch: int) -> Memory:
        h = self._gates(torch.zeros(1, HEIGHT, WIDTH, 3, dtype=torch.uint8))
        h = h.new_zeros(WINDOW, batch, self.gates_from_memory.in_features)
        return h, h

    def step(self, image: Tensor, first: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """The same Q-values (batch, 9) a frame at a time. The memory holds 16 windows under way, youngest first."""
        h, c = (functional.pad(part[:-1] * ~first[:, None], (0, 0, 0, 0, 1, 0)) for part in memory)
        h, c = lstm_cell(self._gates(image), self.gates_from_memory(h), c)
        return self._q(h[-1]), (h, c)

    def _gates(self, image: Tensor) -> Tensor:
        return self.gates_from_view(self.encoder(image))

    def _q(self, h: Tensor) -> Tensor:
        summary = self.hidden(h).float()
        with torch.autocast("cpu", enabled=False):  # bf16 is too coarse for the gaps between actions
            q = self.head(summary)
            # The sum is still one linear layer. The actions just share what they learn, and their gaps are less noisy.
            return Q_SCALE * (self.value(summary) + ADVANTAGE_SCALE * q if self.value else q)
