"""Reads the newest recordings one at a time, and sets aside any that training could not trust."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from policy.actions import ACTIONS
from policy.episode import Episode
from policy.errors import InputError
from policy.marks import Marks
from policy.observation import MOTION_SIZE
from policy.record import read_episode

FASTEST = 10.0  # m/s or rad/s, far past any Kobuki
FARTHEST_M = 1e7
LEAST_STEPS = 20  # that an episode counts as, so that an archive of tiny ones is not read for ever


class Listed(NamedTuple):
    robot: str
    path: Path
    marks: Marks


class Recording(NamedTuple):
    robot: str
    episode: Episode
    marks: Marks


def check(episode: Episode) -> None:
    steps = episode.steps
    shapes = {(step.image.shape, (*step.depth_mm.shape, 4), step.motion.shape) for step in steps}
    image, depth, motion = shapes.pop()
    if shapes or image != depth or motion != (MOTION_SIZE,) or not 24 <= image[0] <= image[1]:
        raise InputError("its pictures and inputs are not of the sizes that a policy takes")
    speeds = np.array([(*step.motion, *step.chosen, *step.carried_out) for step in steps])
    if not (abs(speeds) < FASTEST).all() or not (abs(np.array([step.pose for step in steps])) < FARTHEST_M).all():
        raise InputError("it holds speeds or poses that no TurtleBot has")
    if not all(-1 <= step.action < len(ACTIONS) for step in steps):
        raise InputError("it holds an action that is none of the nine")


def newest(listing: Iterable[Listed], steps: int, set_aside: Callable[[Listed, str], None]) -> Iterator[Recording]:
    """`listing` has the newest first. It is followed until `steps` have been read, and never to a trial."""
    for listed in listing:
        if steps <= 0:
            return
        if listed.marks.withheld:
            continue
        try:
            episode = read_episode(listed.path)
            if episode.steps:
                check(episode)
        except FileNotFoundError:  # deleted since it was listed
            continue
        except InputError as error:
            set_aside(listed, str(error).removeprefix(f"{listed.path}: "))
            continue
        if episode.steps and not episode.beginning.trial:
            yield Recording(listed.robot, episode, listed.marks)
            steps -= max(len(episode.steps), LEAST_STEPS)
