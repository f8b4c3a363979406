"""Notices what a policy would push against for ever: a camera that shows nothing, and a pen with no way out."""

import math
from dataclasses import dataclass

import numpy as np

from policy.guard import Guard, Pose

BLANK_SHARE = 0.02  # of the depth picture that is valid
EXPLAINED_SHARE = 0.3  # of the view's width that remembered obstacles fill
OPEN_SHARE = 0.3  # of the view's width in which a sound camera would see floor
HOLD_S = 1.0
BLINDED_S = 10.0

PEN_M = 0.4
PEN_STEPS = 160
BARRED_M = 0.05


def is_blank(depth_mm: np.ndarray) -> bool:
    return bool(np.count_nonzero(depth_mm) < BLANK_SHARE * depth_mm.size)


@dataclass
class Sight:
    """A wall half a metre from the bumper blanks the picture too, so a blank is judged by the guard's memory."""

    blinded_s: float | None = None  # since when
    may_turn: bool = False

    def update(self, blank: bool, guard: Guard, pose: Pose, now_s: float) -> None:
        filled, free = guard.blind_range(pose) if blank else (1.0, 0.0)
        if filled >= EXPLAINED_SHARE and free < OPEN_SHARE:
            self.blinded_s = None
        elif self.blinded_s is None:
            # Where the guard knows little, the robot may be facing a wall that it never saw, and has to turn from it.
            self.blinded_s, self.may_turn = now_s, free < 2 * OPEN_SHARE

    def blinded_for_s(self, now_s: float) -> float:
        return -math.inf if self.blinded_s is None else now_s - self.blinded_s

    def holds(self, now_s: float) -> bool:
        """Whether the robot has to stand quite still."""
        return self.blinded_s is not None and not (self.may_turn and self.blinded_for_s(now_s) > HOLD_S)


@dataclass
class Pen:
    centre: tuple[float, float] = (math.inf, math.inf)
    steps: int = 0
    barred: int = 0

    def has_no_way_out(self, guard: Guard, pose: Pose) -> bool:
        """Call it once a step. True once the robot has long stayed in one place, mostly with no room ahead."""
        if math.dist(pose[:2], self.centre) > PEN_M:
            self.centre, self.steps, self.barred = pose[:2], 0, 0
        self.steps += 1
        self.barred += guard.room_ahead_m(pose) < BARRED_M
        return self.steps >= PEN_STEPS and self.barred > self.steps / 2
