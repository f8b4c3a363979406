"""Drives robots through their missions, and hands over each episode whole as it ends."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from sim_train.networks.actors import SPEEDS
from sim_train.sim import state as st
from sim_train.sim.batch import Batch
from sim_train.studies.thesis.missions import Missions, has_room
from sim_train.studies.thesis.settings import SIM
from sim_train.world.presets import PRESETS

MAX_STEPS = PRESETS[SIM.preset].max_steps


class Played(NamedTuple):
    """`steps` has a row for each frame: its image and labels, the action then taken, and its reward and outcome.

    No action follows the last frame, so `live` is false there. The arrays are reused after the next step.
    """

    steps: dict[str, np.ndarray]
    hindsight: bool


def colour_of(batch: Batch) -> np.ndarray:
    """uint8 (envs, height, width, 3)."""
    return cv2.cvtColor(batch.image.reshape(1, -1, 4), cv2.COLOR_RGBA2RGB).reshape(*batch.image.shape[:3], 3)


class Collector:
    """`image` and `first` are what each robot sees now, and whether that opens an episode."""

    def __init__(self, envs: int, seeds: Iterator[int], missions: Missions, hindsight: bool) -> None:
        self.batch = Batch(SIM, envs, seeds, 1, practice=True, generator=missions)  # here, it only adds the labels
        self._missions, self._hindsight = missions, hindsight
        self._steps: dict[str, np.ndarray] = {
            "image": np.zeros((envs, MAX_STEPS + 1, SIM.height, SIM.width, 3), np.uint8),
            "labels": np.zeros((envs, MAX_STEPS + 1, st.LABELS), np.float32),
            "action": np.zeros((envs, MAX_STEPS + 1), np.int64),
            "reward": np.zeros((envs, MAX_STEPS + 1), np.float32),
            "outcome": np.zeros((envs, MAX_STEPS + 1), np.uint8),
        }
        self._envs, self._redoing = np.arange(envs), np.zeros(envs, bool)
        self._advance()

    def step(self, chosen: np.ndarray) -> list[Played]:
        """A robot in a hindsight replay repeats its last episode's action in place of the one chosen."""
        signals, now = self.batch.signals, (self._envs, self._time)
        actions = self._steps["action"][now] = np.where(self._redoing, self._steps["action"][now], chosen)
        signals.command[:, :2] = SPEEDS[actions]
        self._advance()
        self._steps["reward"][now], self._steps["outcome"][now] = signals.reward, signals.outcome
        return [self._finish(env) for env in signals.outcome.nonzero()[0].tolist()]

    def _advance(self) -> None:
        self.batch.step()
        self._time = self.batch.state.robots["steps"].copy()
        self.image, self.first = colour_of(self.batch), self._time == 0
        self._steps["image"][self._envs, self._time] = self.image
        self._steps["labels"][self._envs, self._time] = self.batch.signals.labels

    def _finish(self, env: int) -> Played:
        length, robot, scene = self._time[env], self.batch.state.robots[env], self.batch.scene(env)
        steps = {name: array[env, : length + 1] for name, array in self._steps.items()}
        played = Played(steps | {"live": np.arange(length + 1) < length}, bool(self._redoing[env]))
        timed_out, place = self.batch.signals.outcome[env] == st.TIMEOUT, (robot["x"], robot["y"])
        self._redoing[env] = self._hindsight and timed_out and has_room(scene, *place)
        if self._redoing[env]:
            self._missions.redo(env, scene, *place)
        return played
