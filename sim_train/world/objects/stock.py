"""Gives each office of a generator five objects. No wall or piece of furniture moves.

An object's role is 0 if it is sought, and 1 to 4 if not. Its surface is TARGET plus its role.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from policy.errors import InputError
from policy.goal import GOAL_SIDE, read_goal
from sim_train.world import palette
from sim_train.world import scene as sc
from sim_train.world import textures as tx
from sim_train.world.episode import PYRAMID_HALF_M, PYRAMID_HEIGHT_M
from sim_train.world.generate import Generator
from sim_train.world.objects import placing
from sim_train.world.objects.shapes import MAX_PARTS
from sim_train.world.objects.things import COATS, Thing, carton_wearing, make_thing
from sim_train.world.presets import WorldSettings

OBJECTS = 5
GREY = 0x606060


def joined(things: Sequence[Thing]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([thing.parts for thing in things]), np.cumsum([len(thing.parts) for thing in things])


def furniture_of(scene: sc.Scenes) -> int:
    """How many boxes come before the objects, or before the pyramids."""
    boxes = scene.boxes[: scene.info[0]["boxes"]]
    return int(((boxes["material"] < palette.OBJECTS) & (boxes["shape"] != sc.PYRAMID)).sum())


def spots_of(scene: sc.Scenes) -> np.ndarray:
    """(OBJECTS, 2): about where the object of each role stands."""
    boxes = scene.boxes[furniture_of(scene) : scene.info[0]["boxes"]]
    roles = (boxes["material"] - palette.OBJECTS) // COATS
    return np.column_stack([np.bincount(roles, boxes[axis]) / np.bincount(roles) for axis in "xy"])


def exhibit(scene: sc.Scenes, things: Sequence[Thing], places: np.ndarray) -> None:
    """Stands these, in the order of their roles, in place of any objects or pyramids. Clearance does not change."""
    scene.info["boxes"] = furniture_of(scene)
    for role, thing in enumerate(things):
        materials = scene.materials[palette.OBJECTS + COATS * role :][:COATS]
        materials[:], materials["surface"] = thing.materials, sc.TARGET + role
    placing.stand(scene, *joined(things), places)


def unmask(scene: sc.Scenes) -> None:
    """Shows the object that is sought as the pyramid, and the others in grey."""
    info, first = scene.info[0], furniture_of(scene)
    boxes, half_m = scene.boxes[first : info["boxes"]], (PYRAMID_HALF_M, PYRAMID_HALF_M)
    others, place = boxes[boxes["material"] >= palette.OBJECTS + COATS], (info["target_x"], info["target_y"], 0.0)
    boxes[: len(others)], info["boxes"] = others, first + len(others)
    if len(others) < len(boxes):
        sc.add_box(scene, place, half_m, (0.0, PYRAMID_HEIGHT_M), palette.TARGET, sc.PYRAMID)
    scene.materials["colours"][palette.OBJECTS :] = GREY
    placing.refresh(scene)


def as_texture(goal: np.ndarray) -> np.ndarray:
    """The middle half of a goal picture, laid so that it is centred and upright on the side of a box."""
    middle = goal[GOAL_SIDE // 4 : -GOAL_SIDE // 4, GOAL_SIDE // 4 : -GOAL_SIDE // 4]
    pixels = cv2.resize(middle, (tx.SIDE, tx.SIDE))[::-1].swapaxes(0, 1)
    return tx.blurred_levels(np.roll(pixels, tx.SIDE // 2, 0) / 255)


class Stocked:
    def __init__(
        self, generator: Generator, textures: np.ndarray, world: WorldSettings, swap: bool, photo: str | None
    ) -> None:
        self.boxes, self.cells = generator.boxes + OBJECTS * MAX_PARTS, generator.cells
        self._generator, self._world, self._sought = generator, world, int(swap)
        self._carton = carton_wearing(len(textures)) if photo else None
        self.textures = np.array([*textures, as_texture(read_goal(Path(photo)))]) if photo else textures

    def fill(self, scenes: sc.Scenes, slot: int, seed: int) -> None:
        self._generator.fill(scenes._replace(boxes=scenes.boxes[:, : self._generator.boxes]), slot, seed)
        scene, things = sc.scene_at(scenes, slot), [make_thing(seed, number) for number in range(OBJECTS)]
        has_target = scene.info[0]["boxes"] - furniture_of(scene) == 2
        things[self._sought] = self._carton or things[self._sought]
        places = placing.find_places(scene, *joined(things), self._world.robot_height_m)
        if not len(places):
            raise InputError(f"the office of seed {seed} has no room for {OBJECTS} objects")
        order = [self._sought, *(number for number in range(OBJECTS) if number != self._sought)]
        things, places = [things[number] for number in order], places[order]
        if not has_target:
            things[0] = things[0]._replace(parts=things[0].parts[:0])
        exhibit(scene, things, places)
        placing.seek(scene, *places[0, :2])
