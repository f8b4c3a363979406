"""The stages compiled for the CPU. Each kernel takes the environments from `first` up to `end`."""

from collections.abc import Callable

import numpy as np

from sim_train.kernels import PORTABLE_OPTIONS, SIM_SOURCES, compiled
from sim_train.sim import motion, people, posing, stages
from sim_train.sim.state import State
from sim_train.world import scene as sc

kernel: Callable = compiled(SIM_SOURCES, **PORTABLE_OPTIONS)

ADVANCE, RENDER, SENSE, CONCLUDE = 1, 2, 4, 8
WHOLE_STEP = ADVANCE | RENDER | SENSE | CONCLUDE


@kernel
def run(state: State, first: int, end: int, parts: int) -> None:
    """Runs the chosen parts of a step, one environment after another, so that each frame stays in the cache."""
    for env in range(first, end):
        if parts & ADVANCE:
            stages.advance(state, env, first, 0, 1)
        if parts & RENDER:
            stages.render(state, env, first, 0, 1)
        if parts & SENSE:
            stages.sense(state, env, first, 0, 1)
        if parts & CONCLUDE:
            stages.scan(state, env, first, 0, 1)
            stages.clear(state, env, first, 0, 1)
            stages.conclude(state, env, first, 0, 1)


@kernel
def face(state: State, aims: np.ndarray) -> None:
    for env in range(len(aims)):
        posing.face(state, env, aims[env])


@kernel
def walk(scene: sc.Scenes, robots: np.ndarray, movers: np.ndarray, seconds: float) -> None:
    people.walk(robots[0], scene, movers, seconds)


@kernel
def nearest_box(scene: sc.Scenes, movers: np.ndarray, path: np.ndarray, robot_height_m: float) -> tuple[float, int]:
    return motion.nearest_box(scene, movers, path, robot_height_m)
