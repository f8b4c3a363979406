"""Deep Q-learning from replay with soft target updates: the thesis's algorithm 1, with its formula 3.1."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from sim_train.learn import losses
from sim_train.learn.graphs import mixed_precision
from sim_train.learn.replay import Windows
from sim_train.learn.rollout import Steps, lambda_returns, steps_among
from sim_train.sim import state as st
from sim_train.studies.thesis.curiosity import Curiosity
from sim_train.studies.thesis.network import Q_SCALE, WINDOW, WindowedDrqn
from sim_train.studies.thesis.settings import AgentSettings

CPU = torch.device("cpu")
MAX_GRADIENT = 1.0
TARGET_WEIGHT = 2.0  # so that its 4 labels count for as much as the 16 of clearance
RECALLED = st.DIRECTIONS + losses.RECALLED - st.AROUND
CURIOSITY_STEPS = 16  # of each update's transitions, which the curiosity module learns from too


class Agent(nn.Module):
    def __init__(self, settings: AgentSettings) -> None:
        super().__init__()
        self.settings = settings
        self.network = WindowedDrqn(settings.channels, settings.memory, settings.hidden, settings.dueling)
        self.target = copy.deepcopy(self.network).requires_grad_(False)
        self.curiosity = Curiosity() if settings.curious else None
        self.recall = nn.Linear(settings.memory, RECALLED) if settings.auxiliary else None
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        learned = [parameter for parameter in self.parameters() if parameter.requires_grad]
        self.optimiser = torch.optim.Adam(learned, settings.learning_rate[0], betas=(0.9, 0.99), fused=True)

    def epsilon(self, frames: int) -> float:
        return float(np.interp(frames, (0, self.settings.epsilon_frames), (1, self.settings.epsilon)))

    def intrinsic_rewards(self, steps: dict[str, np.ndarray]) -> np.ndarray:
        """One for each frame of an episode, as its `reward` has."""
        rewards = np.zeros_like(steps["reward"])
        if self.curiosity:
            with mixed_precision(CPU):
                image, action = torch.from_numpy(steps["image"]), torch.from_numpy(steps["action"][:-1])
                rewards[:-1] = self.curiosity.rewards(image, action).numpy()
        return rewards

    def learn(self, windows: Windows) -> None:
        """One update. A run's first 15 frames only fill the memory, and its last only gives a value to look to."""
        with mixed_precision(CPU):
            q, h = self.network(windows.steps["image"], windows.first)
            ahead, _ = self.target(windows.steps["image"], windows.first)
        steps = transitions(windows)
        errors = losses.of_action(q[:-1], steps) - self.returns(steps, q.detach(), ahead)
        loss = losses.live_mean((errors / Q_SCALE) ** 2, steps)
        if self.recall:
            errors = self.recall(h[:-1].float()) - recalled(steps.labels)
            loss = loss + self.settings.auxiliary * losses.live_mean((errors**2).mean(-1), steps)
        if self.curiosity:
            some = min(CURIOSITY_STEPS, len(errors))
            with mixed_precision(CPU):
                terms = self.curiosity.losses(windows.steps["image"][-some - 1 :, 0], steps.action[-some:, 0])
            loss = loss + (terms * steps.live[-some:, 0]).mean()
        self.optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT, foreach=True)
        self.optimiser.step()
        with torch.no_grad():
            for slow, fast in zip(self.target.parameters(), self.network.parameters(), strict=True):
                slow.lerp_(fast, self.settings.tau)

    def returns(self, steps: Steps, q: Tensor, ahead: Tensor) -> Tensor:
        """What each action's Q-value should be, from the network's `q` and the target's, which have one more row."""
        settings = self.settings
        value = ahead.gather(-1, (q if settings.double else ahead).argmax(-1, keepdim=True))[..., 0]
        outcome = steps.outcome.masked_fill((steps.outcome == st.TIMEOUT) & settings.timeout_ends, st.COLLISION)
        return lambda_returns(
            steps._replace(value=value[:-1], outcome=outcome), value[-1], settings.gamma, settings.trace
        )


def recalled(labels: Tensor) -> Tensor:
    """Those of the simulator's labels that 16 frames can tell: the clearance all round, and a target in view."""
    target = labels[..., st.AROUND : losses.RECALLED] * labels[..., st.TARGET_IN_VIEW, None]
    return torch.cat((labels[..., : st.DIRECTIONS], TARGET_WEIGHT * target), -1)


def transitions(windows: Windows) -> Steps:
    """The steps that are learned from."""
    named = windows.steps | {"live": windows.steps["live"] & windows.mask}
    return steps_among(named, slice(WINDOW - 1, -1))
