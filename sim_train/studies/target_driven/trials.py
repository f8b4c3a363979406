"""Trials: a policy walks to each target of a scene from random starts. Every policy gets the same starts."""

from typing import Protocol

import msgspec
import numpy as np
import torch

from sim_train.studies.target_driven.network import Network, sample_actions
from sim_train.studies.target_driven.scene import ACTIONS, COLLISION
from sim_train.studies.target_driven.settings import StudySettings
from sim_train.studies.target_driven.task import Task, Walkers

ARRIVAL_REWARD, COLLISION_REWARD, STEP_REWARD = 10.0, -0.1, -0.01


class Score(msgspec.Struct):
    """Means over trials. A trial that runs out of steps counts with the steps that it took."""

    steps: float
    collisions: float
    reward: float
    success: float


class Policy(Protocol):
    def __call__(self, walkers: Walkers, walking: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """The actions of those still `walking`."""


def random_walk(walkers: Walkers, walking: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    return generator.integers(ACTIONS, size=len(walking))


def shortest_path(task: Task) -> Policy:
    def act(walkers: Walkers, walking: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        here, goal = walkers.seen[walking, -1:], walkers.goal[walking, None]
        there = task.graph[here[:, 0]]
        return ((there != COLLISION) & (task.distance[there, goal] == task.distance[here, goal] - 1)).argmax(1)

    return act


def sampled(network: Network, task: Task, trials: int) -> Policy:
    """Draws from the network's policy, as the published evaluation does. Good for one call of `run_trials`."""
    targets, state = network.eval().embed_targets(task.targets), network.blank_state(trials * len(task.targets))
    before = np.arange(trials * len(task.targets))

    def act(walkers: Walkers, walking: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        nonlocal state, before
        if len(walking) < len(before):
            state, before = tuple(part[np.searchsorted(before, walking)] for part in state), walking
        outputs, state = network(network.embed(walkers.seen[walking]), targets[walkers.goal[walking]], state)
        return sample_actions(outputs, generator)

    return act


@torch.no_grad()
def run_trials(policy: Policy, task: Task, settings: StudySettings) -> list[Score]:
    """A score for each target."""
    generator = np.random.default_rng(0)
    walkers = Walkers(task, settings.trials, settings.network.history, generator)
    walking, collisions = np.arange(len(walkers.goal)), np.zeros(len(walkers.goal))
    for _ in range(settings.trial_steps):
        arrived, collided = walkers.step(policy(walkers, walking, generator), walking)
        collisions[walking] += collided
        if not len(walking := walking[~arrived]):
            break
    steps, success = walkers.steps, walkers.seen[:, -1] == walkers.target
    reward = ARRIVAL_REWARD * success + COLLISION_REWARD * collisions + STEP_REWARD * (steps - collisions - success)
    means = np.stack((steps, collisions, reward, success), 1).reshape(len(task.targets), settings.trials, -1).mean(1)
    return [Score(*row) for row in means.tolist()]
