"""What can be evaluated: a policy file, a float network or a baseline."""

import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from policy.actions import ACTIONS
from policy.errors import InputError
from policy.file import read_policy_bytes
from policy.runtime import Policy, policy_path
from sim_train.sim import judge
from sim_train.sim.batch import Batch

Command = tuple[float, float, bool]  # v, w, and whether it claims to have found the target


class Agent(NamedTuple):
    """`drive` plays one episode in a batch of one, which is stepped after each command. Threads call it at once.

    It is also given the episode's goal picture, if it `takes_goal`.
    """

    name: str
    kind: str  # int8, float or baseline
    drive: Callable[..., Iterator[Command]]
    size: tuple[int, int] | None = None  # the width and height of the pictures that it needs
    takes_goal: bool = False


def policy_agent(name_or_path: str | Path | None) -> Agent:
    """A policy file or a shipped policy, in the robot's own runtime."""
    path, own = policy_path(name_or_path), threading.local()
    data = read_policy_bytes(path)
    own.policy = checked = Policy(data, path)

    def drive(batch: Batch, goal: np.ndarray | None = None) -> Iterator[Command]:
        if not hasattr(own, "policy"):
            own.policy = Policy(data, path)
        policy, image, motion = own.policy, batch.image[0], batch.signals.motion[0]
        memory = policy.blank_memory()
        while True:
            decision, memory = policy.step(image, motion, memory, goal)
            yield decision.v_mps, decision.w_radps, decision.found

    return Agent(checked.name, "int8", drive, (checked.width, checked.height), checked.takes_goal)


def drive_at_random(batch: Batch) -> Iterator[Command]:
    """Any of the nine actions, and a claim exactly when it would be right."""
    generator, robot = np.random.default_rng(batch.scene(0).info[0]["seed"]), batch.state.robots[0]
    while True:
        _, v_mps, w_radps = ACTIONS[generator.integers(len(ACTIONS))]
        yield v_mps, w_radps, judge.is_found(robot, judge.FOUND_M, judge.FOUND_PX)


def agent_named(name: str, use_float: bool = False) -> Agent:
    """A baseline's name, a shipped policy's name, a policy file or a training checkpoint (`*.safetensors`)."""
    if name in ("random", "frontier") and use_float:
        raise InputError(f"`{name}` is a baseline and has no float weights; leave out --float")
    if name == "random":
        return Agent(name, "baseline", drive_at_random)
    if name == "frontier":
        from sim_train.evaluate.frontier import explore

        return Agent(name, "baseline", explore)
    if use_float or name.endswith(".safetensors"):
        from sim_train.evaluate.float_agent import float_agent

        return float_agent(policy_path(name))
    return policy_agent(name)
