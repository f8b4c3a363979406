"""Scores a greedy network by the preset's own rules, many episodes at once, and notes how long it goes nowhere."""

import itertools
from collections.abc import Callable
from contextlib import closing

import msgspec
import numpy as np
import torch
from torch import Tensor

from sim_train.evaluate.report import Report, Result, summarise
from sim_train.learn.graphs import mixed_precision
from sim_train.networks.actors import SPEEDS
from sim_train.networks.drqn import Drqn
from sim_train.sim.batch import Batch
from sim_train.sim.state import OUTCOME_NAMES
from sim_train.studies.thesis.agent import CPU
from sim_train.studies.thesis.collect import MAX_STEPS, colour_of
from sim_train.studies.thesis.network import WindowedDrqn
from sim_train.studies.thesis.settings import SIM

ENVS = 32
# A step is idle if the robot is within IDLE_M of where it was IDLE_STEPS (3 s) ago. It spins if it has also turned.
IDLE_STEPS = 12
IDLE_M = 0.1
SPIN_RAD = 1.5


class Score(msgspec.Struct):
    report: Report
    still: float  # shares of all the steps
    spinning: float


def idle_steps(poses: np.ndarray) -> tuple[int, int]:
    """How many steps of an episode's `poses` (time, 3) were still, and how many spinning."""
    moves = poses[IDLE_STEPS:] - poses[:-IDLE_STEPS]
    idle, turned = np.hypot(moves[:, 0], moves[:, 1]) < IDLE_M, abs(moves[:, 2]) > SPIN_RAD
    return int((idle & ~turned).sum()), int((idle & turned).sum())


def preferences(network: WindowedDrqn | Drqn, batch: Batch) -> Callable[[Tensor], Tensor]:
    """A function from which frames open an episode to each action's merit, which keeps the network's memory."""
    memory = network.blank_memory(batch.envs)

    def prefer(first: Tensor) -> Tensor:
        nonlocal memory
        image = torch.from_numpy(colour_of(batch))
        if isinstance(network, WindowedDrqn):
            q, memory = network.step(image, first, memory)
            return q
        outputs, memory = network(image[None], torch.from_numpy(batch.signals.motion)[None], first[None], memory)
        return outputs.q[0]

    return prefer


@torch.no_grad()
def score(name: str, network: WindowedDrqn | Drqn, seed: int, episodes: int) -> Score:
    """Plays seeds `seed` to `seed + episodes - 1`."""
    results: list[Result] = []
    idle = np.zeros(2)
    with closing(Batch(SIM, min(ENVS, episodes), itertools.count(seed), 1)) as batch, mixed_precision(CPU):
        robots, offices, signals = batch.state.robots, batch.state.views.scenes.info, batch.signals
        prefer, poses = preferences(network, batch), np.zeros((batch.envs, MAX_STEPS + 1, 3))
        while len(results) < episodes:
            batch.step()
            poses[np.arange(batch.envs), robots["steps"]] = np.stack((robots["x"], robots["y"], robots["yaw"]), 1)
            for env in np.flatnonzero(signals.outcome * (offices["seed"] < seed + episodes)):
                office_seed, shortest_m, other_room = offices[["seed", "shortest_m", "other_room"]][env].item()
                outcome, (steps, driven_m) = (
                    OUTCOME_NAMES[signals.outcome[env]],
                    robots[["steps", "driven_m"]][env].item(),
                )
                results.append(Result(office_seed, outcome, steps, driven_m, shortest_m, bool(other_room)))
                idle += idle_steps(poses[env, : steps + 1])
            signals.command[:, :2] = SPEEDS[prefer(torch.from_numpy(robots["steps"] == 0)).argmax(1).numpy()]
    report = summarise(name, "float", SIM, sorted(results, key=lambda result: result.seed))
    return Score(report, *(idle / sum(result.steps for result in results)).tolist())
