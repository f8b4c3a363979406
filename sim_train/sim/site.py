"""One office for an emulated robot, which moves itself and asks what it would see and touch."""

import math
from contextlib import closing
from typing import NamedTuple

import msgspec
import numpy as np

from policy import body
from policy.guard import GuardSettings, Pose
from sim_train.sim import cpu, judge, motion, sensor
from sim_train.sim.batch import Batch
from sim_train.sim.photos import Photographer
from sim_train.sim.settings import SimSettings
from sim_train.world import plan
from sim_train.world import scene as sc


class BaseTraits(NamedTuple):
    dead_time_s: float
    lag_s: float
    speed_gain: float
    turn_gain: float
    slip: float
    gyro_gain: float


class Contact(NamedTuple):
    direction_rad: float  # in the world frame
    at_bumper_height: bool
    drop: bool


class Site:
    """The office, base and camera of a seed are those that `eval` uses for it."""

    def __init__(self, seed: int, settings: SimSettings, width: int = 320, height: int = 240) -> None:
        self._batch = Batch(msgspec.structs.replace(settings, width=width, height=height), 1, iter((seed,)))
        self._batch.step()
        self._scene, self._robot = self._batch.scene(0), self._batch.state.robots[0]
        self._movers = self._batch.state.views.movers[0]
        info, robot = self._scene.info[0], self._robot
        self.start = float(info["start_x"]), float(info["start_y"]), float(info["start_yaw"])
        self.target = float(info["target_x"]), float(info["target_y"])
        self.max_steps = int(info["max_steps"])
        self.base = BaseTraits(*(float(robot[name]) for name in BaseTraits._fields))
        self.guard_settings = guard_settings(self._batch, 0)

    def photograph(self, pose: Pose, turn_radps: float) -> tuple[np.ndarray, np.ndarray]:
        """Colour and depth in millimetres, with the sensor's faults."""
        self._robot["w_radps"] = turn_radps
        sensor.choose_noise(self._robot)
        self._look(pose, cpu.RENDER | cpu.SENSE)
        return self._batch.image[0, ..., :3].copy(), self._batch.signals.depth_mm[0].copy()

    def goal(self) -> np.ndarray:
        """The photo of the object that is sought, where the settings ask for objects."""
        with closing(Photographer(self._batch.settings)) as photographer:
            return photographer.goal(int(self._scene.info[0]["seed"]))

    def claim_is_right(self, pose: Pose) -> bool:
        self._look(pose, cpu.RENDER | cpu.CONCLUDE)
        return bool(judge.is_found(self._robot, judge.FOUND_M, judge.FOUND_PX))

    def contact(self, x: float, y: float) -> Contact | None:
        gap_m, box = self._nearest(x, y)
        if gap_m > 0:
            return None
        along, across = sc.to_local(box, x - box["x"], y - box["y"])
        along, across = (
            np.clip(at, -half, half) - at for at, half in ((along, box["half_x"]), (across, box["half_y"]))
        )
        direction_rad = math.atan2(across, along) + math.atan2(box["sin"], box["cos"])
        drop = bool(box["shape"] == sc.PIT)
        return Contact(direction_rad, bool(box["bottom"] < body.BUMPER_TOP_M) and not drop, drop)

    def over_drop(self, x: float, y: float) -> bool:
        gap_m, box = self._nearest(x, y)
        return bool(box["shape"] == sc.PIT and gap_m <= -body.RADIUS_M)

    def walk(self, seconds: float, robot_x: float, robot_y: float) -> None:
        """Moves the people."""
        self._robot["x"], self._robot["y"] = robot_x, robot_y
        cpu.walk(self._scene, self._batch.state.robots, self._movers, seconds)

    def floor_plan(self, pixels: int) -> plan.FloorPlan:
        return plan.floor_plan(self._scene, pixels)

    def close(self) -> None:
        self._batch.close()

    def _look(self, pose: Pose, parts: int) -> None:
        self._robot["x"], self._robot["y"], self._robot["yaw"] = pose
        motion.aim_camera(self._robot, self._batch.state.views.cameras[0], *pose)
        self._batch.run(parts)

    def _nearest(self, x: float, y: float) -> tuple[float, np.void]:
        height_m, boxes = self._batch.settings.world.robot_height_m, self._scene.boxes
        gap_m, number = cpu.nearest_box(self._scene, self._movers, np.array([(x, y)], float), height_m)
        return gap_m, boxes[number] if number < len(boxes) else self._movers[number - len(boxes)]


def guard_settings(batch: Batch, env: int) -> GuardSettings:
    """An episode's camera mount as its owner would have measured it."""
    robot = batch.state.robots[env]
    fov_deg = math.degrees(2 * math.atan(robot["told_half_width"]))
    height_m = batch.settings.world.robot_height_m
    return GuardSettings(float(robot["told_height_m"]), math.degrees(robot["told_tilt_rad"]), fov_deg, height_m)
