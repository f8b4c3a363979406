"""Whether a new policy is clearly worse than the one before, from what the robot can tell by itself. No I/O.

Each test is a likelihood ratio against the worst that a good policy may do. By Ville's inequality, such a policy ever
reaches ODDS with a chance of 1 in ODDS at most, however often it is looked at, if its episodes are independent.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from policy.actions import STEP_S
from policy.episode import COLLISIONS, Beginning, Ending, Outcome, Step, driven_m
from policy.goal import GOAL_SIDE
from policy.guard import Pose
from policy.runtime import Policy

EPISODES, DRIVEN_M = 50, 300.0  # a probation lasts for both
ODDS = 10_000
GOOD_SHARE, BAD_SHARE = 0.1, 0.9  # of episodes that are hasty, or idle: five in a row are enough
BUMP_MULTIPLES = (2, 4)  # of the allowed rate
ALWAYS_ALLOWED_PER_M = 0.02
BRIEF_STEPS = 40
SEARCHED_M = 1.0
DEPARTED_M, STAYED_M = 2.0, 0.5  # a target that it has left behind cannot be claimed within the second
IDLE_MPS = 0.03
VIVID = (230, 20, 200)


class Tally(msgspec.Struct, frozen=True):
    episodes: int = 0  # without those that were broken off too soon to show anything
    driven_m: float = 0.0
    bumps: int = 0  # with stalls and cliffs
    hasty: int = 0
    idle: int = 0
    broken: int = 0  # episodes in which its outputs were not finite

    @property
    def is_enough(self) -> bool:
        return self.episodes >= EPISODES and self.driven_m >= DRIVEN_M

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(sum, zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)))


def complaint(new: Tally, old: Tally) -> str:
    """Why the policy with the tally `new` has to go, if it has to."""
    if new.broken:
        return "its outputs were not finite"
    if _too_many(new.hasty, new.episodes):
        return f"it claimed without searching in {new.hasty} of {new.episodes} episodes"
    if _too_many(new.idle, new.episodes):
        return f"it hardly moved in {new.idle} of {new.episodes} episodes"
    # Half as many again as the old one's upper bound. With no record to go by, it comes to one in 5 m.
    allowed_per_m = max((1.5 * (old.bumps + 2 * math.sqrt(old.bumps)) + 7) / (old.driven_m + 35), ALWAYS_ALLOWED_PER_M)
    evidence = max(new.bumps * math.log(k) - (k - 1) * allowed_per_m * new.driven_m for k in BUMP_MULTIPLES)
    if evidence >= math.log(ODDS * len(BUMP_MULTIPLES)):
        return (
            f"it bumped {new.bumps} times in {new.driven_m:.0f} m, against {old.bumps} in {old.driven_m:.0f} m before"
        )
    return ""


def _too_many(count: int, episodes: int) -> bool:
    against, in_favour = math.log(BAD_SHARE / GOOD_SHARE), math.log((1 - GOOD_SHARE) / (1 - BAD_SHARE))
    return count * against - (episodes - count) * in_favour >= math.log(ODDS)


class Ended(NamedTuple):
    outcome: Outcome
    pose: Pose | None


@dataclass
class Watch:
    """Follows one episode, and keeps no more of it than its first few steps."""

    beginning: Beginning
    last: Ended | None  # the episode before it
    opening: list[Step] = field(default_factory=list)
    steps: int = 0
    driven_m: float = 0.0
    latest: Step | None = None
    broken: bool = False

    @property
    def pose(self) -> Pose | None:
        return self.latest.pose if self.latest else None

    def add(self, step: Step) -> None:
        self.steps += 1
        self.driven_m += driven_m((self.latest or step, step))
        self.latest = step
        if self.steps <= BRIEF_STEPS:
            self.opening.append(step)

    def is_quick(self, ending: Ending) -> bool:
        return ending.outcome == Outcome.FOUND and self.steps < BRIEF_STEPS and self.driven_m < SEARCHED_M

    def tally(self, outcome: Outcome, quick: Policy | None) -> Tally:
        """`quick` is the policy, if it is on probation and this episode `is_quick`."""
        brief, bumped = self.steps < BRIEF_STEPS, outcome in COLLISIONS
        # A good policy also claims at once, if its user has put the target before it. But that cannot be so when the
        # robot has driven here by itself, and it does not do so when the target's colours are taken away.
        hasty = quick is not None and (self._claims_where_it_drove_to() or self._claims_without_colour(quick))
        # A robot that is started again and again in one trap says nothing new of its policy.
        trapped = outcome == Outcome.FAULT and self.last is not None and self.last.outcome == Outcome.FAULT
        idle = not (brief or trapped) and self.driven_m < IDLE_MPS * STEP_S * self.steps
        telling = bumped or outcome == Outcome.FOUND or not (brief or trapped)
        return Tally(int(telling), self.driven_m, int(bumped), int(hasty), int(idle), int(self.broken))

    def _claims_where_it_drove_to(self) -> bool:
        left_from = self.last and self.last.pose
        departed = left_from and math.dist(left_from[:2], self.opening[0].pose[:2]) >= DEPARTED_M
        return bool(departed) and self.driven_m < STAYED_M

    def _claims_without_colour(self, policy: Policy) -> bool:
        memory, goal = policy.blank_memory(), self.beginning.goal
        if goal is not None:  # the object in the photo may itself be grey, so it is asked for a vivid one instead
            goal, middle = np.full_like(goal, 128), slice(GOAL_SIDE // 6, -GOAL_SIDE // 6)
            goal[middle, middle] = VIVID
        for step in self.opening:
            grey = step.image.copy()
            grey[..., :3] = cv2.cvtColor(step.image, cv2.COLOR_RGBA2GRAY)[..., None]
            decision, memory = policy.step(grey, step.motion, memory, goal)
            if decision.found:
                return True
        return False
