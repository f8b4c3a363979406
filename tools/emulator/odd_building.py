"""A building unlike any in training, for showing what fine-tuning does. Nothing of it may reach the trainer."""

from pathlib import Path

import numpy as np

from sim_train.sim.settings import BaseSettings, CameraSettings, SimSettings
from sim_train.world.decor.file import FLOOR, FURNITURE, WALL, Decor, write_decor
from sim_train.world.presets import WorldSettings
from sim_train.world.textures import SIDE

LAMPS = (1.0, 0.72, 0.38), (1.0, 0.78, 0.45)  # amber
CARPET = (170, 40, 50), (40, 60, 150), (215, 180, 60), (40, 120, 80)
PAPERS = ((235, 225, 200), (190, 50, 50), (50, 110, 190)), ((60, 150, 90), (230, 210, 70), (240, 235, 225))
UPHOLSTERY = (200, 60, 150), (30, 30, 60), (240, 140, 30)
SLUGGISH = BaseSettings(dead_time_s=(0.22, 0.22), lag_s=(0.3, 0.3), speed_gain=(0.8, 0.8), turn_gain=(0.65, 0.65))


def harlequin(colours: tuple[tuple[int, int, int], ...], diamonds: int) -> np.ndarray:
    u, v = np.mgrid[:SIDE, :SIDE] * diamonds / SIDE
    return np.array(colours, np.uint8)[(np.floor(u + v) + 2 * np.floor(u - v)).astype(int) % len(colours)]


def odd_building(folder: Path) -> SimSettings:
    """Drawn by MuJoCo: a waxed harlequin floor, loud wallpaper, amber lamps, and a base that is slow to answer."""
    swatches = [
        (harlequin(CARPET, 2), 1.0, FLOOR),
        *((harlequin(paper, 3), 1.5, WALL) for paper in PAPERS),
        (harlequin(UPHOLSTERY, 3), 0.6, FURNITURE),
    ]
    pixels, side_m, place = zip(*swatches, strict=True)
    decor = Decor(np.array(pixels), np.array(side_m, "f4"), np.array(place, "u1"), np.array(LAMPS, "f4"))
    folder.mkdir(parents=True, exist_ok=True)
    write_decor(path := folder.absolute() / "odd-building.safetensors", decor)
    camera = CameraSettings(glossy_holes=(0.35, 0.35), hole_share=(0.05, 0.05))
    return SimSettings(
        decor=str(path), renderer="mujoco", base=SLUGGISH, camera=camera, world=WorldSettings(glossy_share=1.0)
    )
