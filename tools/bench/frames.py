"""Checks against real frames: the simulated sensor's statistics beside theirs, and a policy's claims on them."""

import itertools
import math
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from policy.errors import InputError
from policy.observation import shrink
from policy.runtime import Policy
from sim_train.sim import cpu
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings
from sim_train.world import scene as sc
from sim_train.world.presets import FIRST_UNSEEN_SEED
from tools.look import Pair, look, saved_pair

PASTE_M = 0.8  # from the camera to the pyramid's centre
SIMULATED_FRAMES = 200


def real_pairs(folder: Path, policy: Policy) -> list[Pair]:
    """Each `NAME_depth.png` with its `NAME_rgb.*`."""
    names = [path.name.removesuffix("_depth.png") for path in sorted(folder.glob("*_depth.png"))]
    colours = [next(folder.glob(f"{name}_rgb.*"), None) for name in names]
    if not names or None in colours:
        raise InputError(f"{folder}: needs pairs of pictures named NAME_rgb.png (or .jpg) and NAME_depth.png")
    return [
        saved_pair(policy, rgb, folder / f"{name}_depth.png") for name, rgb in zip(names, colours, strict=True) if rgb
    ]


def simulated_pairs(count: int) -> list[Pair]:
    """The first view of each of some offices."""
    with closing(Batch(SimSettings(), count, itertools.count(FIRST_UNSEEN_SEED))) as batch:
        batch.step()
        return list(zip(batch.image[..., :3], batch.signals.depth_mm, strict=True))


def statistics(rgb: np.ndarray, depth_mm: np.ndarray) -> dict[str, float]:
    """Of one 80x60 pair. Roughness is the typical second difference along a row, which a smooth surface lacks."""
    grey, steps = rgb.mean(2), 1e6 / 2.92 / np.where(depth_mm > 0, depth_mm, np.nan)
    bends = abs(np.diff(steps, 2))
    return {
        "holes_percent": 100 * float((depth_mm == 0).mean()),
        "inner_holes_percent": 100 * float((depth_mm[3:-3, 3:-4] == 0).mean()),
        "depth_roughness_steps": float(bends[bends < 5].mean()) if (bends < 5).any() else math.nan,
        "brightness": float(grey.mean()),
        "contrast": float(grey.std()),
        "saturation": float(cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2HSV)[..., 1].mean()),
        "colour_roughness": float(np.median(abs(np.diff(grey, 2)))),
    }


def spread(pairs: list[Pair]) -> dict[str, list[float]]:
    """Each statistic's 5th, 50th and 95th percentile."""
    rows = [statistics(*pair) for pair in pairs]
    return {name: np.nanpercentile([row[name] for row in rows], (5, 50, 95)).round(2).tolist() for name in rows[0]}


def paste_pyramid(pair: Pair, seed: int) -> Pair:
    """Draws that seed's target alone, as the robot's camera sees it, and lays it over a real pair."""
    height, width = pair[1].shape
    with closing(Batch(SimSettings(width=width, height=height), 1, iter((seed,)))) as batch:
        batch.step()
        scene, rng = batch.scene(0), np.random.default_rng(seed)
        scene.boxes[0], scene.info["boxes"] = scene.boxes[scene.info[0]["boxes"] - 1], 1
        sc.bound_groups(scene)
        camera, yaw = batch.state.views.cameras[0], rng.uniform(-math.pi, math.pi)
        camera["x"], camera["y"], _ = sc.offset((scene.boxes[0]["x"], scene.boxes[0]["y"], yaw), -PASTE_M, 0.0)
        camera["yaw"] = yaw + rng.uniform(-0.25, 0.25)
        batch.run(cpu.RENDER)
        colour, inverse = batch.clean_colour[0], batch.clean_inverse_depth[0]
    target = colour[..., 3] == sc.TARGET
    depth_mm = np.where(target, 1000 / inverse.clip(0.1), pair[1]).astype(np.uint16)
    return np.where(target[..., None], colour[..., :3], pair[0]), depth_mm


def claims_on(pairs: list[Pair], policy: Policy, pastes: int) -> dict[str, int]:
    """Each frame is shown alone, as `look` shows it."""
    seeds = itertools.count(FIRST_UNSEEN_SEED)
    pasted = [look(policy, *paste_pyramid(pair, next(seeds))).found for pair in pairs for _ in range(pastes)]
    claimed = sum(look(policy, *pair).found for pair in pairs)
    return {"frames": len(pairs), "claimed": claimed, "pasted": len(pasted), "pasted_claimed": sum(pasted)}


def bench_frames(folder: Path, policy: Policy, pastes: int) -> dict[str, dict]:
    pairs = real_pairs(folder, policy)
    return {
        "real": spread([shrink(*pair) for pair in pairs]),
        "simulated": spread(simulated_pairs(SIMULATED_FRAMES)),
        "claims": claims_on(pairs, policy, pastes),
    }
