"""Gets the robot away from a spot between collected episodes, so that the next search has something to find."""

import math
import random
from collections import deque
from dataclasses import dataclass

from policy.actions import FORWARD_MPS, STEP_S, TURN_RADPS
from policy.guard import Guard, Pose
from robot.dead_ends import BARRED_M

AWAY_M = 2.2  # 2 m, and a margin for odometry
TARGET_AHEAD_M = 0.8  # where the target is taken to be
PATIENCE_S = 150.0
OPEN_M = 0.15
CRUMB_M = 0.1
CRUMBS = 300
AIM_M = 0.35
AIMED_RAD = 0.4
STEERING_PER_S = 1.8
LOST_STEPS = 40  # with no crumb gained

Point = tuple[float, float]


def drop_crumb(crumbs: deque[Point], pose: Pose) -> None:
    if not crumbs or math.dist(crumbs[-1], pose[:2]) > CRUMB_M:
        crumbs.append(pose[:2])


@dataclass
class Departure:
    """Turns round and goes back the way it came. Where that way ends or is barred, it bounces from wall to wall."""

    origin: Pose
    began_s: float
    chance: random.Random
    crumbs: list[Point]  # oldest first
    idle_steps: int = 0
    turn_radps: float = 0.0
    turn_left_rad: float = 0.0

    def is_done(self, pose: Pose) -> bool:
        x, y, yaw = self.origin
        target = x + TARGET_AHEAD_M * math.cos(yaw), y + TARGET_AHEAD_M * math.sin(yaw)
        return min(math.dist(pose[:2], (x, y)), math.dist(pose[:2], target)) >= AWAY_M

    def speeds(self, guard: Guard, pose: Pose) -> tuple[float, float]:
        if len(self.crumbs) < 2 or self.idle_steps > LOST_STEPS:
            return self._bounce(guard, pose)
        self.idle_steps += 1
        # Aiming at the oldest crumb within reach cuts out the loops of the search.
        reached = next((at for at, crumb in enumerate(self.crumbs[:-1]) if math.dist(crumb, pose[:2]) < AIM_M), None)
        if reached is not None:
            self.crumbs, self.idle_steps = self.crumbs[: reached + 1], 0
        x, y = self.crumbs[-1]
        bearing_rad = math.remainder(math.atan2(y - pose[1], x - pose[0]) - pose[2], math.tau)
        if abs(bearing_rad) < AIMED_RAD and guard.room_ahead_m(pose) < BARRED_M:
            return 0.0, math.copysign(TURN_RADPS, self.chance.random() - 0.5)  # to see the floor beside its way
        going = abs(bearing_rad) < AIMED_RAD or (abs(bearing_rad) < 1.2 and self.idle_steps > LOST_STEPS / 4)
        return FORWARD_MPS * going, max(-TURN_RADPS, min(TURN_RADPS, STEERING_PER_S * bearing_rad))

    def _bounce(self, guard: Guard, pose: Pose) -> tuple[float, float]:
        if self.turn_left_rad <= 0 and guard.room_ahead_m(pose) > OPEN_M:
            self.turn_radps = 0.0
            return FORWARD_MPS, 0.0
        if not self.turn_radps:
            # Mostly it turns outward and no more than it must. Now and then it does not, or a corner would hold it.
            outward_rad = math.atan2(pose[1] - self.origin[1], pose[0] - self.origin[0]) - pose[2]
            self.turn_radps = math.copysign(TURN_RADPS, math.sin(outward_rad))
            if self.chance.random() < 0.3:
                self.turn_radps *= self.chance.choice((-1, 1))
                self.turn_left_rad = self.chance.uniform(0.5, 2.5)
        self.turn_left_rad -= TURN_RADPS * STEP_S
        return 0.0, self.turn_radps
