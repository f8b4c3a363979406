"""Makes an object: a shape, a size and three coats. It is fixed by its office's seed and its number there."""

import math
from random import Random
from typing import NamedTuple

import numpy as np

from sim_train.world import scene as sc
from sim_train.world import textures as tx
from sim_train.world.decor.dressing import PRIMARIES
from sim_train.world.objects.shapes import SHAPES, block
from sim_train.world.palette import hsv

SIZE_M = (0.2, 0.5)  # the largest of its length, width and height
COATS = 6  # materials: the three coats, of which the last is also the first of a pyramid's four faces
PATTERNS = tx.MOTTLED, tx.GRAIN, tx.TILES, tx.TILES, tx.STRIPES, tx.STRIPES, tx.PRINT, tx.PRINT, tx.BOOKS
CARTON_M = 0.35

Coat = tuple[tuple[int, int, int], int, float]  # colours, texture and repeat_m


class Thing(NamedTuple):
    parts: np.ndarray  # (n, 8): the fields of `furniture.Part`, in metres
    materials: np.ndarray  # (COATS,)
    size_m: float


def any_colour(rng: Random) -> int:
    if rng.random() < 0.2:  # black, grey or white
        return hsv(rng.random(), rng.uniform(0, 0.15), rng.uniform(0.08, 1))
    return hsv(rng.random(), rng.uniform(0.3, 1), 1 - 0.75 * rng.random() ** 1.5)


def any_coat(rng: Random, colours: list[int]) -> Coat:
    plain = rng.random() < 0.5
    texture = (tx.PLAIN if plain else rng.choice(PATTERNS)) * tx.VARIANTS + rng.randrange(tx.VARIANTS)
    first, second, third = [colours[0]] * 3 if plain else colours
    return (first, second, third), texture, rng.uniform(0.2, 0.8)


def as_materials(coats: list[Coat]) -> np.ndarray:
    return np.array([((0, 0, 0), *coat, 0, 0) for coat in coats], sc.MATERIAL_DTYPE)


def make_thing(seed: int, number: int) -> Thing:
    rng = Random(f"object {seed} {number}")
    parts, size_m = rng.choice(SHAPES)(rng), rng.uniform(*SIZE_M)
    sides = (max(part.top, 2 * abs(part.x) + 2 * part.half_x, 2 * abs(part.y) + 2 * part.half_y) for part in parts)
    scaled = np.array(parts, float)
    scaled[:, :6] *= size_m / max(sides)
    colours = [any_colour(rng) for _ in range(3)]
    coats = [any_coat(rng, colours[turn:] + colours[:turn]) for turn in range(3)]
    if rng.random() < 0.3:
        coats = coats[:1] * 3
    other_face = coats[1 if rng.random() < 0.3 else 2]
    return Thing(scaled, as_materials([*coats, other_face, coats[2], other_face]), size_m)


def carton_wearing(texture: int) -> Thing:
    """A cube with one copy of a colour picture on each side."""
    parts = np.array([block(CARTON_M / 2, CARTON_M / 2, 0, CARTON_M, 0)], float)
    return Thing(parts, as_materials([(PRIMARIES, texture, CARTON_M)] * COATS), CARTON_M * math.sqrt(2))
