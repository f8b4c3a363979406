"""Fills runs of pixels in one column.

A pixel is 0xSSBBGGRR, SS being its surface. For arithmetic, a colour is spread over three 16-bit fields of one
integer, so that one multiplication scales all its channels.
"""

from typing import NamedTuple

import numpy as np

from sim_train.kernels import Record, portable
from sim_train.render.builtin.hits import FAR_M, Eye
from sim_train.world import scene as sc
from sim_train.world.textures import LEVELS, SIDE

FIELDS = 0x00FF00FF00FF
OPAQUE = 256
FIXED = 65536  # texture coordinates step in these fractions of a texture pixel


class Canvas(NamedTuple):
    colour: np.ndarray  # int32 (height * width + padding,)
    inverse_depth: np.ndarray  # float32, the same shape
    textures: np.ndarray  # int32 (textures * LEVELS * SIDE * SIDE,)


class Coat(NamedTuple):
    """A material under some light, at one level of blur."""

    first: int
    second: int
    third: int
    texels: int  # where its pixels begin in the bank
    surface: int


class End(NamedTuple):
    """One end of a span."""

    row: float
    inverse_depth: float
    u: float  # in texture pixels
    v: float


@portable
def spread(colour: int) -> int:
    colour = np.int64(colour) & 0xFFFFFF
    return (colour | colour << 24) & FIELDS


@portable
def gather(fields: int) -> int:
    """The colour in fields that have each been multiplied by up to 256."""
    fields = fields >> 8 & FIELDS
    return (fields | fields >> 24) & 0xFFFFFF


@portable
def blend(old: int, new: int, weight: int) -> int:
    return gather(spread(old) * (OPAQUE - weight) + spread(new) * weight)


@portable
def coat_of(material: Record, light: float, level: int) -> Coat:
    lit, shade = material["lit"], OPAQUE if material["glows"] else int(OPAQUE * light)
    return Coat(
        spread(lit[0]) * shade >> 8 & FIELDS,
        spread(lit[1]) * shade >> 8 & FIELDS,
        spread(lit[2]) * shade >> 8 & FIELDS,
        (np.int64(material["texture"]) * LEVELS + level) * SIDE * SIDE,
        np.int64(material["surface"]),
    )


@portable
def mixed(canvas: Canvas, coat: Coat, texels: int, u: int, v: int) -> int:
    weights = np.int64(canvas.textures[np.uint64(texels + (u & SIDE - 1) * SIDE + (v & SIDE - 1))])
    return coat.first * (weights & 255) + coat.second * (weights >> 8 & 255) + coat.third * (weights >> 16)


@portable
def fill_span(
    eye: Eye, canvas: Canvas, column: int, top: End, bottom: End, coat: Coat, cover: int, fresh: bool
) -> None:
    """Draws a flat face between two ends, over `cover` of 256 parts of the column's width.

    Colour is blended by coverage and depth takes the nearest, as when the robot shrinks a large picture.
    With `fresh`, rows that the face covers wholly are replaced whatever they held.
    """
    samples, down = 1 << eye.bits, eye.height << eye.bits
    first, end = int(min(max(top.row * samples + 0.5, 0.0), down)), int(min(max(bottom.row * samples + 0.5, 0.0), down))
    if end <= first:
        return
    first_row, per_row = first >> eye.bits, 1 / max(bottom.row - top.row, 0.5)
    lead = (first_row + 0.5 - top.row) * per_row
    du, dv, nearer = bottom.u - top.u, bottom.v - top.v, bottom.inverse_depth - top.inverse_depth
    u, v = int((top.u + lead * du) * FIXED), int((top.v + lead * dv) * FIXED)
    u_step, v_step = int(du * per_row * FIXED), int(dv * per_row * FIXED)
    step, nearest = np.float32(nearer * per_row), np.float32(max(top.inverse_depth, bottom.inverse_depth))
    inverse = np.float32(top.inverse_depth + lead * nearer + abs(step) * (0.5 - 0.5 / samples))
    slack = np.float32(1 / (eye.focal_px * eye.z))  # the floor's pixel where a thing stands is a row's worth nearer
    opacity = int(cover * sc.GLASS_OPACITY) if coat.surface == sc.GLASS else cover
    labelled = OPAQUE if coat.surface in (sc.GLASS, sc.BLACK) else OPAQUE // 2
    whole_from, whole_to = (first + samples - 1) >> eye.bits, (end >> eye.bits) if opacity == OPAQUE else 0
    for row in range(first_row, ((end - 1) >> eye.bits) + 1):
        pixel, here = np.uint64(row * eye.width + column), min(inverse, nearest)
        new, behind = gather(mixed(canvas, coat, coat.texels, u >> 16, v >> 16)), canvas.inverse_depth[pixel]
        if whole_from <= row < whole_to:
            if fresh or here + slack > behind:
                canvas.colour[pixel] = new | coat.surface << 24
                canvas.inverse_depth[pixel] = here if fresh else max(here, behind)
        elif here + slack > behind:
            rows, old = min(end, (row + 1) << eye.bits) - max(first, row << eye.bits), np.int64(canvas.colour[pixel])
            surface = coat.surface if cover * rows >> eye.bits >= labelled else old >> 24
            canvas.colour[pixel] = blend(old, new, opacity * rows >> eye.bits) | surface << 24
            canvas.inverse_depth[pixel] = max(here, behind)
        inverse, u, v = inverse + step, u + u_step, v + v_step


@portable
def fill_plane(eye: Eye, canvas: Canvas, scene: sc.Scenes, column: int, first: int, end: int, is_floor: bool) -> None:
    """Draws the floor, or the ceiling, in rows `first` up to `end`."""
    info, material = scene.info[0], scene.materials[0 if is_floor else 1]
    coat, texels_per_m = coat_of(material, 1.0, 0), SIDE / material["repeat_m"]
    slope = (column + 0.5 - eye.width / 2) / eye.focal_px
    dx, dy = eye.cos + slope * eye.sin, eye.sin - slope * eye.cos
    x, y, per_cell = eye.x - info["origin_x"], eye.y - info["origin_y"], 1 / info["light_cell_m"]
    step = 1 / (eye.focal_px * (eye.z if is_floor else eye.z - info["ceiling_m"]))
    margin, levels_per_m = abs(step) * (0.5 - 0.5 / (1 << eye.bits)), 1.7 * texels_per_m / eye.focal_px
    u, v, du, dv = eye.x * texels_per_m + 2**20, eye.y * texels_per_m + 2**20, dx * texels_per_m, dy * texels_per_m
    i, j, di, dj = x * per_cell, y * per_cell, dx * per_cell, dy * per_cell
    inverse, mask = (first + 0.5 - eye.horizon_px) * step, sc.LIGHT_CELLS - 1
    for row in range(first, end):
        depth_m = 1 / max(inverse, 1 / FAR_M)
        texels = coat.texels + min(int(depth_m * levels_per_m), LEVELS - 1) * SIDE * SIDE
        fields = mixed(canvas, coat, texels, int(u + depth_m * du), int(v + depth_m * dv))
        if is_floor:
            light = scene.light[int(i + depth_m * di) & mask, int(j + depth_m * dj) & mask]
            fields = (fields >> 8 & FIELDS) * np.int64(light)
        pixel = np.uint64(row * eye.width + column)
        canvas.colour[pixel], canvas.inverse_depth[pixel] = gather(fields) | coat.surface << 24, inverse + margin
        inverse += step


@portable
def reflect(eye: Eye, canvas: Canvas, column: int, gloss: float) -> None:
    """Mirrors what stands on a glossy floor into the floor before it."""
    foot = eye.height
    while foot > 0 and canvas.colour[np.uint64((foot - 1) * eye.width + column)] >> 24 == sc.GLOSSY_FLOOR:
        foot -= 1
    weight, fade = int(gloss * FIXED), int(gloss * FIXED * 2 / eye.height)
    for down in range(min(eye.height - foot, foot, eye.height // 2)):
        pixel, mirrored = (
            np.uint64((foot + down) * eye.width + column),
            np.uint64((foot - 1 - down) * eye.width + column),
        )
        colour = blend(canvas.colour[pixel], canvas.colour[mirrored], (weight - fade * down) >> 8)
        canvas.colour[pixel] = colour | sc.GLOSSY_FLOOR << 24
