"""Gives each office of a generator some of a decor's surfaces and one of its lights. No wall or piece moves."""

import random
from pathlib import Path

import numpy as np

from sim_train.kernels import WORLD_SOURCES, compiled
from sim_train.world import palette
from sim_train.world.decor.file import FLOOR, FURNITURE, WALL, Decor, read_decor
from sim_train.world.generate import Generator
from sim_train.world.lighting import light_materials
from sim_train.world.scene import Scenes, scene_at
from sim_train.world.textures import blurred_levels, texture_weights

PRIMARIES = 0x0000FF, 0x00FF00, 0xFF0000  # mixed by a texture's three weights, these give back a colour picture
MATERIALS = {
    FLOOR: [palette.FLOOR],
    WALL: [palette.WALLS + member for member in range(palette.FAMILY)],
    FURNITURE: [family + member for family in (palette.WOOD, palette.METAL, palette.FABRIC) for member in (0, 1)],
}

relight = compiled(WORLD_SOURCES)(light_materials)


class Decorated:
    def __init__(self, generator: Generator, decor: Decor) -> None:
        self.boxes, self.cells, self._generator, self._decor = generator.boxes, generator.cells, generator, decor
        choices = {place: np.flatnonzero(decor.place == place).tolist() for place in MATERIALS}
        self._materials = [material for place in MATERIALS if choices[place] for material in MATERIALS[place]]
        self._choices = [choices[place] for place in MATERIALS if choices[place] for _ in MATERIALS[place]]

    def fill(self, scenes: Scenes, slot: int, seed: int) -> None:
        self._generator.fill(scenes, slot, seed)
        scene, rng = scene_at(scenes, slot), random.Random(f"decor {seed}")
        swatches = np.array([rng.choice(choices) for choices in self._choices], int)
        scene.materials["colours"][self._materials] = PRIMARIES
        scene.materials["texture"][self._materials] = len(texture_weights()) + swatches
        scene.materials["repeat_m"][self._materials] = self._decor.side_m[swatches]
        scene.info["light_colour"] = self._decor.lights[rng.randrange(len(self._decor.lights))]
        relight(scene)


def decorated(generator: Generator, decor_path: str | None) -> tuple[Generator, np.ndarray]:
    """The generator to use, and the bank of textures that its materials index."""
    if decor_path is None:
        return generator, texture_weights()
    decor = read_decor(Path(decor_path))
    textures = np.array([*texture_weights(), *(blurred_levels(pixels / 255) for pixels in decor.pixels)])
    return Decorated(generator, decor), textures
