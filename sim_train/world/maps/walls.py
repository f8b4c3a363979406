"""Traces the edge of a map's floor as straight walls."""

from collections.abc import Iterator

import cv2
import numpy as np

from policy.errors import InputError
from sim_train.world import scene as sc

MAX_WALLS = 40_000  # boxes are numbered in 16 bits, furniture included
MAX_EDGE_POINTS = 2_000_000
HALF_WALL_M = 0.01  # thin, so as not to come through a wall that is one cell thick
OVERLAP_M = 0.005  # at each end, so that no ray slips through a joint
POST_M = 0.21  # an island no wider than this is one box
STRAY_M = 0.045  # a wall strays from the cells' edge by at most this, or STRAY_CELLS if that is more
STRAY_CELLS = 0.6
PINCH_M = 0.02  # and by only this into a tight passage


def trace_walls(floor: np.ndarray, tight: np.ndarray, cell_m: float) -> np.ndarray:
    """Boxes whose faces lie on the edge of `floor` [y, x], which must not touch its array's border."""
    stray_m = max(STRAY_M, STRAY_CELLS * cell_m)
    too_many = InputError(f"it needs over {MAX_WALLS:,} wall pieces; crop it, or clean away its speckle")
    # On a lattice of half cells, the solid cells' outline runs along their true edges, and diagonal walls stay shut.
    lattice = np.zeros((2 * floor.shape[0] + 1, 2 * floor.shape[1] + 1), np.uint8)
    lattice[1::2, 1::2] = ~floor
    outlines, _ = cv2.findContours(cv2.dilate(lattice, np.ones((3, 3))), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    if len(outlines) > MAX_WALLS or sum(map(len, outlines)) > MAX_EDGE_POINTS:
        raise too_many
    pieces: list[tuple[complex, complex, float]] = []  # middle, half the length as a vector, half the thickness
    for outline in outlines:
        if not outline[0].any():  # the array's border
            continue
        middles = outline[outline.sum(2) % 2 == 1]  # of the cells' sides, which smooths the stairs of a slanted wall
        if np.ptp(middles, axis=0).max() * cell_m / 2 <= POST_M:
            (x, y), (length, width), degrees = cv2.minAreaRect(outline)
            half = length * cell_m / 4 * np.exp(1j * np.radians(degrees))
            pieces.append((complex(x, y) * cell_m / 2, half, width * cell_m / 4))
            continue
        middles = np.roll(middles, -np.argmax(middles.sum(1)), axis=0)  # start at a corner
        x, y = np.vstack((middles, middles[:1])).T
        inward_m = np.where(tight[y // 2, x // 2], PINCH_M, stray_m)
        for start, end in _straighten((x + 1j * y) * cell_m / 2, inward_m, stray_m):
            along = (end - start) / abs(end - start)
            middle = (start + end) / 2 - 1j * along * HALF_WALL_M
            pieces.append((middle, (end - start) / 2 + along * OVERLAP_M, HALF_WALL_M))
            if len(pieces) > MAX_WALLS:
                raise too_many
    middle, half, half_y = np.array(pieces).T
    walls = np.zeros(len(pieces), sc.BOX_DTYPE)
    walls["x"], walls["y"], walls["half_x"], walls["half_y"] = middle.real, middle.imag, abs(half), half_y.real
    walls["cos"], walls["sin"], walls["shape"] = half.real / abs(half), half.imag / abs(half), sc.WALL
    return _in_compact_groups(walls)


def _straighten(ring: np.ndarray, inward_m: np.ndarray, outward_m: float) -> Iterator[tuple[complex, complex]]:
    """Douglas-Peucker on a closed ring of points x + iy, floor on its left, with a tolerance for each side."""
    farthest = int(np.argmax(abs(ring - ring[0])))
    spans = [(0, farthest), (farthest, len(ring) - 1)]
    while spans:
        first, last = spans.pop()
        chord = ring[last] - ring[first]
        local = (ring[first : last + 1] - ring[first]) * (abs(chord) / chord)
        beyond_m = np.maximum(-local.real, local.real - abs(chord))
        excess_m = np.maximum(np.maximum(local.imag, beyond_m) - outward_m, -local.imag - inward_m[first : last + 1])
        worst = int(excess_m.argmax())
        if excess_m[worst] > 0:
            spans += [(first, first + worst), (first + worst, last)]
        else:
            yield ring[first], ring[last]


def _in_compact_groups(walls: np.ndarray) -> np.ndarray:
    """Halves the walls across their wider spread, again and again, into whole groups."""
    if len(walls) <= sc.GROUP:
        return walls
    walls = walls[np.argsort(max(walls["x"], walls["y"], key=np.ptp), kind="stable")]
    middle = -(-len(walls) // (2 * sc.GROUP)) * sc.GROUP
    return np.concatenate((_in_compact_groups(walls[:middle]), _in_compact_groups(walls[middle:])))
