"""What is kept of an episode. Times are seconds on the robot's monotonic clock; `policy.record` stores all of it."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from policy.guard import GuardSettings, Pose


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


class Beginning(NamedTuple):
    time_s: float
    policy_name: str
    policy_sha256: str
    guard: GuardSettings
    trial: str = ""  # the name of the experiment that it is part of; such an episode never feeds training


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


Entry = Beginning | Step | Event | Ending


class Episode(NamedTuple):
    started_unix_ns: int
    beginning: Beginning
    steps: list[Step]
    events: list[Event]
    ending: Ending
