"""The two heads: how the network's nine logits become speeds, when it explores and when it does its best.

Logits are float32 (..., 9). Nothing here branches on a tensor's value, so all of it can run in a CUDA graph.
"""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from policy.actions import ACTIONS

if TYPE_CHECKING:
    from sim_train.networks.drqn import Outputs

SPEEDS = np.array([action[1:] for action in ACTIONS], np.float32)
FIRST_SPREAD = 0.3  # of each top speed


class Actor(nn.Module):
    table: Tensor  # (9, 2): each action's v and w
    output: str  # the name of `answer` in a policy file

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("table", torch.tensor(SPEEDS), persistent=False)


class Discrete(Actor):
    """One of the nine actions. An action is its index."""

    output = "q"

    def answer(self, outputs: "Outputs") -> Tensor:
        return outputs.q

    def best_speeds(self, logits: Tensor) -> Tensor:
        return self.table[logits.argmax(-1)]

    def explore(self, logits: Tensor, epsilon: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """An action, its log chance and its speeds. It is epsilon-greedy, or sampled if `epsilon` is negative."""
        log_chances = logits.log_softmax(-1)
        gumbel = -torch.empty_like(log_chances).exponential_().log()
        greedy = torch.where(torch.rand_like(log_chances[:, :1]) < epsilon, gumbel, log_chances)
        action = torch.where(epsilon < 0, log_chances + gumbel, greedy).argmax(-1)
        return action, of_action(log_chances, action), self.table[action]

    def log_chance_and_entropy(self, logits: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        log_chances = logits.log_softmax(-1)
        return of_action(log_chances, action), -(log_chances.exp() * log_chances).sum(-1)


class Continuous(Actor):
    """Any v and w. An action is a pair of them, drawn from a Gaussian with a learned spread.

    Its mean is the nine actions' speeds, weighted by the softmax of the logits. That reaches every pair within their
    limits and none beyond, and a discrete network's weights drive well from the first step.
    """

    output = "speeds"

    def __init__(self) -> None:
        super().__init__()
        self.spread = nn.Parameter(torch.full((2,), FIRST_SPREAD).logit())

    def answer(self, outputs: "Outputs") -> Tensor:
        return self.best_speeds(outputs.logits)

    def best_speeds(self, logits: Tensor) -> Tensor:
        return (logits.softmax(-1)[..., None] * self.table).sum(-2)

    def explore(self, logits: Tensor, epsilon: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """An action, its log chance, and the action cut to the limits. Only the Q phase has a use for `epsilon`."""
        mean = self.best_speeds(logits)
        action = mean + self._deviation() * torch.randn_like(mean)
        log_chance, _ = self.log_chance_and_entropy(logits, action)
        return action, log_chance, action.clamp(self.table.amin(0), self.table.amax(0))

    def log_chance_and_entropy(self, logits: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        # Checking the arguments would make the host wait for the GPU.
        gaussian = torch.distributions.Normal(self.best_speeds(logits), self._deviation(), validate_args=False)
        return gaussian.log_prob(action).sum(-1), gaussian.entropy().sum(-1)

    def _deviation(self) -> Tensor:
        """Bounded, or the entropy bonus would widen it for ever once most draws were being cut to the limits."""
        return self.spread.sigmoid() * self.table.amax(0)


AnyActor = Discrete | Continuous


def of_action(values: Tensor, action: Tensor) -> Tensor:
    return values.gather(-1, action[..., None])[..., 0]
