"""A recorded frame with the geometry that its camera's mount gives it."""

import math

import numpy as np

from policy import guard_rules
from policy.episode import Step
from policy.guard import GuardSettings


class Sight:
    """Arrays are (rows, columns)."""

    def __init__(self, step: Step, mount: GuardSettings) -> None:
        self.rgb, self.depth_m = step.image[..., :3], step.depth_mm / 1000
        self.rows, self.columns = self.depth_m.shape
        self.focal_px = mount.focal_px(self.columns)
        self._camera_m, self._tilt_rad = mount.camera_height_m, math.radians(mount.camera_tilt_deg)
        ahead, up = guard_rules.row_ray(np.arange(self.rows)[:, None], self.rows, self.focal_px, self._tilt_rad)
        self.valid = self.depth_m > 0
        self.height_m = self._camera_m + self.depth_m * up
        slack_m = guard_rules.FLOOR_SLACK_M + guard_rules.FLOOR_SLACK_PER_M * self.depth_m * ahead
        self.floor = self.valid & (abs(self.height_m) < slack_m)
        # The depth that each pixel would have on a bare floor. At and above the horizon it is huge.
        self.floor_depth_m = np.broadcast_to(self._camera_m / np.maximum(-up, 1e-6), self.depth_m.shape)

    def floor_pixel(self, forward_m: np.ndarray, left_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The column and row at which a point of the floor is seen."""
        cos, sin = math.cos(self._tilt_rad), math.sin(self._tilt_rad)
        depth_m, down_m = forward_m * cos + self._camera_m * sin, self._camera_m * cos - forward_m * sin
        column = guard_rules.column_at(depth_m, left_m, self.columns, self.focal_px)
        return column - 0.5, self.rows / 2 + self.focal_px * down_m / depth_m - 0.5
