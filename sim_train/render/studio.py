"""Sets of known geometry, drawn by the renderer under test."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from sim_train.render.interface import Renderer
from sim_train.sim import cpu
from sim_train.sim import state as st
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings
from sim_train.world import palette
from sim_train.world import scene as sc
from sim_train.world import textures as tx
from sim_train.world.decor.dressing import relight
from sim_train.world.presets import FIRST_UNSEEN_SEED, WorldSettings

ENVS = 16
EYE_M, CEILING_M = 1.5, 3.0
# The materials of a set. All others, and so its walls, are GREY.
RED, GREEN, BLUE, BANDED, GREY = range(palette.PRINTS, palette.PRINTS + 5)
PAINTS = {RED: 0x0000FF, GREEN: 0x00FF00, BLUE: 0xFF0000, BANDED: (0, 0, 0xFFFFFF)}
BANDS = tx.BOOKS * tx.VARIANTS


class Block(NamedTuple):
    """A box, by the middle of its face towards a camera that looks along +x."""

    material: int
    ahead_m: float
    left_m: float = 0.0
    up_m: float = 0.0
    half_m: float = 0.2
    thick_m: float = 0.01


class Shot(NamedTuple):
    blocks: tuple[Block, ...] = ()
    yaw: float = 0.0
    tilt_rad: float = 0.0
    half_width: float = 0.55
    wall_m: float = 4.0
    light: tuple[float, float, float] = (1, 1, 1)


class Picture(NamedTuple):
    rgb: np.ndarray
    inverse_depth: np.ndarray


class Studio:
    """`renderer` is None for the built-in one. Any other gets blank arrays, so that it cannot pass by doing nothing."""

    def __init__(self, renderer: Renderer | None) -> None:
        settings = SimSettings(preset="people", world=WorldSettings(panel_share=0.5, step_share=0.5))
        self.batch, self.renderer = Batch(settings, ENVS, threads=1), renderer
        self._set_numbers = itertools.count(FIRST_UNSEEN_SEED)  # in place of seeds, which tell a renderer to reload
        self.furnish()

    def furnish(self) -> None:
        """Puts a new generated office in every slot."""
        self.batch.restart()

    def walk(self) -> None:
        """Lets the people move, and turns each robot a little."""
        self.batch.signals.command[:] = 0, 1.2, 0
        self.batch.run(cpu.ADVANCE)
        self.batch.signals.outcome[:] = st.RUNNING

    def shoot(self, *shots: Shot) -> list[Picture]:
        """Builds a set in each of the first slots, and draws them all at once."""
        for env, shot in enumerate(shots):
            self._build(env, shot)
        return self.draw(range(len(shots)))

    def draw(self, envs: range = range(ENVS)) -> list[Picture]:
        if not self.renderer:
            return self.draw_builtin(envs)
        rgb, inverse_depth = np.zeros_like(self.batch.clean_colour), np.zeros_like(self.batch.clean_inverse_depth)
        self.renderer.draw(self.batch.state.views, np.array(envs), rgb[..., :3], inverse_depth)
        return [Picture(rgb[env, ..., :3], inverse_depth[env]) for env in envs]

    def draw_builtin(self, envs: range = range(ENVS)) -> list[Picture]:
        batch = self.batch
        batch.state.robots["dropped"] = 0
        batch.run(cpu.RENDER)
        return [Picture(batch.clean_colour[env, ..., :3].copy(), batch.clean_inverse_depth[env].copy()) for env in envs]

    def close(self) -> None:
        self.batch.close()

    def _build(self, env: int, shot: Shot) -> None:
        scene = self.batch.scene(env)
        info, materials = scene.info[0], scene.materials
        info["seed"], info["ceiling_m"] = next(self._set_numbers), CEILING_M
        info["boxes"] = info["people"] = info["gloss"] = 0
        # The sun is behind the camera, and the wall there is too far back to shade anything.
        info["to_light"], info["light_colour"], info["ambient"] = (-math.sqrt(0.5), 0, math.sqrt(0.5)), shot.light, 0.6
        scene.light[:] = 255
        materials["colours"], materials["texture"], materials["repeat_m"] = 0x808080, 0, 1
        materials["surface"], materials["glows"] = sc.MATT, 0
        materials["surface"][palette.GLASS], materials["glows"][palette.CEILING] = sc.GLASS, 1
        materials["texture"][BANDED] = BANDS
        for material, colours in PAINTS.items():
            materials["colours"][material] = colours
        relight(scene)
        for x in (shot.wall_m + 0.1, -6):
            sc.add_box(scene, (x, 0, 0), (0.1, 12), (0, CEILING_M), GREY, sc.WALL)
        for material, ahead_m, left_m, up_m, half_m, thick_m in shot.blocks:
            heights = EYE_M + up_m - half_m, EYE_M + up_m + half_m
            sc.add_box(scene, (ahead_m + thick_m / 2, left_m, 0), (thick_m / 2, half_m), heights, material, sc.BOX)
        sc.bound_groups(scene)
        self.batch.state.views.cameras[env] = 0, 0, EYE_M, shot.yaw, shot.tilt_rad, shot.half_width
