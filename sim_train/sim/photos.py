"""Photographs generated objects as a user would: somewhere else, in other light, by phone or with the robot."""

import math
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from policy import body
from policy.goal import GOAL_SHAPE, GOAL_SIDE, read_goal
from sim_train.kernels import Record
from sim_train.sim import cpu
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings
from sim_train.world.objects.stock import exhibit
from sim_train.world.objects.things import Thing, make_thing
from sim_train.world.scene import TARGET

WIDTH, HEIGHT = 64, 80  # of what is drawn, which leaves a margin for turning the picture
ROBOT_SHARE = 0.3
DISTANCE_M = (0.6, 1.2)
ROBOT_HALF_WIDTH = 0.75 * math.tan(math.radians(body.CAMERA_FOV_DEG) / 2)  # of the middle square of its picture
PHONE_TILT_RAD = (0.05, 0.85)
PHONE_FILL = (0.4, 1.0)  # the object's size, as a share of the picture's side
LEAST_PX, RETAKES = 40, 3
SIDEWAYS_SHARE = 0.06  # of phone photos: a quarter turn that the file does not own up to


class Framing(NamedTuple):
    half_width: float  # seen to each side, for every metre ahead
    tilt_rad: float
    roll_rad: float


def frame(rng: Random, thing: Thing, camera: Record, place: np.ndarray) -> Framing:
    """Aims a robot's camera, which faces the place, as a phone would be held; or leaves it."""
    if rng.random() < ROBOT_SHARE:
        camera["yaw"] += rng.uniform(-0.15, 0.15)
        return Framing(ROBOT_HALF_WIDTH, float(camera["tilt_rad"]), 0.0)
    away_m, tilt_rad = math.hypot(camera["x"] - place[0], camera["y"] - place[1]), rng.uniform(*PHONE_TILT_RAD)
    fill = rng.uniform(*PHONE_FILL)
    half_width = min(thing.size_m / 2 / fill * math.cos(tilt_rad) / away_m, 0.5)
    camera["z"] = thing.parts[:, 5].max() / 2 + away_m * math.tan(tilt_rad)
    aside, down = (rng.uniform(-1, 1) * half_width * (0.6 - 0.5 * fill) for _ in range(2))
    camera["yaw"] += aside
    roll_rad = rng.gauss(0, 0.08) + (rng.random() < SIDEWAYS_SHARE) * rng.choice((-1, 1)) * math.pi / 2
    return Framing(half_width, tilt_rad + down, roll_rad)


def develop(drawn: np.ndarray, framing: Framing, focal_px: float, shifted: bool) -> np.ndarray:
    """The goal picture. The built-in renderer only `shifted` its horizon, where a camera would have been tilted."""
    tilt_rad, step = shifted * framing.tilt_rad, 2 * framing.half_width / GOAL_SIDE
    corner, cos, sin = step * (1 - GOAL_SIDE) / 2, math.cos(framing.roll_rad), math.sin(framing.roll_rad)
    rays = np.array(((cos, -sin, 0), (sin, cos, 0), (0, 0, 1))) @ ((step, 0, corner), (0, step, corner), (0, 0, 1))
    cos, sin = math.cos(tilt_rad), math.sin(tilt_rad)
    lens = (focal_px, 0, (WIDTH - 1) / 2), (0, focal_px, (HEIGHT - 1) / 2 - focal_px * sin / cos), (0, 0, 1)
    warp, flags = np.array(lens) @ ((1, 0, 0), (0, cos, sin), (0, -sin, cos)) @ rays, cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(drawn, warp, GOAL_SHAPE[:2], None, flags | cv2.INTER_LINEAR, cv2.BORDER_REFLECT)[..., :3]


class Photographer:
    """Has `studios` offices of its own, drawn by the settings' renderer. It belongs to the thread that makes it."""

    def __init__(self, settings: SimSettings, studios: int = 1) -> None:
        self._settings, plain = settings, {key: getattr(settings, key) for key in ("renderer", "unity", "decor")}
        self._batch = Batch(SimSettings(width=WIDTH, height=HEIGHT, **plain), studios, threads=1)

    def goal(self, seed: int) -> np.ndarray:
        """The picture that comes with the episode of a seed. Its studio is the office of a neighbouring seed."""
        if self._settings.target:
            return read_goal(Path(self._settings.target))
        self.move([seed ^ 1])
        return self.photograph([make_thing(seed, int(self._settings.swap))], Random(f"photo {seed}"))[0]

    def move(self, seeds: Sequence[int]) -> None:
        """To the offices of these seeds, one for each studio."""
        self._batch.begin(seeds)

    def photograph(self, things: Sequence[Thing], rng: Random) -> np.ndarray:
        """uint8 (studios, *GOAL_SHAPE), of one object in each studio."""
        batch, info = self._batch, self._batch.state.views.scenes.info
        places = np.column_stack((info["target_x"], info["target_y"], [rng.uniform(0, math.tau) for _ in things]))
        for studio, thing in enumerate(things):
            exhibit(batch.scene(studio), [thing], places[studio : studio + 1])
        info["seed"] += 2**32  # so that another renderer loads the office again
        photos, hidden = self._shoot(things, places, rng)
        for _ in range(RETAKES):
            if hidden.any():
                again, still_hidden = self._shoot(things, places, rng)
                photos[hidden], hidden = again[hidden], hidden & still_hidden
        return photos

    def close(self) -> None:
        self._batch.close()

    def _shoot(self, things: Sequence[Thing], places: np.ndarray, rng: Random) -> tuple[np.ndarray, np.ndarray]:
        """The photos, and those in which a desk or a chair hides the object."""
        batch = self._batch
        cpu.face(batch.state, np.array([(x, y, rng.uniform(*DISTANCE_M), 0) for x, y, _ in places]))
        cameras, shifted = batch.state.views.cameras, self._settings.renderer == "builtin"
        framings = [frame(rng, *each) for each in zip(things, cameras, places, strict=True)]
        half_widths, cameras["tilt_rad"], _ = np.transpose(framings)
        cameras["half_width"] = half_widths * WIDTH / GOAL_SIDE / np.cos(shifted * cameras["tilt_rad"])
        batch.run(cpu.RENDER | cpu.SENSE)
        shots = zip(batch.image, framings, WIDTH / 2 / cameras["half_width"], strict=True)
        shown_px = (batch.clean_colour[..., 3] == TARGET).sum((1, 2))
        return np.array([develop(*shot, shifted) for shot in shots]), shown_px < LEAST_PX
