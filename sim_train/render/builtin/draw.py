"""Draws each column from the far wall forwards."""

import math

import numpy as np

from sim_train.kernels import Record, portable
from sim_train.render.builtin.hits import Eye, find_hits, ray, what_of
from sim_train.render.builtin.spans import OPAQUE, Canvas, End, coat_of, fill_plane, fill_span, reflect
from sim_train.world import scene as sc
from sim_train.world.textures import LEVELS, SIDE


@portable
def row_of(eye: Eye, z_m: float, inverse_depth: float) -> float:
    return eye.horizon_px - eye.focal_px * (z_m - eye.z) * inverse_depth


@portable
def light_on(eye: Eye, scene: sc.Scenes, box: Record, normal: tuple[float, float, float], hit: Record) -> float:
    """From 0 to 1, on a face whose normal is given in the box's axes. It shares the shadow of the floor before it."""
    info = scene.info[0]
    light_x, light_y = sc.to_local(box, info["to_light"][0], info["to_light"][1])
    facing = normal[0] * light_x + normal[1] * light_y + normal[2] * info["to_light"][2]
    depth_m, per_cell = hit["near_m"] - 0.1, 1 / info["light_cell_m"]
    i = int((eye.x + depth_m * (eye.cos + hit["slope"] * eye.sin) - info["origin_x"]) * per_cell)
    j = int((eye.y + depth_m * (eye.sin - hit["slope"] * eye.cos) - info["origin_y"]) * per_cell)
    pool = 0.5 + scene.light[i & sc.LIGHT_CELLS - 1, j & sc.LIGHT_CELLS - 1] / 512
    return pool * (info["ambient"] + (1 - info["ambient"]) * (0.5 + 0.5 * facing))


@portable
def level_for(texels_per_pixel: float) -> int:
    return (
        int(texels_per_pixel > 1.7)
        + int(texels_per_pixel > 3.5)
        + int(texels_per_pixel > 7)
        + int(texels_per_pixel > 14)
    )


@portable
def draw_box(
    eye: Eye, canvas: Canvas, scene: sc.Scenes, column: int, box: Record, hit: Record, cover: int, fresh: bool
) -> None:
    material, near_m = scene.materials[box["material"]], np.float64(hit["near_m"])
    (x, y, dx, dy), axis = ray(eye, box, hit["slope"]), what_of(hit)[1]
    across, along, normal = dx, y + near_m * dy, (-math.copysign(1.0, dx), 0.0, 0.0)
    if axis:
        across, along, normal = dy, x + near_m * dx, (0.0, -math.copysign(1.0, dy), 0.0)
    inverse, texels_per_m = 1 / near_m, SIDE / material["repeat_m"]
    # A face seen at a slant comes nearer towards one side of the pixel, and blurs.
    per_across = 1 / (abs(across) + 1e-3)
    slant = abs((dx if axis else dy) * per_across)
    nearest = inverse * (1 + min(slant * max(cover / OPAQUE - 1 / (1 << eye.bits), 0.0) * 0.5 / eye.focal_px, 0.05))
    level = level_for(near_m * texels_per_m / eye.focal_px * min(per_across, 2.0))
    coat, u = coat_of(material, light_on(eye, scene, box, normal, hit), level), along * texels_per_m
    top = End(row_of(eye, box["top"], inverse), nearest, u, box["top"] * texels_per_m)
    bottom = End(row_of(eye, box["bottom"], inverse), nearest, u, box["bottom"] * texels_per_m)
    fill_span(eye, canvas, column, top, bottom, coat, cover, fresh)
    if box["top"] < eye.z or box["bottom"] > eye.z:
        from_above, far = box["top"] < eye.z, 1 / max(hit["far_m"], near_m)
        z_m = box["top"] if from_above else box["bottom"]
        front, back = End(row_of(eye, z_m, inverse), inverse, 0.0, 0.0), End(row_of(eye, z_m, far), far, 0.0, 0.0)
        if abs(front.row - back.row) > 0.1:
            light = light_on(eye, scene, box, (0.0, 0.0, 1.0 if from_above else -1.0), hit)
            top, bottom = (back, front) if from_above else (front, back)
            fill_span(eye, canvas, column, top, bottom, coat_of(material, light, LEVELS - 1), cover, False)


@portable
def on_pyramid(eye: Eye, box: Record, x: float, y: float, depth_m: float, axis: int) -> End:
    """The point of a pyramid's surface above (x, y)."""
    rise = 1 - max(abs(x), abs(y)) / box["half_x"]
    u = SIDE / 2 * (1 + (x if axis else y) / box["half_x"])
    row = row_of(eye, box["bottom"] + rise * (box["top"] - box["bottom"]), 1 / depth_m)
    return End(row, 1 / depth_m, min(max(u, 0.0), SIDE - 0.5), rise * (SIDE - 1))


@portable
def draw_pyramid(eye: Eye, canvas: Canvas, scene: sc.Scenes, column: int, box: Record, hit: Record, cover: int) -> None:
    """The ray climbs over up to three faces, passing from one to the next above a diagonal of the base."""
    x, y, dx, dy = ray(eye, box, hit["slope"])
    near_m, far_m = np.float64(hit["near_m"]), max(np.float64(hit["far_m"]), np.float64(hit["near_m"]))
    one, other = (y - x) / (dx - dy + 1e-12), (-y - x) / (dx + dy + 1e-12)
    stops = near_m, min(max(min(one, other), near_m), far_m), min(max(max(one, other), near_m), far_m), far_m
    height_m = box["top"] - box["bottom"]
    slant_m = math.sqrt(height_m * height_m + box["half_x"] * box["half_x"])
    out, up = height_m / slant_m, box["half_x"] / slant_m
    for piece in range(3):
        start_m, stop_m = stops[2 - piece], stops[3 - piece]
        middle_x, middle_y = x + dx * (start_m + stop_m) / 2, y + dy * (start_m + stop_m) / 2
        axis = int(abs(middle_y) > abs(middle_x))
        sign = math.copysign(1.0, middle_y if axis else middle_x)
        normal = (0.0, sign * out, up) if axis else (sign * out, 0.0, up)
        material = scene.materials[box["material"] + axis + (2 if sign < 0 else 0)]
        level = level_for(near_m * SIDE / height_m / eye.focal_px)
        top = on_pyramid(eye, box, x + dx * stop_m, y + dy * stop_m, stop_m, axis)
        bottom = on_pyramid(eye, box, x + dx * start_m, y + dy * start_m, start_m, axis)
        coat = coat_of(material, light_on(eye, scene, box, normal, hit), level)
        fill_span(eye, canvas, column, top, bottom, coat, cover, False)


@portable
def draw_pit(eye: Eye, canvas: Canvas, scene: sc.Scenes, column: int, box: Record, hit: Record, cover: int) -> None:
    near, far, material = 1 / hit["near_m"], 1 / hit["far_m"], scene.materials[box["material"]]
    lower = eye.z / (eye.z - box["bottom"])  # a ray meets the lower floor at this share of the inverse depth
    rim, brink = End(row_of(eye, 0.0, far), far, 0.0, 0.0), End(row_of(eye, 0.0, near), near * lower, 0.0, 0.0)
    far_floor = End(rim.row, far * lower, 0.0, 0.0)
    fill_span(eye, canvas, column, far_floor, brink, coat_of(material, 0.6, LEVELS - 1), cover, True)
    foot = End(min(row_of(eye, box["bottom"], far), brink.row), far, 0.0, 0.0)
    fill_span(eye, canvas, column, rim, foot, coat_of(material, 0.45, LEVELS - 1), cover, False)


@portable
def find_backdrop(eye: Eye, scene: sc.Scenes, column: Record, hits: np.ndarray) -> None:
    """Cuts a column's hits off at the wall that completes its cover, and finds where floor and ceiling meet that."""
    walled, count, whole = 0, 0, (1 << (1 << eye.bits)) - 1
    while walled != whole and count < column["count"]:
        number, _, samples = what_of(hits[count])
        if number < len(scene.boxes) and scene.boxes[number]["shape"] == sc.WALL:
            walled |= samples
        count += 1
    inverse = 1 / hits[count - 1]["near_m"] if walled == whole else 0.0
    column["count"], column["walled"] = count, walled == whole
    column["floor_from"] = int(min(max(row_of(eye, 0.0, inverse), 0.0), eye.height))
    column["ceiling_to"] = math.ceil(min(max(row_of(eye, scene.info[0]["ceiling_m"], inverse), 0.0), eye.height))


@portable
def draw(eye: Eye, canvas: Canvas, scene: sc.Scenes, movers: np.ndarray, columns: np.ndarray, hits: np.ndarray) -> None:
    """Fills this lane's columns of the canvas. `columns` and `hits` are scratch space."""
    find_hits(eye, scene, movers, columns, hits)
    for column in range(eye.lane, eye.width, eye.lanes):
        find_backdrop(eye, scene, columns[column], hits[column])
    fill_plane(eye, canvas, scene, columns, False)
    fill_plane(eye, canvas, scene, columns, True)
    for column in range(eye.lane, eye.width, eye.lanes):
        last = columns[column]["count"] - 1
        for place in range(last, -1, -1):
            hit = hits[column, place]
            number, _, samples = what_of(hit)
            box = scene.boxes[number] if number < len(scene.boxes) else movers[number - len(scene.boxes)]
            cover = ((samples & 1) + (samples >> 1 & 1) + (samples >> 2 & 1) + (samples >> 3)) * OPAQUE >> eye.bits
            if box["shape"] == sc.PYRAMID:
                draw_pyramid(eye, canvas, scene, column, box, hit, cover)
            elif box["shape"] == sc.PIT:
                draw_pit(eye, canvas, scene, column, box, hit, cover)
            else:  # the backdrop is drawn at full width, so that no seam between walls leaks
                backdrop = place == last and columns[column]["walled"] != 0
                draw_box(eye, canvas, scene, column, box, hit, OPAQUE if backdrop else cover, backdrop)
        if scene.info[0]["gloss"] > 0:
            reflect(eye, canvas, column, scene.info[0]["gloss"])
