"""Finds, for each column of the picture, the boxes that its ray meets, nearest first.

A pixel stands for a block of a 320x240 picture, so each column has `2**bits` samples across. A box that covers any
of them is a hit, which is how a chair leg thinner than a pixel survives.

Every function handles the columns `lane`, `lane + lanes`, ...: all of them on a CPU, a thread's share on a GPU.
"""

import math
from typing import NamedTuple

import numpy as np

from sim_train.kernels import Record, i64, portable
from sim_train.world import scene as sc

MAX_HITS = 24  # in a column; the farthest give way
NEAR_M = 0.02
FAR_M = 40.0
BANDS_M = (-FAR_M, 1.5, 5.0, FAR_M)  # near groups go first, so that their walls rule out those behind

HIT_DTYPE = np.dtype([("near_m", "f4"), ("far_m", "f4"), ("slope", "f4"), ("what", "i4")], align=True)
COLUMN_DTYPE = np.dtype(
    [
        ("limit_m", "f4"),  # walls hide all beyond this
        ("walled", "i4"),  # the samples covered by the narrow walls found since, the farthest at `walled_m`
        ("walled_m", "f4"),
        ("count", "i4"),
        ("floor_from", "i4"),  # rows
        ("ceiling_to", "i4"),
    ],
    align=True,
)


class Eye(NamedTuple):
    x: float
    y: float
    z: float
    cos: float
    sin: float
    focal_px: float
    horizon_px: float  # tilt is drawn by moving the horizon, which is true to a pixel for a few degrees
    width: int
    height: int
    bits: int
    lane: int
    lanes: int


@portable
def eye_of(camera: Record, width: int, height: int, lane: int, lanes: int) -> Eye:
    focal_px = width / 2 / camera["half_width"]
    horizon_px = height / 2 - focal_px * math.tan(camera["tilt_rad"])
    bits = 2 if width <= 80 else 1 if width <= 160 else 0
    cos, sin = math.cos(camera["yaw"]), math.sin(camera["yaw"])
    return Eye(camera["x"], camera["y"], camera["z"], cos, sin, focal_px, horizon_px, width, height, bits, lane, lanes)


@portable
def own_from(eye: Eye, column: int) -> int:
    """This lane's first column at or after `column`."""
    return column + (eye.lane - column) % eye.lanes


@portable
def in_view(eye: Eye, x: float, y: float) -> tuple[float, float]:
    """A point as (ahead, right) of the camera."""
    return (x - eye.x) * eye.cos + (y - eye.y) * eye.sin, (x - eye.x) * eye.sin - (y - eye.y) * eye.cos


@portable
def ray(eye: Eye, box: Record, slope: float) -> tuple[float, float, float, float]:
    """The origin and direction, in a box's axes, of the ray that goes `slope` to the right for each metre ahead."""
    x, y = sc.to_local(box, eye.x - box["x"], eye.y - box["y"])
    dx, dy = sc.to_local(box, eye.cos + slope * eye.sin, eye.sin - slope * eye.cos)
    return x, y, dx, dy


@portable
def may_show(eye: Eye, columns: np.ndarray, ahead_m: float, right_m: float, radius_m: float) -> bool:
    """Whether a circle is in view and not wholly behind walls."""
    half_width = eye.width / 2 / eye.focal_px
    if abs(right_m) - half_width * ahead_m > radius_m * (1 + half_width) or ahead_m + radius_m < NEAR_M:
        return False
    near_m, far_m = ahead_m - radius_m, ahead_m + radius_m
    if near_m < 0.3:
        return True
    low, high = right_m - radius_m, right_m + radius_m
    first = int(eye.width / 2 + eye.focal_px * low / (near_m if low < 0 else far_m))
    last = int(eye.width / 2 + eye.focal_px * high / (far_m if high < 0 else near_m))
    for column in range(own_from(eye, max(first, 0)), min(last + 1, eye.width), eye.lanes):
        if columns[column]["limit_m"] > near_m:
            return True
    return False


@portable
def slopes(eye: Eye, box: Record, ahead_m: float, right_m: float) -> tuple[float, float]:
    """The least and greatest slope of the rays that meet a box's footprint."""
    cos, sin = box["cos"] * eye.cos + box["sin"] * eye.sin, box["cos"] * eye.sin - box["sin"] * eye.cos
    low, high = 1e6, -1e6
    last_ahead = ahead_m + box["half_x"] * cos - box["half_y"] * sin
    last_right = right_m + box["half_x"] * sin + box["half_y"] * cos
    for corner in range(4):
        x = box["half_x"] if corner >= 2 else -box["half_x"]
        y = box["half_y"] if corner in (0, 3) else -box["half_y"]
        ahead, right = ahead_m + x * cos - y * sin, right_m + x * sin + y * cos
        if ahead > NEAR_M:
            low, high = min(low, right / ahead), max(high, right / ahead)
        if (ahead > NEAR_M) != (last_ahead > NEAR_M):  # this edge passes the camera
            slope = (right + (last_right - right) * (NEAR_M - ahead) / (last_ahead - ahead)) / NEAR_M
            low, high = min(low, slope), max(high, slope)
        last_ahead, last_right = ahead, right
    return low, high


@portable
def set_hit(hit: Record, near_m: float, far_m: float, slope: float, what: int) -> None:
    hit["near_m"], hit["far_m"], hit["slope"], hit["what"] = near_m, far_m, slope, what


@portable
def what_of(hit: Record) -> tuple[int, int, int]:
    """The box's number, the axis (x 0, y 1) of the face that the ray enters, and a bit for each sample covered."""
    what = i64(hit["what"])
    return what >> 5, what >> 4 & 1, what & 15


@portable
def add_hits(eye: Eye, box: Record, number: int, columns: np.ndarray, hits: np.ndarray) -> None:
    ahead_m, right_m = in_view(eye, box["x"], box["y"])
    radius_m = sc.radius_m(box)
    overhead = (box["bottom"] - eye.z) * eye.focal_px > eye.horizon_px * (ahead_m + radius_m)
    if overhead or not may_show(eye, columns, ahead_m, right_m, radius_m):
        return
    low, high = slopes(eye, box, ahead_m, right_m)
    samples, across = 1 << eye.bits, eye.width << eye.bits
    first = int(min(max((eye.width / 2 + eye.focal_px * low) * samples + 0.5, 0.0), across))
    end = int(min(max((eye.width / 2 + eye.focal_px * high) * samples + 0.5, 0.0), across))
    if end <= first:
        return
    whole, slope_per_sample = (1 << samples) - 1, 1 / (samples * eye.focal_px)
    half_x, half_y, is_wall = np.float64(box["half_x"]), np.float64(box["half_y"]), box["shape"] == sc.WALL
    x, y, ahead_x, ahead_y = ray(eye, box, 0.0)
    for index in range(own_from(eye, first >> eye.bits), ((end - 1) >> eye.bits) + 1, eye.lanes):
        column, start = columns[np.uint64(index)], index << eye.bits
        left, right = max(first - start, 0), min(end - start, samples)
        slope = (start + (left + right - across) / 2) * slope_per_sample
        per_x, per_y = 1 / (ahead_x + slope * ahead_y + 1e-12), 1 / (ahead_y - slope * ahead_x + 1e-12)
        near_x, near_y = -x * per_x - half_x * abs(per_x), -y * per_y - half_y * abs(per_y)
        near_m = max(near_x, near_y, NEAR_M)
        if near_m >= column["limit_m"]:
            continue
        row, place = hits[np.uint64(index)], i64(column["count"])
        if place < MAX_HITS - 1:
            column["count"] = place + 1
        while place > 0 and row[np.uint64(place - 1)]["near_m"] > near_m:
            old = row[np.uint64(place - 1)]
            set_hit(row[np.uint64(place)], old["near_m"], old["far_m"], old["slope"], old["what"])
            place -= 1
        far_m = min(half_x * abs(per_x) - x * per_x, half_y * abs(per_y) - y * per_y)
        covered = (1 << right) - (1 << left)
        set_hit(row[np.uint64(place)], near_m, far_m, slope, number << 5 | int(near_y > near_x) << 4 | covered)
        if is_wall and covered == whole:
            column["limit_m"] = near_m
        elif is_wall:
            column["walled"], column["walled_m"] = column["walled"] | covered, max(column["walled_m"], near_m)
            if column["walled"] == whole:
                column["limit_m"] = min(column["limit_m"], column["walled_m"])
                column["walled"], column["walled_m"] = 0, 0.0


@portable
def find_hits(eye: Eye, scene: sc.Scenes, movers: np.ndarray, columns: np.ndarray, hits: np.ndarray) -> None:
    """Boxes are numbered through the scene's array, then through `movers`."""
    for index in range(eye.lane, eye.width, eye.lanes):
        column = columns[index]
        column["limit_m"], column["walled_m"], column["walled"], column["count"] = FAR_M, 0.0, 0, 0
    count = scene.info[0]["boxes"]
    for band in range(len(BANDS_M) - 1):
        for group in range((count + sc.GROUP - 1) // sc.GROUP):
            ahead_m, right_m = in_view(eye, scene.groups[group, 0], scene.groups[group, 1])
            radius_m = scene.groups[group, 2]
            in_band = BANDS_M[band] <= max(ahead_m - radius_m, -FAR_M) < BANDS_M[band + 1]
            if in_band and may_show(eye, columns, ahead_m, right_m, radius_m):
                for number in range(group * sc.GROUP, min((group + 1) * sc.GROUP, count)):
                    add_hits(eye, scene.boxes[number], number, columns, hits)
    for mover in range(scene.info[0]["people"] * sc.PERSON_BOXES):
        add_hits(eye, movers[mover], len(scene.boxes) + mover, columns, hits)
