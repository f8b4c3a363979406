"""Checks a renderer against known geometry. Each check returns whether it passed, and what it saw."""

import functools
import math
import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from policy.errors import InputError
from policy.observation import HEIGHT, WIDTH
from sim_train.render.studio import BANDED, BANDS, BLUE, ENVS, EYE_M, GREEN, GREY, RED, Block, Picture, Shot, Studio
from sim_train.render.unity.player import Player
from sim_train.render.unity.renderer import UnityRenderer
from sim_train.sim.settings import UnitySettings
from sim_train.world.palette import GLASS
from sim_train.world.textures import SIDE

MARKER = Block(RED, ahead_m=2, left_m=0.75, up_m=0.5, half_m=0.12)
TOLERANCE_PX = 0.75
TOLERANCE = 0.01  # of a depth
AGREEING = 0.95  # of the pixels of generated offices; the rest lie on outlines
MEMORY_ROUNDS = 12  # of ENVS offices. A heap grows in steps and a leak steadily, so the median round counts
LEAK_BYTES = 50_000  # for each office, which is several times this large
TIMED_S = 0.5
ROW, COLUMN = 0, 1
MIDDLE = HEIGHT // 2, WIDTH // 2

Finding = tuple[bool, str]


class Check(msgspec.Struct, frozen=True):
    name: str
    passed: bool
    seen: str


def pinhole(shot: Shot, block: Block) -> tuple[float, float]:
    """The row and column at which a block's middle belongs."""
    level = block.ahead_m * math.cos(shot.yaw) + block.left_m * math.sin(shot.yaw)
    left = block.left_m * math.cos(shot.yaw) - block.ahead_m * math.sin(shot.yaw)
    ahead = level * math.cos(shot.tilt_rad) - block.up_m * math.sin(shot.tilt_rad)
    up = level * math.sin(shot.tilt_rad) + block.up_m * math.cos(shot.tilt_rad)
    focal_px = WIDTH / 2 / shot.half_width
    return HEIGHT / 2 - focal_px * up / ahead, WIDTH / 2 - focal_px * left / ahead


def marker_places(studio: Studio, shot: Shot) -> tuple[np.ndarray, np.ndarray]:
    """The marker's row and column in the colour picture and in the depth picture, and where it belongs."""
    marked, bare = studio.shoot(shot._replace(blocks=(MARKER,)), shot)
    redness = (marked.rgb[..., 0].astype(float) - marked.rgb[..., 1] - 20).clip(0)
    weights = np.array((redness, marked.inverse_depth > 1.2 * bare.inverse_depth))
    with np.errstate(invalid="ignore"):  # a marker that is missing lies at NaN
        places = (weights[:, None] * (np.indices(redness.shape) + 0.5)).sum((2, 3)) / weights.sum((1, 2))[:, None]
    return places, np.array(pinhole(shot, MARKER))


def marker_lands(shot: Shot, axis: int, studio: Studio) -> Finding:
    places, expected = marker_places(studio, shot)
    return bool((abs(places - expected)[:, axis] < TOLERANCE_PX).all()), (
        f"a marker for {('row', 'column')[axis]} {expected[axis]:.1f} "
        f"is at {places[0, axis]:.1f} in colour and {places[1, axis]:.1f} in depth"
    )


def field_of_view(studio: Studio) -> Finding:
    """Distances from the middle, which a flip or a mirror leaves alone."""
    both = [marker_places(studio, Shot(half_width=half_width)) for half_width in (0.48, 0.7)]
    error_px = np.max([abs(abs(places - MIDDLE) - abs(expected - MIDDLE)) for places, expected in both])
    return error_px < TOLERANCE_PX, f"at two fields of view, a marker is off by {error_px:.1f} pixels at most"


def winding(studio: Studio) -> Finding:
    (picture,) = studio.shoot(Shot((Block(GREEN, 1, half_m=0.3, thick_m=1), Block(RED, 3))))
    nearness, colour = picture.inverse_depth[MIDDLE], picture.rgb[MIDDLE]
    return abs(nearness - 1) < 0.2 and shows(colour, 1), (
        f"a green box from 1 to 2 m, before a red one, has the colour {colour.tolist()} at {metres(nearness):.2f} m"
    )


def depth_scale(studio: Studio) -> Finding:
    walls_m = np.array((0.1, 0.5, 2, 8))
    seen_m = np.array([metres(each.inverse_depth[MIDDLE[ROW]]) for each in studio.shoot(*map(wall_at, walls_m))])
    error = abs(seen_m / walls_m[:, None] - 1).max()
    return error < TOLERANCE, f"walls from 0.1 to 8 m away are off by {error:.1%} at most, from edge to edge"


def colour(studio: Studio) -> Finding:
    pictures = studio.shoot(*(Shot((Block(material, 2),)) for material in (RED, GREEN, BLUE, GREY)))
    *primaries, grey = (picture.rgb[MIDDLE].tolist() for picture in pictures)
    right = all(shows(primary, channel) for channel, primary in enumerate(primaries))
    neutral = 85 < min(grey) <= max(grey) < min(min(grey) + 8, 160)
    return right and neutral, f"red, green, blue and mid-grey are {', '.join(map(str, (*primaries, grey)))}"


def texture(studio: Studio) -> Finding:
    shot = Shot((Block(BANDED, 1, half_m=1),))
    (picture,) = studio.shoot(shot)
    heights_m = EYE_M + (HEIGHT / 2 - np.arange(HEIGHT) - 0.5) * shot.half_width / (WIDTH / 2)
    expected = studio.batch.state.views.textures[BANDS, 0, :, :, 2].mean(0)[(heights_m % 1 * SIDE).astype(int)]
    with np.errstate(invalid="ignore"):
        likeness = np.corrcoef(expected, picture.rgb.mean((1, 2)))[0, 1]
    return likeness > 0.7, f"a banded panel correlates {likeness:.2f} with its texture"


def glass(studio: Studio) -> Finding:
    (picture,) = studio.shoot(Shot((Block(GLASS, 1), Block(BLUE, 2))))
    nearness, colour = picture.inverse_depth[MIDDLE], picture.rgb[MIDDLE]
    return abs(nearness - 1) < 0.2 and shows(colour, 2), (
        f"glass at 1 m, before a blue box, has the colour {colour.tolist()} at {metres(nearness):.2f} m"
    )


def isolation(studio: Studio) -> Finding:
    shots = Shot((MARKER,)), Shot((Block(BLUE, 1),), light=(0.2, 0.6, 0.2))
    alone = [studio.shoot(shot)[0] for shot in shots]
    together = studio.shoot(*shots)
    again = studio.draw(range(1, -1, -1))[::-1]
    studio.batch.state.views.cameras[0]["yaw"] = 0.2
    (turned,) = studio.draw(range(1))
    promises = {
        "an office looks the same beside another": all(map(same, alone, together)),
        "a pose repeats its frame": all(map(same, together, again)),
        "a new pose gives a new frame": not same(turned, together[0]),
        "each office has its own light": together[1].rgb[..., 0].mean() < 0.5 * together[0].rgb[..., 0].mean(),
    }
    broken = [f"not so that {promise}" for promise, kept in promises.items() if not kept]
    return not broken, "; ".join(broken) or "offices under different lights leave each other alone, and poses repeat"


def offices(studio: Studio) -> Finding:
    studio.furnish()
    agreeing = []
    for _ in range(3):
        studio.walk()
        for ours, builtin in zip(studio.draw(), studio.draw_builtin(), strict=True):
            agreeing.append(np.isclose(ours.inverse_depth, builtin.inverse_depth, rtol=0.05).mean())
    share = statistics.fmean(agreeing)
    return share > AGREEING, f"in generated offices, {share:.1%} of depths are within 5% of the built-in renderer's"


def memory(studio: Studio) -> Finding:
    held = []
    for _ in range(MEMORY_ROUNDS):
        studio.furnish()
        studio.draw()
        held.append(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE"))
        if isinstance(studio.renderer, UnityRenderer):
            held[-1] += studio.renderer.player.usage()[0]
    growth = float(np.median(np.diff(held))) / ENVS
    return growth < LEAK_BYTES, f"over {MEMORY_ROUNDS * ENVS} offices, it grows by {growth / 1000:.0f} kB with each"


def wall_at(wall_m: float) -> Shot:
    return Shot(wall_m=wall_m)


def metres(inverse_depth: np.ndarray) -> np.ndarray:
    return 1 / np.maximum(inverse_depth, 1e-3)


def shows(colour: np.ndarray | list[int], channel: int) -> bool:
    return bool(colour[channel] > 100 and np.delete(colour, channel).max() < colour[channel] / 2)


def same(one: Picture, other: Picture) -> bool:
    return np.allclose(one.rgb, other.rgb.astype(int), atol=2) and np.allclose(one[1], other[1], rtol=1e-3)


CHECKS: dict[str, Callable[[Studio], Finding]] = {
    "row order": functools.partial(marker_lands, Shot(), ROW),
    "mirroring": functools.partial(marker_lands, Shot(), COLUMN),
    "field of view": field_of_view,
    "yaw": functools.partial(marker_lands, Shot(yaw=0.5), COLUMN),
    "tilt": functools.partial(marker_lands, Shot(tilt_rad=0.05), ROW),
    "winding": winding,
    "depth scale": depth_scale,
    "colour": colour,
    "texture": texture,
    "glass": glass,
    "isolation": isolation,
    "offices": offices,
    "memory": memory,
}


def run_check(name: str, studio: Studio) -> Check:
    passed, seen = CHECKS[name](studio)
    return Check(name, bool(passed), seen)


def frames_per_s(studio: Studio) -> float:
    """In generated offices that are loaded already."""
    studio.furnish()
    studio.draw()
    began_s, frames = time.perf_counter(), 0
    while (taken_s := time.perf_counter() - began_s) < TIMED_S:
        frames += len(studio.draw())
    return frames / taken_s


@functools.cache
def calibrated_player(settings: UnitySettings) -> Player:
    """One player serves the whole process, and draws nothing for it until it has passed every check."""
    player = Player(settings)
    print(f"Calibrating {player.name} ({player.description}).", file=sys.stderr)
    with closing(UnityRenderer(player)) as renderer, closing(Studio(renderer)) as studio:
        for name in CHECKS:
            if not (check := run_check(name, studio)).passed:
                player.stop()
                raise InputError(
                    f"the player fails calibration at {name}: {check.seen}; "
                    "`turtleseek calibrate --renderer unity` shows every check"
                )
        print(f"Calibration passed, at {frames_per_s(studio):,.0f} frames a second.", file=sys.stderr)
    player.calibrated = True
    return player
