"""The catalogue of furniture: each piece is a few boxes about its own origin, with its back towards -x."""

import functools
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sim_train.world.palette import FABRIC, METAL, PRINTS, SHELVED, TARGET_LIKE, WOOD

VARIANTS = 16  # pieces in the catalogue for each unit of a kind's weight
MAX_PARTS = 12


class Part(NamedTuple):
    x: float
    y: float
    half_x: float
    half_y: float
    bottom: float
    top: float
    family: int  # of materials
    yaw: float = 0.0


PIECE_DTYPE = np.dtype(
    [("parts", "f8", (MAX_PARTS, len(Part._fields))), ("count", "i8")]
    + [(name, "f8") for name in ("half_x", "half_y", "wall_share")]
)


def legs(rng: random.Random, half_x: float, half_y: float, top: float, x: float = 0.0) -> list[Part]:
    half, family = rng.uniform(0.01, 0.025), rng.choice((METAL, METAL, WOOD))
    corners = [(x + i * (half_x - half), j * (half_y - half)) for i in (-1, 1) for j in (-1, 1)]
    return [Part(*corner, half, half, 0, top, family) for corner in corners]


def table(rng: random.Random, half_x: float, half_y: float, height: float) -> list[Part]:
    return [Part(0, 0, half_x, half_y, height - 0.035, height, WOOD), *legs(rng, half_x, half_y, height - 0.035)]


def desk(rng: random.Random) -> list[Part]:
    half_x, half_y = rng.uniform(0.3, 0.42), rng.uniform(0.5, 0.9)
    parts = table(rng, half_x, half_y, rng.uniform(0.7, 0.78))
    if rng.random() < 0.3:  # side panels in place of legs
        parts[1:] = [Part(0, side * (half_y - 0.02), half_x, 0.015, 0, parts[0].bottom, WOOD) for side in (-1, 1)]
    if rng.random() < 0.4:  # drawers, or a computer
        parts.append(Part(0, half_y - 0.27, 0.25, rng.uniform(0.1, 0.21), 0.03, rng.uniform(0.4, 0.62), METAL))
    if rng.random() < 0.5:  # a chair, pushed in
        parts += [part._replace(x=half_x - part.x, y=part.y - 0.15) for part in chair(rng)]
    return parts


def low_table(rng: random.Random) -> list[Part]:
    return table(rng, rng.uniform(0.22, 0.35), rng.uniform(0.3, 0.6), rng.uniform(0.3, 0.48))


def chair(rng: random.Random) -> list[Part]:
    half, seat = rng.uniform(0.19, 0.24), rng.uniform(0.36, 0.46)
    family = rng.choice((FABRIC, FABRIC, WOOD, TARGET_LIKE))
    back = Part(0.02 - half, 0, 0.02, half, seat + 0.05, rng.uniform(0.75, 1.0), family)
    return [Part(0, 0, half, half, seat, seat + 0.05, family), back, *legs(rng, half, half, seat)]


def swivel_chair(rng: random.Random) -> list[Part]:
    seat, back = chair(rng)[:2]
    spokes = [Part(0, 0, 0.29, 0.022, 0.02, rng.uniform(0.08, 0.11), METAL, yaw) for yaw in (0.3, 1.35, 2.4)]
    return [seat, back, Part(0, 0, 0.025, 0.025, 0.08, seat.bottom, METAL), *spokes]


def cabinet(rng: random.Random) -> list[Part]:
    family = rng.choice((WOOD, METAL, SHELVED, SHELVED, FABRIC))
    return [Part(0, 0, rng.uniform(0.15, 0.3), rng.uniform(0.2, 0.7), 0, rng.uniform(0.6, 2.0), family)]


def shelves(rng: random.Random) -> list[Part]:
    """Open below, so that the lowest shelf meets the robot's plates and not its bumper."""
    half_x, half_y, lowest = rng.uniform(0.14, 0.22), rng.uniform(0.35, 0.7), rng.uniform(0.14, 0.38)
    boards = [Part(0, 0, half_x, half_y, z, z + 0.03, WOOD) for z in (lowest, lowest + 0.45, lowest + 0.9)]
    goods = Part(0, 0.1, half_x - 0.03, half_y - 0.2, lowest + 0.03, lowest + rng.uniform(0.2, 0.35), SHELVED)
    return [*boards, goods, *legs(rng, half_x, half_y, lowest + 0.9)]


def sofa(rng: random.Random) -> list[Part]:
    half_x, half_y, raised = rng.uniform(0.35, 0.45), rng.uniform(0.4, 1.0), rng.uniform(0.05, 0.2)
    family = rng.choice((FABRIC, FABRIC, TARGET_LIKE))
    back = Part(0.1 - half_x, 0, 0.1, half_y, 0.45, 0.85, family)
    return [Part(0, 0, half_x, half_y, raised, 0.45, family), back, *legs(rng, half_x - 0.03, half_y - 0.03, raised)]


def waste_bin(rng: random.Random) -> list[Part]:
    half, top, family = rng.uniform(0.1, 0.17), rng.uniform(0.25, 0.6), rng.choice((METAL, FABRIC, TARGET_LIKE))
    if rng.random() < 0.5:
        return [Part(0, 0, half, half, 0, top, family)]
    return [Part(0, 0, half, half * 0.58, 0, top, family, yaw) for yaw in (0, 1.047, 2.094)]  # round


def cartons(rng: random.Random) -> list[Part]:
    parts, half, bottom = [], rng.uniform(0.12, 0.3), 0.0
    for _ in range(rng.randint(1, 3)):
        top, family = bottom + rng.uniform(0.12, 0.35), rng.choice((WOOD, PRINTS, TARGET_LIKE))
        parts.append(Part(0, 0, half, half * rng.uniform(0.6, 1), bottom, top, family, rng.uniform(-0.2, 0.2)))
        half, bottom = half * rng.uniform(0.55, 0.9), top
    return parts


def clutter(rng: random.Random) -> list[Part]:
    """A bag, a shoe, a pile of books or a bottle."""
    family = rng.choice((FABRIC, PRINTS, TARGET_LIKE, METAL))
    if rng.random() < 0.3:
        return [Part(0, 0, 0.05, 0.05, 0, 0.24, family), Part(0, 0, 0.02, 0.02, 0.24, 0.3, METAL)]
    return [Part(0, 0, rng.uniform(0.05, 0.14), rng.uniform(0.1, 0.2), 0, rng.uniform(0.06, 0.2), family)]


# Each kind, its weight, and the share of its pieces that stand against a wall.
KINDS: tuple[tuple[Callable[[random.Random], list[Part]], int, float], ...] = (
    (desk, 4, 0.65),
    (low_table, 1, 0.3),
    (chair, 2, 0.3),
    (swivel_chair, 1, 0.1),
    (cabinet, 3, 0.95),
    (shelves, 1, 0.9),
    (sofa, 1, 0.8),
    (waste_bin, 2, 0.7),
    (cartons, 2, 0.6),
    (clutter, 2, 0.4),
)


@functools.cache
def catalogue() -> np.ndarray:
    """Every piece, centred on its footprint. An office draws from these and stretches each a little."""
    rng = random.Random(0)
    kinds = [(make, wall_share) for make, weight, wall_share in KINDS for _ in range(weight * VARIANTS)]
    pieces = np.zeros(len(kinds), PIECE_DTYPE)
    for piece, (make, wall_share) in zip(pieces, kinds, strict=True):
        parts = np.array(make(rng))
        cos, sin = abs(np.cos(parts[:, -1:])), abs(np.sin(parts[:, -1:]))
        extent = cos * parts[:, 2:4] + sin * parts[:, 3:1:-1]
        low, high = (parts[:, :2] - extent).min(0), (parts[:, :2] + extent).max(0)
        parts[:, :2] -= (low + high) / 2
        piece["parts"][: len(parts)] = parts
        piece["count"], piece["wall_share"] = len(parts), wall_share
        piece["half_x"], piece["half_y"] = (high - low) / 2
    return pieces
