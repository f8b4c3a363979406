"""An office as textured triangles, for any renderer that draws those. Nothing here is lit.

Axes are the scene's: right-handed, z up, in metres. A triangle's corners run anticlockwise as seen from outside.
"""

from typing import NamedTuple

import numpy as np

from sim_train.kernels import Record
from sim_train.world import scene as sc
from sim_train.world.palette import CEILING, FLOOR

MARGIN_M = 0.5  # of floor and ceiling, beyond the outermost box
SQUARE = np.array(((-1, -1), (1, -1), (1, 1), (-1, 1)))
UP = np.eye(3)[2]
FACES = np.array(((1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)))  # a pyramid's order, then lids
ACROSS = np.vstack((np.cross(UP, FACES[:4]), FACES[0], FACES[0]))  # the way that u runs on each
RISING = np.cross(FACES, ACROSS)  # and v
CUBE = FACES[:, None] + SQUARE[:, :1] * ACROSS[:, None] + SQUARE[:, 1:] * RISING[:, None]
# A pyramid's face has a fourth corner in the middle of its base, so that every face is a quadrilateral.
SLOPE_UV = np.array(((0, 0), (0.5, 0), (1, 0), (0.5, 1)))
SLOPES = np.stack((CUBE[:4, 0], FACES[:4] - UP, CUBE[:4, 1], np.tile(UP, (4, 1))), axis=1)
HALVES = np.array(((0, 1, 3), (1, 2, 3)))


class Part(NamedTuple):
    """Faces of one material. They share no vertices, so that each is shaded flat."""

    material: int
    vertices: np.ndarray  # float32 (n, 3)
    uv: np.ndarray  # float32 (n, 2): a texture repeats, and (0, 0) is the start of its first row
    triangles: np.ndarray  # int32 (n / 2, 3)


class Finish(NamedTuple):
    pixels: np.ndarray  # uint8 RGB [v, u]
    opacity: float
    glows: bool


class Mesh(NamedTuple):
    parts: list[Part]  # one for each material that stands in the office
    movers: list[Part]  # one for each box of each person, about the point (x, y, 0) of that box and facing +x
    finishes: dict[int, Finish]  # by material


def build_mesh(scene: sc.Scenes, movers: np.ndarray, textures: np.ndarray) -> Mesh:
    """`scene` is one office, `movers` its row of `Views.movers` in any pose, and `textures` is `Views.textures`."""
    info = scene.info[0]
    boxes = scene.boxes[: info["boxes"]]
    standing, pits = boxes[boxes["shape"] != sc.PIT], boxes[boxes["shape"] == sc.PIT]
    faces = _solids(scene, standing), _hollows(scene, pits), _planes(scene, boxes, pits)
    materials, corners, uv = map(np.concatenate, zip(*faces, strict=True))
    parts = [_part(number, corners[materials == number], uv[materials == number]) for number in np.unique(materials)]
    limbs = movers[: info["people"] * sc.PERSON_BOXES].copy()
    limbs["x"], limbs["y"], limbs["cos"], limbs["sin"] = 0, 0, 1, 0
    moving = [_part(limb["material"][0], *_solids(scene, limb)[1:]) for limb in limbs[:, None]]
    finishes = {part.material: _finish(scene.materials[part.material], textures) for part in parts + moving}
    return Mesh(parts, moving, finishes)


Faces = tuple[np.ndarray, np.ndarray, np.ndarray]  # materials (n,), corners (n, 4, 3) and uv (n, 4, 2)


def _part(material: int, corners: np.ndarray, uv: np.ndarray) -> Part:
    triangles = (4 * np.arange(len(corners))[:, None, None] + HALVES).reshape(-1, 3).astype(np.int32)
    return Part(int(material), corners.reshape(-1, 3).astype("f4"), uv.reshape(-1, 2).astype("f4"), triangles)


def _finish(material: Record, textures: np.ndarray) -> Finish:
    colours = material["colours"][:, None] >> np.array((0, 8, 16)) & 255
    pixels = textures[material["texture"], 0, ..., :3].swapaxes(0, 1) @ (colours / 255)
    opacity = sc.GLASS_OPACITY if material["surface"] == sc.GLASS else 1.0
    return Finish(np.ascontiguousarray(pixels, np.uint8), opacity, bool(material["glows"]))


def _stretch(boxes: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The faces of a shape within the cube from -1 to 1, fitted to each box: in the box's axes, and in the scene's."""
    box = boxes[:, None, None]
    x, y = unit[..., 0] * box["half_x"], unit[..., 1] * box["half_y"]
    z = np.where(unit[..., 2] > 0, box["top"], box["bottom"])
    placed = box["x"] + x * box["cos"] - y * box["sin"], box["y"] + x * box["sin"] + y * box["cos"], z
    return np.stack((x, y, z), axis=-1), np.stack(placed, axis=-1)


def _cuboids(scene: sc.Scenes, boxes: np.ndarray, shown: np.ndarray) -> Faces:
    """The faces that `shown` (boxes, 6) picks."""
    local, corners = _stretch(boxes, CUBE)
    uv = local @ np.stack((ACROSS, RISING), axis=-1) / scene.materials["repeat_m"][boxes["material"], None, None, None]
    return boxes["material"][shown.nonzero()[0]], corners[shown], uv[shown]


def _solids(scene: sc.Scenes, boxes: np.ndarray) -> Faces:
    pyramids, boxes = boxes[boxes["shape"] == sc.PYRAMID], boxes[boxes["shape"] != sc.PYRAMID]
    shown = np.ones((len(boxes), 6), bool)
    shown[:, 4], shown[:, 5] = boxes["top"] < np.float32(scene.info[0]["ceiling_m"]), boxes["bottom"] > 0
    materials, corners, uv = _cuboids(scene, boxes, shown)
    return (
        np.concatenate((materials, (pyramids["material"][:, None] + np.arange(4)).ravel())),
        np.concatenate((corners, _stretch(pyramids, SLOPES)[1].reshape(-1, 4, 3))),
        np.concatenate((uv, np.tile(SLOPE_UV, (4 * len(pyramids), 1, 1)))),
    )


def _hollows(scene: sc.Scenes, pits: np.ndarray) -> Faces:
    """A pit is a box without a lid, seen from inside."""
    materials, corners, uv = _cuboids(scene, pits, np.tile(FACES[:, 2] <= 0, (len(pits), 1)))
    return materials, corners[:, ::-1], uv[:, ::-1]


def _planes(scene: sc.Scenes, boxes: np.ndarray, pits: np.ndarray) -> Faces:
    """The floor, in rectangles round its pits, and the ceiling."""
    outline, holes = (_stretch(each, CUBE[4:5])[1][:, 0, :, :2] for each in (boxes, pits))
    bounds = np.array((outline.min((0, 1)) - MARGIN_M, outline.max((0, 1)) + MARGIN_M))
    xs, ys = (np.unique(np.append(holes[..., axis], bounds[:, axis])) for axis in range(2))
    right, upper = (SQUARE > 0).T.astype(int)
    tiles = [np.column_stack((xs[i + right], ys[j + upper])) for i, j in np.ndindex(len(xs) - 1, len(ys) - 1)]
    tiles = [tile for tile in tiles if all(sc.gap_m(pit, *tile.mean(0)) > 0 for pit in pits)]
    plan = np.array([*tiles, np.column_stack((bounds[right, 0], bounds[upper, 1]))[::-1]])
    materials = np.array([FLOOR] * len(tiles) + [CEILING])
    z = np.repeat((materials == CEILING)[:, None] * scene.info[0]["ceiling_m"], 4, axis=1)
    return materials, np.dstack((plan, z)), plan / scene.materials["repeat_m"][materials, None, None]
