"""Drives the network through the simulator and keeps what happened. Every update rule learns from this."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from policy.claim import claims
from policy.goal import GOAL_SHAPE
from sim_train.learn.graphs import captured, mixed_precision
from sim_train.learn.offices import training_offices
from sim_train.learn.settings import TrainSettings
from sim_train.networks.drqn import Drqn, Memory, Outputs
from sim_train.networks.matcher import KEY
from sim_train.sim import state as st
from sim_train.sim.batch import Batch
from sim_train.sim.photos import Photographer

if TYPE_CHECKING:
    from sim_train.sim.gpu import GpuBatch


class Steps(NamedTuple):
    """Each starts with (time, environment)."""

    image: Tensor  # int32 (height, width), the four planes of a pixel in one number, which copies faster
    match: Tensor  # as `Drqn.match` gives it
    motion: Tensor
    labels: Tensor
    first: Tensor  # of its episode
    live: Tensor  # false for an episode's last frame, from which no action is taken
    action: Tensor  # as the network's actor defines it
    log_chance: Tensor  # of the action, under the actor
    value: Tensor
    reward: Tensor  # for the action
    outcome: Tensor  # of the action


def steps_among(named: dict[str, Tensor], rows: slice) -> Steps:
    """Some rows of replayed windows, as the losses take them. What a replay does not hold is empty."""
    return Steps(*(named.get(name, torch.empty(0))[rows] for name in Steps._fields))


def planes(image: Tensor) -> Tensor:
    return image.view(torch.uint8).unflatten(-1, (-1, 4))


class Lookout:
    """`Drqn.match` for robots that search, which reads each goal picture only once."""

    def __init__(self, network: Drqn, envs: int, device: torch.device) -> None:
        self._matcher, self._keys = network.matcher, torch.zeros(envs, KEY, device=device)

    def match(self, images: Tensor, goals: Tensor, first: Tensor) -> Tensor:
        if self._matcher is None:
            return self._keys[:, :0]
        if first.any():
            self._keys[first] = self._matcher.key(goals[first])
        return self._matcher(images, self._keys)


class Rollout:
    on_device = True  # whether the simulator may run on a CUDA device when the network does

    def __init__(
        self, network: Drqn, settings: TrainSettings, envs: int, seeds: Iterator[int], device: torch.device
    ) -> None:
        self._network, self._settings, self._device = network, settings, device
        self.batch: Batch | GpuBatch
        self._photographer = Photographer(settings.sim) if network.settings.goal else None
        self._goals = torch.zeros(envs, *GOAL_SHAPE, dtype=torch.uint8, device=device)
        self._lookout = Lookout(network, envs, device)
        if self.on_device and device.type == "cuda" and settings.sim.renderer == "builtin" and not self._photographer:
            from sim_train.sim import gpu

            self.batch = gpu.GpuBatch(settings.sim, envs, seeds, True, training_offices(settings), device.index or 0)
        else:
            self.batch = Batch(settings.sim, envs, seeds, practice=True, generator=training_offices(settings))
        self._on_host = isinstance(self.batch, Batch)
        where = "cpu" if self._on_host else device
        signals = {name: array for name, array in self.batch.signals._asdict().items() if name != "depth_mm"}
        self._signals = {name: torch.as_tensor(array, device=where) for name, array in signals.items()}
        self._memory, self._first = network.blank_memory(envs), torch.ones(envs, dtype=torch.bool, device=device)
        self._act = self._step if self._on_host else captured(self._step, device)
        self._steps: Steps | None = None
        self.batch.step()
        self._photograph()

    @torch.no_grad()
    def collect(self, epsilon: float | None) -> tuple[Steps, Memory, Tensor]:
        """The steps, the memory before the first, and each step's lambda return.

        With an `epsilon` the robot acts epsilon-greedily, and without one it samples from the actor.
        """
        memory = self._memory[0].clone(), self._memory[1].clone()
        exploration = torch.tensor(-1.0 if epsilon is None else epsilon, device=self._device)
        for time in range(self._settings.steps):
            step = self._act(exploration)
            self._steps = self._steps or Steps(*(part.new_empty(self._settings.steps, *part.shape) for part in step))
            for kept, part in zip(self._steps, step, strict=True):
                kept[time] = part
        assert self._steps is not None
        last, _, _ = self._think(self._network, self._lookout, planes(self._image()), self._memory)
        returns = lambda_returns(self._steps, last.value[0], self._settings.gamma, self._settings.trace)
        if not isinstance(self.batch, Batch):
            self.batch.renew()
        return self._steps, memory, returns

    def close(self) -> None:
        self.batch.close()
        if self._photographer:
            self._photographer.close()

    def _photograph(self) -> None:
        """Gives a goal to each episode that has just begun."""
        if self._photographer:
            for env in self._first.nonzero().flatten().tolist():
                seed = int(self.batch.state.views.scenes.info["seed"][env])
                self._goals[env] = torch.from_numpy(self._photographer.goal(seed))

    def _think(self, network: Drqn, lookout: Lookout, image: Tensor, memory: Memory) -> tuple[Outputs, Memory, Tensor]:
        """One step of a network on the robots' present motion and goals. The match comes last."""
        with mixed_precision(self._device):
            match = lookout.match(image, self._goals, self._first)
            outputs, memory = network(image[None], self._read("motion")[None], self._first[None], memory, match[None])
        return outputs, memory, match

    def _read(self, name: str) -> Tensor:
        return self._signals[name].to(self._device, copy=True)

    def _image(self) -> Tensor:
        return self._read("image").unflatten(1, (self._network.height, -1))

    def _step(self, epsilon: Tensor) -> Steps:
        image, motion, first = self._image(), self._read("motion"), self._first.clone()
        labels, live = self._read("labels"), self._read("outcome") == st.RUNNING
        outputs, memory, match = self._think(self._network, self._lookout, planes(image), self._memory)
        action, log_chance, speeds = self._network.actor.explore(outputs.logits[0], epsilon)
        self._signals["command"].copy_(torch.cat((speeds, claims(self._network.claim_logit(outputs)).T), 1))
        if isinstance(self.batch, Batch):
            self.batch.step()
        else:
            self.batch.step(torch.cuda.current_stream().cuda_stream)
        for kept, new in zip((*self._memory, self._first), (*memory, ~live), strict=True):
            kept.copy_(new)
        self._photograph()
        reward, outcome = self._read("reward"), self._read("outcome")
        return Steps(image, match, motion, labels, first, live, action, log_chance, outputs.value[0], reward, outcome)


def lambda_returns(steps: Steps, last_value: Tensor, gamma: float, trace: float) -> Tensor:
    """The value is also the largest Q-value, so these serve PPO and Q(lambda) alike. A timeout is not an ending."""
    next_value = torch.cat((steps.value[1:], last_value[None]))
    running = steps.outcome == st.RUNNING
    carry = gamma * trace * running
    returns = steps.reward + (gamma * (running | (steps.outcome == st.TIMEOUT)) - carry) * next_value
    following = last_value
    for time in reversed(range(len(returns))):
        following = returns[time].addcmul_(carry[time], following)
    return returns
