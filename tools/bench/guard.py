"""What the guard prevents, and what it lets through, under drivers that know nothing of obstacles."""

import itertools
import math
import random
from collections.abc import Callable
from contextlib import closing

import numpy as np

from policy.actions import ACTIONS
from sim_train.environment import COMMANDS
from sim_train.sim import state as st
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings
from sim_train.world import palette
from sim_train.world import scene as sc
from sim_train.world.generate import Generator, Offices
from sim_train.world.presets import FIRST_UNSEEN_SEED, WorldSettings

Driver = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # from the robots to their actions

SPEEDS = COMMANDS[:, :2]
FORWARD, LEFT, RIGHT, FORWARD_LEFT, FORWARD_RIGHT = 1, 3, 4, 5, 6
DOORWAY_M = 0.75
MIDDLE_M = 3.0  # of the trial room, where the doorway or the step is
TRIAL_STEPS = 120


def drive_on(robots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Forward for ever. It veers once the guard has stopped it, so that it goes on meeting things."""
    return np.where(robots["blocked"] > 0.99, FORWARD_LEFT, FORWARD)


def drive_at_random(robots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(len(ACTIONS), size=len(robots))


def drive_through_the_middle(robots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Follows the room's centre line, as a person with the nine actions would."""
    heading = robots["yaw"] + 0.3 * robots["w_radps"]
    error = (np.arctan2(MIDDLE_M - robots["y"], 0.5) - heading + math.pi) % math.tau - math.pi
    turn = np.where(
        abs(error) > 0.6, np.where(error > 0, LEFT, RIGHT), np.where(error > 0, FORWARD_LEFT, FORWARD_RIGHT)
    )
    return np.where((abs(error) < 0.17) & (robots["blocked"] < 0.99), FORWARD, turn)


class TrialRoom(Offices):
    """An office's surfaces, emptied but for one doorway or one step down. The robot starts 1 to 2 m before it."""

    def __init__(self, step: bool) -> None:
        super().__init__("office", WorldSettings())
        self._step = step

    def fill(self, scenes: sc.Scenes, slot: int, seed: int) -> None:
        super().fill(scenes, slot, seed)
        scene, rng = sc.scene_at(scenes, slot), random.Random(seed)
        info = scene.info[0]
        info["boxes"], heights, wall = 0, (0.0, info["ceiling_m"]), (palette.WALLS, sc.WALL)
        for quarter in range(4):
            side = sc.offset((MIDDLE_M, MIDDLE_M, quarter * math.pi / 2), 0.0, MIDDLE_M)
            sc.add_box(scene, side, (MIDDLE_M, 0.05), heights, *wall)
        if self._step:
            drop = (-rng.uniform(0.13, 0.4), 0.0)
            sc.add_box(scene, (MIDDLE_M + 1, MIDDLE_M, 0.0), (1.0, MIDDLE_M), drop, palette.FLOOR, sc.PIT)
        for sign in () if self._step else (-1, 1):
            place = MIDDLE_M, MIDDLE_M + sign * (DOORWAY_M / 2 + 1.5), math.pi / 2
            sc.add_box(scene, place, (1.5, 0.05), heights, *wall)
        sc.bound_groups(scene)
        info["start_x"], info["start_y"] = MIDDLE_M - rng.uniform(1, 2), MIDDLE_M + rng.uniform(-0.6, 0.6)
        info["start_yaw"], info["max_steps"] = rng.uniform(-0.5, 0.5), TRIAL_STEPS


def trial(driver: Driver, episodes: int, guard: bool, room: Generator | None = None) -> dict[str, float]:
    """One episode for each robot: how many collided, how many got past a trial room's middle, and metres driven."""
    rng, seeds = np.random.default_rng(0), itertools.count(FIRST_UNSEEN_SEED)
    with closing(Batch(SimSettings(guard=guard), episodes, seeds, generator=room)) as batch:
        robots, outcome = batch.state.robots, batch.signals.outcome
        running, collided, passed = np.ones(episodes, bool), np.zeros(episodes, bool), np.zeros(episodes, bool)
        driven_m = np.zeros(episodes)
        batch.step()
        while running.any():
            batch.signals.command[:, :2] = SPEEDS[driver(robots, rng)]
            batch.step()
            collided |= running & (outcome == st.COLLISION)
            passed |= running & (robots["x"] > MIDDLE_M + 0.5) & (room is not None)
            driven_m[running] = robots["driven_m"][running]
            running &= (outcome == st.RUNNING) & ~passed
    return {"collided": int(collided.sum()), "passed": int(passed.sum()), "driven_m": float(driven_m.mean())}


def bench_guard(episodes: int) -> dict[str, dict[str, float]]:
    """Every collision counts, whether or not depth had seen the thing."""
    report = {}
    for name, driver, room in (
        ("drive_on", drive_on, None),
        ("random", drive_at_random, None),
        ("drive_on_at_a_step", drive_on, TrialRoom(step=True)),
        ("random_at_a_step", drive_at_random, TrialRoom(step=True)),
    ):
        bare, guarded = trial(driver, episodes, False, room), trial(driver, episodes, True, room)
        report[name] = {
            "collisions_unguarded": bare["collided"],
            "collisions_guarded": guarded["collided"],
            "guarded_driven_m": guarded["driven_m"],
        }
    report["doorway"] = {"passed": trial(drive_through_the_middle, episodes, True, TrialRoom(step=False))["passed"]}
    return report
