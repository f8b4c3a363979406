"""Cuts swatches of floor, wall and furniture out of recorded frames, and estimates the colour of the light."""

import cv2
import numpy as np

from sim_train.adapt.sights import Sight
from sim_train.world.decor.file import FLOOR, FURNITURE, PLACES, WALL, Decor
from sim_train.world.textures import SIDE

KEPT = 128  # swatches of each place, a fair sample of all that were seen
FLOOR_FROM_M, FLOOR_SIDE_M = 0.72, 0.7  # farther floor is too blurred
WALL_M, FURNITURE_M = (1.3, 4.0), (0.8, 2.0)
WALL_SHARE, FURNITURE_SHARE = 0.53, 0.25  # a swatch's side, of the picture's height
FLAT = 0.03  # the error of a plane's inverse depth
MEAN_LEVEL = 100
TINTS = (0.5, 0.75, 1.0, 1.0, 1.2)  # powers of the estimate, since a tinted light and tinted walls look alike

Swatch = tuple[np.ndarray, float]  # pixels [across, up], and the length of a side in metres


def floor_swatch(sight: Sight) -> Swatch | None:
    across, along = (np.mgrid[:SIDE, :SIDE].astype(np.float32) + 0.5) * FLOOR_SIDE_M / SIDE
    at = sight.floor_pixel(FLOOR_FROM_M + along, FLOOR_SIDE_M / 2 - across)
    floor, valid = (cv2.remap(mask.view(np.uint8), *at, cv2.INTER_NEAREST) for mask in (sight.floor, sight.valid))
    if floor.mean() < 0.5 or floor.sum() < valid.sum():  # a glossy floor has holes, but nothing may stand on it
        return None
    return cv2.remap(sight.rgb, *at, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), FLOOR_SIDE_M


def upright_swatch(sight: Sight, top: int, left: int, side: int, within_m: tuple[float, float]) -> Swatch | None:
    """A square of the picture, if it shows one upright plane that faces the camera. A pyramid's faces lean."""
    square = np.s_[top : top + side, left : left + side]
    rows, columns = np.nonzero(sight.valid[square])
    if len(rows) < 0.7 * side**2:
        return None
    inverse = 1 / sight.depth_m[square][rows, columns]
    depth_m, places = 1 / inverse.mean(), np.column_stack((np.ones(len(rows)), rows, columns))
    plane = np.linalg.lstsq(places, inverse, rcond=None)[0]
    lean, slant = abs(plane[1:]) * depth_m * sight.focal_px
    if not within_m[0] < depth_m < within_m[1] or lean > 0.2 or slant > 0.6:
        return None
    if (places @ plane - inverse).std() * depth_m > FLAT:
        return None
    pixels = cv2.resize(sight.rgb[square], (SIDE, SIDE), interpolation=cv2.INTER_LINEAR)
    return pixels[::-1].swapaxes(0, 1), side * depth_m / sight.focal_px


class Looks:
    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self._kept: list[list[Swatch]] = [[] for _ in PLACES]
        self._seen = [0] * len(PLACES)
        self._levels = np.zeros(3)

    def add(self, sight: Sight) -> None:
        self._levels += np.square(sight.rgb / 255).mean((0, 1))
        gain = MEAN_LEVEL / max(sight.rgb.mean(), 20)  # undoes the camera's exposure
        self._keep(FLOOR, floor_swatch(sight), gain)
        side = round(WALL_SHARE * sight.rows)
        left = int(self._rng.integers(sight.columns - side))
        self._keep(WALL, upright_swatch(sight, 0, left, side, WALL_M), gain)
        side = round(FURNITURE_SHARE * sight.rows)
        left = int(self._rng.integers(sight.columns - side))
        swatch = upright_swatch(sight, (sight.rows - side) // 2, left, side, FURNITURE_M)
        above_m = np.median(sight.depth_m[: side // 2, left : left + side])
        if swatch and above_m > 1.3 * swatch[1] * sight.focal_px / side:  # the camera sees over it
            self._keep(FURNITURE, swatch, gain)

    def decor(self) -> Decor | None:
        swatches = [(*swatch, place) for place in PLACES for swatch in self._kept[place]]
        if not swatches or not self._levels.all():
            return None
        pixels, side_m, place = map(np.array, zip(*swatches, strict=True))
        light = np.sqrt(self._levels / self._levels.max()).clip(0.2)  # a building is grey on average
        unlit = pixels / light
        unlit *= 255 / np.quantile(unlit, 0.99, (1, 2, 3), keepdims=True).clip(255)
        lights = light ** np.array(TINTS)[:, None]
        return Decor(unlit.clip(0, 255).astype("u1"), side_m.astype("f4"), place.astype("u1"), lights.astype("f4"))

    def _keep(self, place: int, swatch: Swatch | None, gain: float) -> None:
        if swatch is None:
            return
        kept, swatch = self._kept[place], (gain * swatch[0], swatch[1])
        self._seen[place] += 1
        if len(kept) < KEPT:
            kept.append(swatch)
        elif (at := self._rng.integers(self._seen[place])) < KEPT:
            kept[at] = swatch
