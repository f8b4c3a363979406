"""The `frontier` baseline: a classical explorer that maps, plans and drives with the nine actions.

It reads the noisy depth, odometry and the camera's mount as the guard is told it. Its one privilege is a perfect
detector, which says which pixels show the target.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from policy import guard_rules
from policy.actions import FORWARD_MPS, TURN_RADPS
from policy.guard import Pose
from policy.observation import HEIGHT, WIDTH
from sim_train.evaluate import chart as ch
from sim_train.evaluate.agents import Command
from sim_train.sim.batch import Batch
from sim_train.sim.judge import FOUND_M, FOUND_PX
from sim_train.world.maps.offices import EPISODES
from sim_train.world.presets import PRESETS
from sim_train.world.scene import TARGET, offset

DETECTED_PX = 8  # of 80x60
CLAIM_M = FOUND_M - 0.07
DELAY_S = 0.2  # dead time and lag of a usual base
REPLAN_STEPS = 4
KEEP_OFF_M = 0.24  # from the robot's centre to any obstacle
ROOMY_M = 0.38  # nearer than this costs extra
DOUBT_COST = 4.0  # for each metre over floor that has not been seen
STUCK_STEPS = 40
ARRIVED_M = 0.22
AIMED_RAD = 0.18  # over half of one step's turn, or it would swing to and fro
ARC_RAD = 0.9  # with room, a smaller turn is made on the move
# A view is worth area ** AREA_POWER / (PATIENCE_S + the seconds to get there).
AREA_POWER = 0.8
PATIENCE_S = 4.0
LOYALTY = 1.5  # the present goal's advantage, against dithering


class Senses(NamedTuple):
    """All that the explorer is given."""

    fresh: bool  # false when no new frame came
    depth_mm: np.ndarray
    target: np.ndarray  # bool (height, width)
    frame_pose: Pose
    pose: Pose
    motion: np.ndarray
    mount: tuple[float, float, float, float]  # as `add_frame` takes it


class Goal(NamedTuple):
    """Where to stand, and which way to look from there."""

    x: float
    y: float
    yaw: float


def wrapped(angle: Any) -> Any:
    return (angle + math.pi) % (2 * math.pi) - math.pi


def locate_target(senses: Senses) -> tuple[float, float] | None:
    """The target's centre, by the depth of its pixels."""
    rows, columns = np.nonzero(senses.target)
    if len(rows) * WIDTH * HEIGHT < DETECTED_PX * senses.target.size:
        return None
    depths_mm = np.sort(senses.depth_mm[rows, columns])
    depths_mm = depths_mm[depths_mm > 0]
    if len(depths_mm) > len(rows) // 4:
        forward_m = depths_mm[len(depths_mm) // 2] / 1000 + 0.11  # its faces are nearer than its centre
    elif len(rows) > senses.target.size // 10:
        forward_m = 0.7  # so large, and without depth: it is in the blind zone
    else:
        return None
    left_m = forward_m * senses.mount[2] * (1 - (2 * columns.mean() + 1) / senses.target.shape[1])
    x, y, _, _ = guard_rules.camera_at(*senses.frame_pose)
    return offset((x, y, senses.frame_pose[2]), forward_m, left_m)[:2]


class Explorer:
    """One episode's search. It knows the rules: whether to touch the target, and how far off that can be."""

    def __init__(self, touch: bool, farthest_m: float) -> None:
        self.touch, self.farthest_m, self.chart = touch, farthest_m, ch.blank_chart()
        self.window, self.path = ch.Window(self.chart), np.zeros((1, 2))
        self.goal: Goal | None = None
        self.target: tuple[float, float] | None = None
        self.tried: list[Goal] = []  # where the target could not be claimed
        self.refusals: list[Pose] = []
        self.trail: list[tuple[float, float]] = []
        self.moved_at, self.retreat_steps = 0, 0
        self.asked_mps, self.plan_age, self.arrived = 0.0, REPLAN_STEPS, False
        self.pose: Pose = (0.0, 0.0, 0.0)

    def step(self, senses: Senses) -> Command:
        if senses.fresh:
            ch.add_frame(self.chart, senses.depth_mm, senses.frame_pose, senses.mount)
        carried_mps, carried_radps, measured_mps, measured_radps = senses.motion.tolist()
        if self.asked_mps > 0 and carried_mps == 0:
            self._note_refusal()
        # Decide for where the robot will be once the last command has run its course.
        x, y, yaw = offset(senses.pose, DELAY_S * (carried_mps + measured_mps) / 2, 0.0)
        self.pose = x, y, yaw + DELAY_S * (0.6 * carried_radps + 0.35 * measured_radps)
        if senses.fresh and (sighted := locate_target(senses)):
            if not self.target:
                self.goal, self.plan_age = None, REPLAN_STEPS
            self.target = sighted
            plain = senses.target.mean() * WIDTH * HEIGHT > 4 * FOUND_PX  # a sliver may have its neighbour's depth
            if plain and not self.touch and math.dist(sighted, senses.pose[:2]) < CLAIM_M:
                return 0.0, 0.0, True
        self._watch_progress()
        self.asked_mps, w_radps = self._drive()
        return self.asked_mps, w_radps, False

    def _drive(self) -> tuple[float, float]:
        x, y, yaw = self.pose
        if self.touch and self.target and self._sees_target_from(x, y, FOUND_M):
            error = wrapped(math.atan2(self.target[1] - y, self.target[0] - x) - yaw)
            return FORWARD_MPS * (abs(error) < 2 * AIMED_RAD), _turn(error)
        for _ in range(3):
            if self.plan_age >= REPLAN_STEPS or not self.goal:
                self._plan()
            self.plan_age += 1
            if not self.goal:
                break
            if math.dist(self.goal[:2], (x, y)) > ARRIVED_M * (0.6 if self.target else 1.0) + 0.1 * self.arrived:
                self.arrived = False
                return self._steer(self._bearing())
            error, looked = wrapped(self.goal.yaw - yaw), self.arrived
            self.arrived = True
            if abs(error) > 1.5 * AIMED_RAD or not looked:
                return 0.0, _turn(error)
            self._give_up(self.goal)
        return 0.0, TURN_RADPS

    def _give_up(self, goal: Goal) -> None:
        """What is still unseen from a goal is less worth another look."""
        self.goal, self.retreat_steps = None, 0
        if self.target:
            self.tried.append(goal)
        window, middle = self.window, round(goal.yaw / (2 * math.pi) * ch.RAYS)
        for ray in range(middle - 2, middle + 3):
            ch.unseen_along(window.cell(goal.x, goal.y), ray, window.wanted, window.clearance_m, 0.5)

    def _watch_progress(self) -> None:
        """When stuck, backs away for another look: whatever is in the blind zone may have gone."""
        x, y, _ = self.pose
        self.trail.append((x, y))
        self.retreat_steps = max(self.retreat_steps - 1, 0)
        if math.dist(self.trail[self.moved_at], (x, y)) > 0.4:
            self.moved_at = len(self.trail) - 1
        elif len(self.trail) - self.moved_at > STUCK_STEPS:
            self.moved_at, self.refusals = len(self.trail) - 1, []
            if earlier := next((place for place in reversed(self.trail) if math.dist(place, (x, y)) > 1.0), None):
                self.goal = Goal(*earlier, math.atan2(y - earlier[1], x - earlier[0]))
                self.retreat_steps, self.plan_age = STUCK_STEPS, REPLAN_STEPS

    def _note_refusal(self) -> None:
        self.refusals.append(self.pose)
        i, j = ch.cell_of(*offset(self.pose, 0.2, 0.0)[:2])
        self.chart.trouble[i - 1 : i + 2, j - 1 : j + 2] += 2
        self.plan_age = REPLAN_STEPS

    def _plan(self) -> None:
        self.window = window = ch.Window(self.chart)
        clearance_m = window.clearance_m
        crowding = np.maximum(ROOMY_M - clearance_m, 0) * 8 + np.maximum(KEEP_OFF_M + 0.01 - clearance_m, 0) * 400
        window.trouble *= 0.95
        costs = np.where(clearance_m < 0.1, np.inf, 1 + crowding + DOUBT_COST * window.doubt + window.trouble)
        totals, before = ch.ways_from(window.cell(*self.pose[:2]), costs)
        if not (self.retreat_steps and self.goal):
            self.goal = (self.target and self._approach(self.target, totals)) or self._next_view(totals)
        self.plan_age = 0
        if self.goal:
            self.path = window.point(ch.way_to(window.cell(*self.goal[:2]), before))
        else:  # nothing is left to see, so the chart must be wrong
            self.chart = ch.blank_chart()

    def _approach(self, target: tuple[float, float], totals: np.ndarray) -> Goal | None:
        """The cheapest place from which the target should be near enough and in view."""
        window, (i, j) = self.window, self.window.cell(*target)
        cells = np.argwhere(np.isfinite(totals[max(i - 7, 0) : i + 8, max(j - 7, 0) : j + 8]))
        cells += max(i - 7, 0), max(j - 7, 0)
        points, costs = window.point(cells), totals[tuple(cells.T)]
        for tried in self.tried:
            costs = costs + 3 * (np.hypot(*(points - tried[:2]).T) < 0.2)
        for x, y in points[np.argsort(costs, kind="stable")].tolist():
            if self._sees_target_from(x, y, 0.75):
                return Goal(x, y, math.atan2(target[1] - y, target[0] - x))
        return None

    def _sees_target_from(self, x: float, y: float, within_m: float) -> bool:
        assert self.target
        dx, dy = self.target[0] - x, self.target[1] - y
        distance_m = math.hypot(dx, dy)
        return distance_m < within_m and self._clearance_m(x, y, math.atan2(dy, dx), 0.0, distance_m - 0.35) > 0.04

    def _next_view(self, totals: np.ndarray) -> Goal | None:
        """The view that shows the most unseen floor for each second that it takes to get there."""
        window, (x, y, yaw) = self.window, self.pose
        places = (window.wanted == 0) & (window.clearance_m > KEEP_OFF_M + 0.04) & np.isfinite(totals)
        first_i, first_j = (round(-corner / ch.CELL_M) % 3 for corner in window.corner)
        cells = np.argwhere(places[first_i::3, first_j::3]) * 3 + (first_i, first_j)
        cells = np.vstack((cells, window.cell(x, y), window.cell(*(self.goal or self.pose)[:2])))
        points, yaws = window.point(cells), np.arange(ch.RAYS) * (2 * math.pi / ch.RAYS)
        metres = totals[tuple(cells.T)]
        courses = np.where(metres > ARRIVED_M, np.arctan2(points[:, 1] - y, points[:, 0] - x), yaw)[:, None]
        turns = abs(wrapped(courses - yaw)) + abs(wrapped(yaws - courses))
        areas = ch.views_from(cells, window.wanted, window.clearance_m)
        worth = areas**AREA_POWER / (PATIENCE_S + metres[:, None] / FORWARD_MPS + turns / TURN_RADPS)
        worth *= np.exp(-np.maximum(np.hypot(*points.T) + 2 - self.farthest_m, 0) / 1.5)[:, None]
        if self.goal:
            worth[-1, round(self.goal.yaw / yaws[1]) % ch.RAYS] *= LOYALTY
        place, ray = np.unravel_index(worth.argmax(), worth.shape)
        return Goal(points[place, 0], points[place, 1], float(yaws[ray])) if worth[place, ray] > 0 else None

    def _clearance_m(self, x: float, y: float, angle: float, near_m: float, far_m: float) -> float:
        start = x - self.window.corner[0], y - self.window.corner[1]
        return ch.least_clearance_m(self.window.fine_m, start, angle, near_m, far_m)

    def _bearing(self) -> float:
        """Towards the farthest point of the path ahead that a straight line reaches with as much room."""
        x, y, _ = self.pose
        nearest = int(np.hypot(*(self.path - (x, y)).T).argmin())
        ahead = self.path[min(nearest + 2, len(self.path) - 1) : nearest + 12].tolist()
        bearing, room_m = math.atan2(ahead[0][1] - y, ahead[0][0] - x), self._clearance_m(x, y, 0.0, 0.0, 0.0)
        for to_x, to_y in ahead:
            room_m = min(room_m, ROOMY_M, self._clearance_m(to_x, to_y, 0.0, 0.0, 0.0))
            angle, distance_m = math.atan2(to_y - y, to_x - x), math.hypot(to_x - x, to_y - y)
            halfway, end = self.window.cell((x + to_x) / 2, (y + to_y) / 2), self.window.cell(to_x, to_y)
            if self.window.trouble[halfway] > 2 or self.window.doubt[halfway] > self.window.doubt[end] + 0.3:
                break
            if self._clearance_m(x, y, angle, 0.05, distance_m) >= room_m - 0.02:
                bearing = angle
        return bearing

    def _is_open(self, angle: float) -> bool:
        """Whether a short run this way keeps off things, or leaves them, and has not been refused from here."""
        x, y, _ = self.pose
        for old_x, old_y, old_yaw in self.refusals[-8:]:
            if math.hypot(old_x - x, old_y - y) < 0.08 and abs(wrapped(old_yaw - angle)) < AIMED_RAD:
                return False
        needed_m = min(KEEP_OFF_M - 0.015, self._clearance_m(x, y, angle, 0.0, 0.0) - 0.002)
        return self._clearance_m(x, y, angle, 0.04, 0.14) >= needed_m

    def _steer(self, bearing: float) -> tuple[float, float]:
        x, y, yaw = self.pose
        swerves = (bearing + side * 0.13 * count for count in range(24) for side in (1, -1))
        error = wrapped(next(filter(self._is_open, swerves), bearing) - yaw)
        roomy = self._clearance_m(x, y, yaw + error / 3, 0.0, 0.3) > ROOMY_M - 0.05
        if abs(error) < (ARC_RAD if roomy else 2 * AIMED_RAD):
            for w_radps in (_turn(error), math.copysign(TURN_RADPS, error)):
                if self._is_open(yaw + 0.12 * w_radps):
                    return FORWARD_MPS, w_radps
        return 0.0, math.copysign(TURN_RADPS, error)


def _turn(error_rad: float) -> float:
    return math.copysign(TURN_RADPS, error_rad) if abs(error_rad) > AIMED_RAD else 0.0


def explore(batch: Batch) -> Iterator[Command]:
    robot, signals = batch.state.robots[0], batch.signals
    mount = (
        robot["told_height_m"],
        robot["told_tilt_rad"],
        robot["told_half_width"],
        batch.settings.world.robot_height_m,
    )
    farthest_m = (EPISODES if batch.settings.map else PRESETS[batch.settings.preset]).path_m[1]
    explorer = Explorer(bool(batch.scene(0).info[0]["touch_wins"]), farthest_m)
    while True:
        frame_pose = float(robot["frame_x"]), float(robot["frame_y"]), float(robot["frame_yaw"])
        pose = float(robot["odometry_x"]), float(robot["odometry_y"]), float(robot["odometry_yaw"])
        target = batch.clean_colour[0, ..., 3] == TARGET
        yield explorer.step(
            Senses(not robot["dropped"], signals.depth_mm[0], target, frame_pose, pose, signals.motion[0], mount)
        )
