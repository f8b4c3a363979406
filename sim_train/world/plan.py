"""Draws an office from above."""

from typing import NamedTuple

import cv2
import numpy as np

from policy import body
from sim_train.world import scene as sc


class FloorPlan(NamedTuple):
    image: np.ndarray  # RGB, north up
    left_m: float
    top_m: float
    pixels_per_m: float

    def to_pixel(self, x: float, y: float) -> tuple[int, int]:
        return round((x - self.left_m) * self.pixels_per_m), round((self.top_m - y) * self.pixels_per_m)


def floor_plan(scene: sc.Scenes, pixels: int) -> FloorPlan:
    """A square picture. Things that the robot can pass under are outlined."""
    info = scene.info[0]
    side_m = max(info["size_x"], info["size_y"]) + 0.4
    left_m, top_m = info["origin_x"] + (info["size_x"] - side_m) / 2, info["origin_y"] + (info["size_y"] + side_m) / 2
    plan = FloorPlan(np.full((pixels, pixels, 3), 245, np.uint8), left_m, top_m, pixels / side_m)
    for box in np.sort(scene.boxes[: info["boxes"]], order=["shape", "top"]):
        along = np.array((box["cos"], box["sin"])) * box["half_x"]
        across = np.array((-box["sin"], box["cos"])) * box["half_y"]
        signs = ((1, -1), (1, 1), (-1, 1), (-1, -1))
        corners = np.array(
            [plan.to_pixel(*(np.array((box["x"], box["y"])) + i * along + j * across)) for i, j in signs]
        )
        colours = [
            material["colours"][:1].view(np.uint8)[:3].tolist() for material in scene.materials[box["material"] :][:4]
        ]
        if box["shape"] == sc.PYRAMID:
            for face, colour in enumerate(colours):
                triangle = np.array((corners[face], corners[(face + 1) % 4], plan.to_pixel(box["x"], box["y"])))
                cv2.fillConvexPoly(plan.image, triangle, colour, cv2.LINE_AA)
        elif box["bottom"] < body.HEIGHT_M:
            colour = {sc.WALL: [50, 50, 60], sc.PIT: [0, 0, 0]}.get(box["shape"], [60 + c // 2 for c in colours[0]])
            cv2.fillConvexPoly(plan.image, corners, colour, cv2.LINE_AA)
        elif box["bottom"] < 1:
            cv2.polylines(plan.image, [corners], True, (170, 170, 170), 1, cv2.LINE_AA)
    return plan
