"""Measures the camera's faults in recordings, in the terms of the simulator's sensor."""

from collections.abc import Sequence

import msgspec
import numpy as np

from policy.guard import GuardSettings
from sim_train.adapt.sights import Sight
from sim_train.sim.sensor import STEPS_PER_INVERSE_M
from sim_train.sim.settings import CameraSettings

BORDER = 0.1  # of the picture, where registered depth may be dead
ACROSS_PX = 4  # wider than half a hole
FLOOR_M = (0.85, 2.5)
SMOOTH_STEPS = 6  # a sharper bend in depth is an edge
LEAST_PIXELS = 5000
LEAST_FRAMES = 50


class CameraFit:
    def __init__(self) -> None:
        self._mounts: set[GuardSettings] = set()
        self._nearest_m: list[float] = []  # of each episode
        self._brightness: list[float] = []
        # Each is a sum, and what it is divided by.
        self._holes, self._floor_holes, self._floor_reach, self._bends = np.zeros((4, 2))

    def add(self, sights: Sequence[Sight], mount: GuardSettings) -> None:
        """Takes frames of one episode."""
        self._mounts.add(mount)
        if len(sights) >= LEAST_FRAMES:  # a shorter search may not have come near anything
            self._nearest_m.append(min(sight.depth_m.min(where=sight.valid, initial=np.inf) for sight in sights))
        for sight in sights:
            self._brightness.append(sight.rgb.mean() / 255)
            rows, columns = (slice(round(BORDER * size), -round(BORDER * size)) for size in sight.valid.shape)
            valid, floor, floor_m = (part[rows, columns] for part in (sight.valid, sight.floor, sight.floor_depth_m))
            # Where the floor is seen farther off, the floor before it is bare.
            beyond = np.cumsum(floor, 0) - floor
            bare = (beyond >= 2) & (floor_m > FLOOR_M[0]) & (floor_m < FLOOR_M[1])
            self._floor_holes += (~valid[bare]).sum(), bare.sum()
            self._floor_reach += np.maximum(floor_m[bare] - 1, 0.3).sum(), bare.sum()

            depth_m = sight.depth_m[rows, columns]
            steps = (valid & ~floor & (depth_m > 0.9)) * STEPS_PER_INVERSE_M / np.maximum(depth_m, 0.1)
            left, middle, right = steps[:, : -2 * ACROSS_PX], steps[:, ACROSS_PX:-ACROSS_PX], steps[:, 2 * ACROSS_PX :]
            face = (left > 0) & (abs(left - right) < 0.1 * left)
            self._holes += (~valid[:, ACROSS_PX:-ACROSS_PX][face]).sum(), face.sum()
            bends = (left + right - 2 * middle)[face]
            smooth = bends[abs(bends) < SMOOTH_STEPS]
            self._bends += (smooth**2).sum(), len(smooth)

    def centred(self, usual: CameraSettings) -> CameraSettings:
        """`usual`, with new ranges for all that enough has been seen of."""
        ranges: dict[str, tuple[float, float, float, float]] = {}  # low, high, and the limits of both
        if self._mounts:
            height_m, tilt_deg, fov_deg, _ = np.array([msgspec.structs.astuple(mount) for mount in self._mounts]).T
            ranges["height_m"] = height_m.min() - 0.015, height_m.max() + 0.015, 0.1, 2
            ranges["tilt_deg"] = tilt_deg.min() - 1, tilt_deg.max() + 1, -8, 8
            ranges["fov_deg"] = fov_deg.min() - 1.5, fov_deg.max() + 1.5, 40, 90
        if self._nearest_m:
            nearest_m, usual_m = np.quantile(np.minimum(self._nearest_m, 2), (0.05, 0.7))
            ranges["blind_m"] = nearest_m - 0.03, usual_m + 0.05, 0.3, FLOOR_M[0]
        if len(self._brightness) >= LEAST_FRAMES:
            dark, bright = np.quantile(self._brightness, (0.1, 0.9))
            ranges["exposure"] = dark - 0.03, bright + 0.08, 0.05, 0.9
        if min(self._holes[1], self._floor_holes[1], self._bends[1]) >= LEAST_PIXELS:
            holes, floor_holes, reach, bends = (
                total / count for total, count in (self._holes, self._floor_holes, self._floor_reach, self._bends)
            )
            glossy, noise = max(floor_holes - holes, 0) / reach, max(bends / 6 - 1 / 12, 0) ** 0.5
            for name, measured in (("hole_share", holes), ("glossy_holes", glossy)):
                ranges[name] = 0.3 * measured, 1.7 * measured + 0.02, 0, 1
            ranges["depth_noise"] = 0.5 * noise, 1.5 * noise + 0.3, 0, 20
        changes = {name: tuple(np.clip(span[:2], *span[2:]).round(3).tolist()) for name, span in ranges.items()}
        return msgspec.structs.replace(usual, **changes)

    def robot_height_m(self, usual_m: float) -> float:
        """Of the tallest robot."""
        return max(max((mount.robot_height_m for mount in self._mounts), default=usual_m), 0.3)
