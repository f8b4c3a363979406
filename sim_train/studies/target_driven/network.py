"""The siamese actor-critic: layers that all scenes share, then one scene's own layer, memory, policy and value."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sim_train.studies.target_driven.scene import ACTIONS
from sim_train.studies.target_driven.settings import NetworkSettings

State = tuple[Tensor, ...]  # each has the batch as its first axis, and is zero when an episode begins


class Lstms(nn.Module):
    """Any number of LSTM layers, none included, with dropout between them."""

    def __init__(self, layers: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.cells = nn.ModuleList(nn.LSTMCell(settings.width, settings.width) for _ in range(layers))
        self.shapes = [(settings.width,)] * 2 * layers
        self.dropout = settings.dropout

    def forward(self, signal: Tensor, state: State) -> tuple[Tensor, State]:
        after: State = ()
        for layer, cell in enumerate(self.cells):
            if layer:
                signal = functional.dropout(signal, self.dropout, self.training)
            signal, kept = cell(signal, state[2 * layer : 2 * layer + 2])
            after += signal, kept
        return signal, after


class MemoryNetwork(nn.Module):
    """MQN, RMQN or FRMQN (Oh et al. 2016): a context attends to the last steps, the present one left out.

    The context is a linear map of the present (MQN), or an LSTM (RMQN) that is also fed the last recall (FRMQN).
    """

    def __init__(self, kind: str, settings: NetworkSettings) -> None:
        super().__init__()
        width, self.recurrent, self.feedback = settings.width, kind != "mqn", kind == "frmqn"
        self.context = nn.LSTMCell(width * (1 + self.feedback), width) if self.recurrent else nn.Linear(width, width)
        self.key, self.value, self.direct = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.shapes = [(settings.window, width)] + [(width,)] * (2 * self.recurrent + self.feedback)

    def forward(self, signal: Tensor, state: State) -> tuple[Tensor, State]:
        past, carried = state[0], state[1:]
        if self.recurrent:
            carried = self.context(torch.cat((signal, carried[2]), 1) if self.feedback else signal, carried[:2])
        context = carried[0] if self.recurrent else self.context(signal)
        # Keys and values are linear in the past steps, so each map is applied once, and not to the whole window.
        attention = (past * (context @ self.key.weight)[:, None]).sum(2, keepdim=True).softmax(1)
        recall = self.value((attention * past).sum(1))
        linear, rectified = (self.direct(context) + recall).chunk(2, 1)
        past = torch.cat((past[:, 1:], signal[:, None]), 1)
        return torch.cat((linear, rectified.relu()), 1), (past, *carried, *((recall,) if self.feedback else ()))


class Network(nn.Module):
    """What one worker holds: the shared layers, and the layers of its scene."""

    def __init__(self, memory: str, features: np.ndarray, settings: NetworkSettings) -> None:
        super().__init__()
        self.features, self.history, width = features, settings.history, settings.width
        self.siamese = nn.Linear(settings.history * features.shape[1], width)
        self.fusion = nn.Linear(2 * width, width)
        self.scene_layer = nn.Linear(width, width)
        for layer in (self.siamese, self.fusion, self.scene_layer):
            nn.init.kaiming_uniform_(layer.weight)  # the published start, 1/sqrt(inputs), leaves the signal faint
        layers = int(memory[4:]) if memory.startswith("lstm") else 0
        self.memory = MemoryNetwork(memory, settings) if memory.endswith("mqn") else Lstms(layers, settings)
        self.policy_and_value = nn.Linear(width, ACTIONS + 1)
        # The first so many values of `parameters()` belong to all scenes.
        self.shared_size = sum(part.numel() for part in (*self.siamese.parameters(), *self.fusion.parameters()))

    def blank_state(self, batch: int) -> State:
        return tuple(torch.zeros(batch, *shape) for shape in self.memory.shapes)

    def embed(self, seen: np.ndarray) -> Tensor:
        """From state numbers, (batch, history)."""
        return self.siamese(torch.from_numpy(self.features[seen].reshape(len(seen), -1))).relu()

    def embed_targets(self, targets: np.ndarray) -> Tensor:
        return self.embed(np.repeat(targets[:, None], self.history, 1))

    def forward(self, view: Tensor, target: Tensor, state: State) -> tuple[Tensor, State]:
        """From two embeddings to (batch, 5): the logits of the four actions, and the value."""
        fused = self.fusion(torch.cat((view, target), 1)).relu()
        signal, state = self.memory(self.scene_layer(fused).relu(), state)
        return self.policy_and_value(signal), state


def sample_actions(outputs: Tensor, generator: np.random.Generator) -> np.ndarray:
    logits = outputs.detach().numpy()[:, :ACTIONS]
    return (logits + generator.gumbel(size=logits.shape)).argmax(1)
