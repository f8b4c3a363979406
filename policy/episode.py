"""What is kept of an episode. Times are seconds on the robot's monotonic clock; `policy.record` stores all of it."""

import math
from collections.abc import Iterable
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from policy.guard import GuardSettings, Pose
from policy.marks import Verdict


class Outcome(str, Enum):
    """How an episode ended as far as the robot can tell. It has no ground truth, so `found` is only its claim."""

    FOUND = "found"
    TIMEOUT = "timeout"
    BUMP = "bump"
    STALL = "stall"
    CLIFF = "cliff"
    LIFTED = "lifted"
    STOPPED = "stopped"
    FAULT = "fault"
    CUT = "cut"  # the recording has no ending


COLLISIONS = (Outcome.CLIFF, Outcome.BUMP, Outcome.STALL)  # the gravest first
RATES = ("success", "collision", "false_claim", "timeout")  # how an episode can end for a judge who knows the truth


class Beginning(NamedTuple):
    time_s: float
    policy_name: str
    policy_sha256: str
    guard: GuardSettings
    trial: str = ""  # NAME/NUMBER in an experiment; such an episode never feeds training
    goal: np.ndarray | None = None  # uint8 GOAL_SHAPE, as the policy got it; None in a search for the pyramid


class Step(NamedTuple):
    time_s: float
    captured_s: float
    image: np.ndarray  # uint8 (height, width, 4), exactly as the policy got it
    motion: np.ndarray  # float32 (4,), likewise
    depth_mm: np.ndarray  # uint16 (height, width), as the guard got it
    q: np.ndarray  # float32 (actions,)
    action: int  # -1 for a policy that gives speeds alone
    found_logit: float
    found: bool
    chosen: tuple[float, float]  # the policy's (v, w)
    carried_out: tuple[float, float]  # what the guard left of them
    pose: Pose


class Event(NamedTuple):
    time_s: float
    text: str


class Ending(NamedTuple):
    time_s: float
    outcome: Outcome


class FullSize(NamedTuple):
    """The camera's own pictures. They come before their step, and are no part of an `Episode`."""

    time_s: float
    captured_s: float
    rgb: np.ndarray
    depth_mm: np.ndarray


class Judged(NamedTuple):
    """The user's word on the claim that ended the last episode. It is kept beside the recording."""

    verdict: Verdict


Entry = Beginning | Step | Event | Ending | FullSize | Judged


class Episode(NamedTuple):
    started_unix_ns: int
    beginning: Beginning
    steps: list[Step]
    events: list[Event]
    ending: Ending


def driven_m(steps: Iterable[Step]) -> float:
    """By odometry."""
    return sum(math.dist(one.pose[:2], other.pose[:2]) for one, other in pairwise(steps))
