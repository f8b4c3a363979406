"""Draws an office's light, and bakes it for the built-in renderer."""

import math

import numpy as np

from sim_train.kernels import Record, jitable
from sim_train.world import scene as sc
from sim_train.world.chance import uniform


@jitable
def choose_light(info: Record) -> None:
    bearing, elevation = uniform(-math.pi, math.pi), uniform(0.6, 1.4)
    info["to_light"][0] = math.cos(bearing) * math.cos(elevation)
    info["to_light"][1] = math.sin(bearing) * math.cos(elevation)
    info["to_light"][2] = math.sin(elevation)
    warmth = uniform(-0.15, 0.25)
    info["light_colour"][0], info["light_colour"][2] = min(1.0, 1 + warmth), min(1.0, 1 - warmth)
    info["light_colour"][1] = 1 - abs(warmth) * uniform(0.2, 0.7)
    info["ambient"] = uniform(0.4, 0.8)


@jitable
def cast_shadow(scene: sc.Scenes, box: Record, darkness: float, shade: np.ndarray) -> None:
    """Darkens the floor under a box, shifted away from the light and softer the higher the box hangs."""
    info, cell_m = scene.info[0], scene.info[0]["light_cell_m"]
    height_m = (box["bottom"] + min(box["top"], 1.0)) / 2
    shift_x = info["origin_x"] + cell_m / 2 + 0.5 * height_m * info["to_light"][0]
    shift_y = info["origin_y"] + cell_m / 2 + 0.5 * height_m * info["to_light"][1]
    soft_m = 0.1 + 0.2 * height_m
    reach_x = abs(box["cos"]) * box["half_x"] + abs(box["sin"]) * box["half_y"] + soft_m
    reach_y = abs(box["sin"]) * box["half_x"] + abs(box["cos"]) * box["half_y"] + soft_m
    x, y = box["x"] - shift_x, box["y"] - shift_y
    for i in range(max(int((x - reach_x) / cell_m), 0), min(int((x + reach_x) / cell_m) + 1, sc.LIGHT_CELLS)):
        for j in range(max(int((y - reach_y) / cell_m), 0), min(int((y + reach_y) / cell_m) + 1, sc.LIGHT_CELLS)):
            cover = 1 - sc.gap_m(box, i * cell_m + shift_x, j * cell_m + shift_y) / soft_m
            shade[i, j] = max(int(shade[i, j]), int(255 * darkness * cover))


@jitable
def bake_light(scene: sc.Scenes) -> None:
    info = scene.info[0]
    info["light_cell_m"] = max(info["size_x"], info["size_y"], 10.0) / sc.LIGHT_CELLS
    shade, darkness = np.zeros_like(scene.light), uniform(0.15, 0.55)
    for box in scene.boxes[: info["boxes"]]:
        if box["shape"] in (sc.BOX, sc.PYRAMID) and box["bottom"] < 1 and min(box["half_x"], box["half_y"]) > 0.07:
            cast_shadow(scene, box, darkness, shade)
    pools, depth = np.empty((2, sc.LIGHT_CELLS), np.int32), uniform(0.02, 0.16)
    for axis in range(2):
        phase, turn = uniform(0, 2 * math.pi), 2 * math.pi * info["light_cell_m"] / uniform(2, 8)
        for cell in range(sc.LIGHT_CELLS):
            pools[axis, cell] = 256 * (1 - depth * (1 + math.sin(phase + turn * cell)))
    light = scene.light
    for i in range(sc.LIGHT_CELLS):
        for j in range(sc.LIGHT_CELLS):
            light[i, j] = (pools[0, i] * pools[1, j] * (255 - shade[i, j])) >> 16
    light_materials(scene)


@jitable
def light_materials(scene: sc.Scenes) -> None:
    info = scene.info[0]
    for material in scene.materials:
        for colour in range(3):
            material["lit"][colour] = 0
            for channel in range(3):
                level = (material["colours"][colour] >> 8 * channel & 255) * info["light_colour"][channel]
                material["lit"][colour] |= int(level) << 8 * channel
