"""Draws a batch through a player."""

import functools
import itertools

import numpy as np

from sim_train.render.interface import Views
from sim_train.render.mesh import build_mesh
from sim_train.render.unity import protocol
from sim_train.render.unity.player import Player
from sim_train.world.scene import scene_at

SLOTS = 1 << 32  # of the player's, for each renderer
SUPERSAMPLED_WIDTH = 160  # a narrower picture is drawn with 2 x 2 samples in a pixel
STRIP_SAMPLES = 1 << 20  # read back at once, at most
STRIP_ROWS = 4096  # and so, when the player rounds it up, within every GPU's largest texture

_numbers = itertools.count()


class UnityRenderer:
    """A `Renderer`. Several may share a player, each with slots of its own."""

    def __init__(self, player: Player) -> None:
        first = next(_numbers) * SLOTS
        self.player, self._slots = player, range(first, first + SLOTS)

    def draw(
        self, views: Views, envs: np.ndarray, rgb: np.ndarray, inverse_depth: np.ndarray, blank: bool = False
    ) -> None:
        """With `blank` the player draws nothing, which leaves the cost of the transport."""
        height, width = inverse_depth.shape[1:]
        samples = 1 + (width < SUPERSAMPLED_WIDTH)
        fitting = min(STRIP_ROWS // (samples * height), STRIP_SAMPLES // (samples**2 * height * width))
        step = min(self.player.settings.frames_per_read, fitting)
        records, seeds = protocol.view_records(views, envs, self._slots.start), views.scenes.info["seed"][views.slots]

        def draw_some(some: slice) -> None:
            chosen = envs[some]
            for env, slot, seed in zip(
                chosen.tolist(), records["slot"][some].tolist(), seeds[chosen].tolist(), strict=True
            ):
                if self.player.seeds.get(slot) != seed:
                    scene = scene_at(views.scenes, views.slots[env])
                    mesh = build_mesh(scene, views.movers[env], views.textures)
                    self.player.ask(protocol.LOAD, protocol.pack_office(slot, scene.info[0], mesh), 0)
                    self.player.seeds[slot] = seed
            request = protocol.pack_views(records[some], width, height, 0 if blank else samples)
            reply = self.player.ask(protocol.DRAW, request, len(chosen) * height * width * protocol.BYTES_PER_PIXEL)
            protocol.unpack_frames(reply, chosen, rgb, inverse_depth)
            if self.player.calibrated and not blank and not inverse_depth[chosen[-1]].any():
                raise ConnectionError("its pictures have gone blank")  # as when it loses its GPU, and reports nothing

        for start in range(0, len(envs), step):
            self.player.persist(functools.partial(draw_some, slice(start, start + step)))

    def close(self) -> None:
        self.player.free(self._slots)
