"""A site whose geometry a test can state in one line, and a policy that does as it is told."""

import math
from types import SimpleNamespace

import numpy as np

from policy import body
from policy.actions import ACTIONS
from policy.errors import InputError
from policy.guard import GuardSettings
from policy.runtime import Decision

ACTION_INDEX = {action.name: index for index, action in enumerate(ACTIONS)}


class Room:
    """A floor, and across it at `edge_m` a "wall", or one that the camera misses: "glass", a "shelf" or a "drop"."""

    start = (0.0, 0.0, 0.0)
    guard_settings = GuardSettings()

    def __init__(self, edge_m=50.0, kind="wall", dead_time_s=0.1, lag_s=0.08, target=(1.5, 0.0)):
        self.edge_m, self.kind, self.target = edge_m, kind, target
        gains = {"speed_gain": 0.97, "turn_gain": 1.02, "slip": 0.02, "gyro_gain": 1.0}
        self.base = SimpleNamespace(dead_time_s=dead_time_s, lag_s=lag_s, **gains)
        self.photographs = 0

    def photograph(self, pose, turn_radps):
        self.photographs += 1
        x, _, yaw = pose
        focal_px = 160 / math.tan(math.radians(body.CAMERA_FOV_DEG / 2))
        left, down = (159.5 - np.arange(320)) / focal_px, (np.arange(240)[:, None] - 119.5) / focal_px
        wall_m = self.edge_m if self.kind == "wall" else 50.0
        towards_wall = np.maximum(math.cos(yaw) - left * math.sin(yaw), 1e-6)
        to_wall_m = np.minimum((wall_m - x - body.CAMERA_X_M * math.cos(yaw)) / towards_wall, 6.0)
        depth_m = np.minimum(body.CAMERA_HEIGHT_M / np.maximum(down, 1e-6), to_wall_m)
        rgb = np.random.default_rng(self.photographs).integers(0, 256, (30, 40, 3), np.uint8)
        return rgb.repeat(8, 0).repeat(8, 1), (1000 * depth_m * (depth_m > 0.6)).astype(np.uint16)

    def contact(self, x, y):
        if x + body.RADIUS_M < self.edge_m:
            return None
        return SimpleNamespace(direction_rad=0.0, at_bumper_height=self.kind != "shelf", drop=self.kind == "drop")

    def over_drop(self, x, y):
        return self.kind == "drop" and x > self.edge_m

    def walk(self, seconds, robot_x, robot_y):
        pass

    def claim_is_right(self, pose):
        return math.dist(pose[:2], self.target) < 1.0


class Script:
    """`plan` maps the number of steps since its memory was cleared to an action's name, "found" or "nan"."""

    width, height, name, sha256, takes_goal = 80, 60, "script", "0" * 64, False

    def __init__(self, plan=lambda step: "forward"):
        self.plan = plan

    def blank_memory(self):
        return 0

    def step(self, image, motion, memory, goal=None):
        word = self.plan(memory)
        if word == "nan":
            raise InputError("policy script: its outputs are not finite")
        action, found = ACTION_INDEX.get(word, ACTION_INDEX["forward"]), word == "found"
        q = np.eye(len(ACTIONS), dtype=np.float32)[action]
        return Decision(q, action, *ACTIONS[action][1:], 9.0 if found else -9.0, found), memory + 1
