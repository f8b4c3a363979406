"""Fills runs of pixels in one column.

A pixel is 0xSSBBGGRR, SS being its surface. For arithmetic, a colour is spread over three 16-bit fields of one
integer, so that one multiplication scales all its channels.
"""

from typing import NamedTuple

import numpy as np

from sim_train.kernels import Record, f32, i64, portable
from sim_train.render.builtin.hits import FAR_M, Eye
from sim_train.world import scene as sc
from sim_train.world.textures import LEVELS, SIDE

FIELDS = 0x00FF00FF00FF
OPAQUE = 256
FIXED = 65536  # texture coordinates step in these fractions of a texture pixel


class Canvas(NamedTuple):
    colour: np.ndarray  # int32 (height * width + padding,)
    inverse_depth: np.ndarray  # float32, the same shape
    textures: np.ndarray  # uint8 (textures * LEVELS * SIDE * SIDE, 4)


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
    colour = i64(colour) & 0xFFFFFF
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
        (i64(material["texture"]) * LEVELS + level) * SIDE * SIDE,
        i64(material["surface"]),
    )


@portable
def mixed(canvas: Canvas, coat: Coat, texel: int) -> int:
    weights, at = canvas.textures, np.uint64(texel)
    first, second, third = i64(weights[at, 0]), i64(weights[at, 1]), i64(weights[at, 2])
    return coat.first * first + coat.second * second + coat.third * third


@portable
def wrapped(fixed: int) -> int:
    return fixed >> 16 & SIDE - 1


@portable
def fill_upright(
    canvas: Canvas, pixels: tuple[int, int, int], coat: Coat, v: int, v_step: int, inverse: float, hides_to: float
) -> None:
    """The commonest case of `fill_span`, kept tight: whole pixels of an opaque face at one depth, along one u."""
    (pixel, end, stride), surface = pixels, coat.surface << 24
    while pixel < end:
        if canvas.inverse_depth[np.uint64(pixel)] < hides_to:
            canvas.colour[np.uint64(pixel)] = gather(mixed(canvas, coat, coat.texels + wrapped(v))) | surface
            canvas.inverse_depth[np.uint64(pixel)] = inverse
        pixel, v = pixel + stride, v + v_step


@portable
def fill_span(
    eye: Eye, canvas: Canvas, column: int, top: End, bottom: End, coat: Coat, cover: int, fresh: bool
) -> None:
    """Draws a flat face between two ends, over `cover` of 256 parts of the column's width.

    Colour is blended by coverage and depth takes the nearest, as when the robot shrinks a large picture.
    With `fresh`, rows that the face covers wholly are replaced whatever they held.
    """
    samples, down = 1 << eye.bits, eye.height << eye.bits
    first = int(min(max(top.row * samples + 0.5, 0.0), down))
    end = int(min(max(bottom.row * samples + 0.5, 0.0), down))
    if end <= first:
        return
    row, per_row = first >> eye.bits, 1 / max(bottom.row - top.row, 0.5)
    lead = (row + 0.5 - top.row) * per_row
    du, dv, nearer = bottom.u - top.u, bottom.v - top.v, bottom.inverse_depth - top.inverse_depth
    u, v = int((top.u + lead * du) * FIXED), int((top.v + lead * dv) * FIXED)
    u_step, v_step = int(du * per_row * FIXED), int(dv * per_row * FIXED)
    step, nearest = f32(nearer * per_row), f32(max(top.inverse_depth, bottom.inverse_depth))
    inverse = f32(top.inverse_depth + lead * nearer + abs(step) * (0.5 - 0.5 / samples))
    slack = f32(1 / (eye.focal_px * eye.z))  # the floor's pixel where a thing stands is a row's worth nearer
    opacity = int(cover * sc.GLASS_OPACITY) if coat.surface == sc.GLASS else cover
    labelled = OPAQUE if coat.surface == sc.GLASS or coat.surface == sc.BLACK else OPAQUE // 2
    whole_from, whole_to = (first + samples - 1) >> eye.bits, (end >> eye.bits) if opacity == OPAQUE else 0
    while row << eye.bits < end:
        texel, whole = coat.texels + wrapped(u) * SIDE, whole_from <= row < whole_to
        if whole and nearer == 0 and u_step == 0:
            pixels = row * eye.width + column, whole_to * eye.width, eye.width
            strip = Coat(coat.first, coat.second, coat.third, texel, coat.surface)
            fill_upright(canvas, pixels, strip, v, v_step, inverse, f32(1e9 if fresh else inverse + slack))
            row, v = whole_to, v + (whole_to - row) * v_step
            continue
        pixel, here = np.uint64(row * eye.width + column), min(inverse, nearest)
        behind = f32(0) if whole and fresh else canvas.inverse_depth[pixel]
        if here + slack > behind:
            rows, old = min(end, (row + 1) << eye.bits) - max(first, row << eye.bits), i64(canvas.colour[pixel])
            surface = coat.surface if cover * rows >> eye.bits >= labelled else old >> 24
            new = gather(mixed(canvas, coat, texel + wrapped(v)))
            canvas.colour[pixel] = blend(old, new, opacity * rows >> eye.bits) | surface << 24
            canvas.inverse_depth[pixel] = max(here, behind)
        row, inverse, u, v = row + 1, inverse + step, u + u_step, v + v_step


@portable
def fill_plane(eye: Eye, canvas: Canvas, scene: sc.Scenes, columns: np.ndarray, is_floor: bool) -> None:
    """Draws the floor from each column's `floor_from` down, or the ceiling down to its `ceiling_to`, row by row."""
    info, material = scene.info[0], scene.materials[0 if is_floor else 1]
    first, end = eye.height if is_floor else 0, eye.height if is_floor else 0
    for column in range(eye.lane, eye.width, eye.lanes):
        first, end = min(first, columns[column]["floor_from"]), max(end, columns[column]["ceiling_to"])
    coat, texels_per_m, per_cell = coat_of(material, 1.0, 0), SIDE / material["repeat_m"], 1 / info["light_cell_m"]
    per_row = 1 / (eye.focal_px * (eye.z if is_floor else eye.z - info["ceiling_m"]))
    slope, surface = (eye.lane + 0.5 - eye.width / 2) / eye.focal_px, coat.surface << 24
    for row in range(first, end):
        inverse = max((row + 0.5 - eye.horizon_px) * per_row, 1 / FAR_M)
        depth_m, nearest = 1 / inverse, f32(inverse + abs(per_row) * (0.5 - 0.5 / (1 << eye.bits)))
        texels = coat.texels + min(int(1.7 * depth_m * texels_per_m / eye.focal_px), LEVELS - 1) * SIDE * SIDE
        x, y = eye.x + depth_m * (eye.cos + slope * eye.sin), eye.y + depth_m * (eye.sin - slope * eye.cos)
        dx, dy = depth_m * eye.sin * eye.lanes / eye.focal_px, -depth_m * eye.cos * eye.lanes / eye.focal_px
        uv, uv_step = paired(x, y, texels_per_m), paired(dx, dy, texels_per_m)
        ij, ij_step = paired(x - info["origin_x"], y - info["origin_y"], per_cell), paired(dx, dy, per_cell)
        for column in range(eye.lane, eye.width, eye.lanes):
            bounds = columns[np.uint64(column)]
            if row >= bounds["floor_from"] if is_floor else row < bounds["ceiling_to"]:
                fields = mixed(canvas, coat, texels + wrapped(uv >> 32) * SIDE + wrapped(uv))
                if is_floor:
                    light = scene.light[ij >> 48 & sc.LIGHT_CELLS - 1, ij >> 16 & sc.LIGHT_CELLS - 1]
                    fields = (fields >> 8 & FIELDS) * i64(light)
                pixel = np.uint64(row * eye.width + column)
                canvas.colour[pixel], canvas.inverse_depth[pixel] = gather(fields) | surface, nearest
            uv, ij = uv + uv_step, ij + ij_step


@portable
def paired(x: float, y: float, per_m: float) -> int:
    """Two fixed-point coordinates in one integer, so that one addition steps both."""
    return (int(x * per_m * FIXED) << 32) + int(y * per_m * FIXED)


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
