"""The shapes of objects, at any scale, as boxes and pyramids. A part's `family` is one of the object's three coats."""

import math
from collections.abc import Callable
from random import Random

from sim_train.world.furniture import Part

POINTED = 3  # the family of a part that is a pyramid
MAX_PARTS = 16


def block(half_x: float, half_y: float, bottom: float, top: float, coat: int, x: float = 0, y: float = 0) -> Part:
    return Part(x, y, half_x, half_y, bottom, top, coat)


def disc(radius: float, bottom: float, top: float, coat: int) -> list[Part]:
    """Three crossed boxes make a hexagon."""
    return [Part(0, 0, radius, radius * 0.577, bottom, top, coat, turn * math.pi / 3) for turn in range(3)]


def turned(rng: Random, radii: list[float], height: float) -> list[Part]:
    """Round, with this profile from the floor up. It may be banded."""
    banded, step = rng.random() < 0.4, height / len(radii)
    layers = (disc(radius, n * step, (n + 1) * step, banded * rng.randrange(2)) for n, radius in enumerate(radii))
    return [part for layer in layers for part in layer]


def carton(rng: Random) -> list[Part]:
    half_x, half_y, top = rng.uniform(0.2, 0.5), rng.uniform(0.2, 0.5), rng.uniform(0.5, 1)
    if rng.random() < 0.5:
        return [block(half_x, half_y, 0, top, 0)]
    seam = top * rng.uniform(0.5, 0.85)
    return [block(half_x, half_y, 0, seam, 0), block(half_x + 0.02, half_y + 0.02, seam, top, 1)]


def drum(rng: Random) -> list[Part]:
    radius, flare = rng.uniform(0.22, 0.6), rng.choice((0, 0.12))
    return turned(rng, [radius * (1 + flare * layer) for layer in range(3)], 1)


def bottle(rng: Random) -> list[Part]:
    radius, shoulder = rng.uniform(0.17, 0.3), rng.uniform(0.55, 0.75)
    neck = disc(radius * 0.65, shoulder, shoulder + 0.1, 0) + disc(radius * 0.35, shoulder + 0.1, 1, 2)
    return turned(rng, [radius] * 3, shoulder) + neck


def ball(rng: Random) -> list[Part]:
    return turned(rng, [0.3, 0.46, 0.5, 0.46, 0.3], rng.uniform(0.7, 1.2))


def cone(rng: Random) -> list[Part]:
    radius = rng.uniform(0.25, 0.45)
    return turned(rng, [radius * (1 - layer / 5.5) for layer in range(5)], 1)


def vase(rng: Random) -> list[Part]:
    return turned(rng, [rng.uniform(0.12, 0.4) for _ in range(rng.randint(3, 5))], 1)


def lamp(rng: Random) -> list[Part]:
    shade, radius = rng.uniform(0.45, 0.7), rng.uniform(0.25, 0.5)
    top = disc(radius, shade, 1, 0) if rng.random() < 0.5 else [block(radius, radius, shade, 1, POINTED)]
    return disc(rng.uniform(0.15, 0.3), 0, 0.1, 1) + disc(rng.uniform(0.06, 0.15), 0.1, shade, 1) + top


def pyramid(rng: Random) -> list[Part]:
    half = rng.uniform(0.3, 0.6)
    return [block(half, half, 0, 1, POINTED)]


def house(rng: Random) -> list[Part]:
    half, eaves = rng.uniform(0.2, 0.5), rng.uniform(0.35, 0.7)
    return [block(half, half, 0, eaves, 0), block(half, half, eaves, 1, POINTED)]


def tower(rng: Random) -> list[Part]:
    tops = [0.0, *sorted(rng.uniform(0.2, 0.85) for _ in range(rng.randint(1, 3))), 1.0]
    return [
        Part(0, 0, rng.uniform(0.15, 0.4), rng.uniform(0.15, 0.4), tops[n], tops[n + 1], n % 3, rng.uniform(-0.5, 0.5))
        for n in range(len(tops) - 1)
    ]


def feet(x: float, y: float, half: float, top: float, coat: int) -> list[Part]:
    return [block(half, half, 0, top, coat, i * (x - half), j * (y - half)) for i in (-1, 1) for j in (-1, 1)]


def stool(rng: Random) -> list[Part]:
    half, seat = rng.uniform(0.3, 0.5), rng.uniform(0.4, 0.7)
    back = [block(0.05, half, seat + 0.2, seat + 0.7, 0, 0.05 - half)] * rng.randrange(2)
    return [*feet(half, half, rng.uniform(0.06, 0.1), seat, 1), block(half, half, seat, seat + 0.2, 0), *back]


def animal(rng: Random) -> list[Part]:
    half_y, belly, head = rng.uniform(0.15, 0.25), rng.uniform(0.12, 0.3), rng.uniform(0.12, 0.2)
    back = belly + rng.uniform(0.25, 0.4)
    body = block(0.4, half_y, belly, back, 0), block(head, head, back, back + 2 * head, rng.randrange(3), 0.35)
    return [*feet(0.4, half_y, 0.07, belly, 1), *body]


def doll(rng: Random) -> list[Part]:
    half_x, half_y, hips = rng.uniform(0.1, 0.2), rng.uniform(0.14, 0.25), rng.uniform(0.15, 0.4)
    legs = [block(half_x * 0.7, half_y * 0.4, 0, hips, 1, y=side * half_y * 0.55) for side in (-1, 1)]
    arms = [block(0.05, 0.05, hips + 0.1, 0.7, 0, y=side * (half_y + 0.05)) for side in (-1, 1)]
    return [*legs, *arms, block(half_x, half_y, hips, 0.72, 0), *disc(rng.uniform(0.11, 0.18), 0.72, 1, 2)]


def bag(rng: Random) -> list[Part]:
    half_x, half_y, top = rng.uniform(0.14, 0.3), rng.uniform(0.3, 0.5), rng.uniform(0.45, 0.85)
    handle = [block(0.03, 0.03, top, top + 0.14, 1, y=side * 0.17) for side in (-1, 1)]
    return [block(half_x, half_y, 0, top, 0), *handle, block(0.03, 0.2, top + 0.14, top + 0.2, 1)]


def lorry(rng: Random) -> list[Part]:
    half_y, load = rng.uniform(0.2, 0.3), rng.uniform(0.4, 0.7)
    body = block(0.32, half_y, 0.15, load, 0, -0.18), block(0.17, half_y, 0.15, rng.uniform(0.4, 0.7), 1, 0.33)
    return [*feet(0.42, half_y, 0.09, 0.15, 2), *body]


SHAPES: tuple[Callable[[Random], list[Part]], ...] = (
    *(carton, carton, drum, bottle, ball, cone, vase, lamp),
    *(pyramid, house, tower, stool, animal, doll, bag, lorry),
)
