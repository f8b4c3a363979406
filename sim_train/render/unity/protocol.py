"""The messages to and from a player. docs/unity.md gives their layout."""

import struct

import numpy as np

from sim_train.kernels import PORTABLE_OPTIONS, Record, compiled
from sim_train.render.interface import Views
from sim_train.render.mesh import Mesh
from sim_train.world import scene as sc

VERSION = "1"
HEADER = struct.Struct("<iI")  # the kind, and the bytes that follow
MAX_BYTES = 64 << 20
DONE, HELLO, LOAD, FREE, DRAW, USAGE, FAILED = range(7)

MOVERS = sc.MAX_PEOPLE * sc.PERSON_BOXES
VIEW_DTYPE = np.dtype([("slot", "<i8"), ("camera", "<f4", 6), ("movers", "<f4", (MOVERS, 3))])
BYTES_PER_PIXEL = 5
DEPTH_UNITS = 4096  # in one inverse metre


def pack_office(slot: int, info: Record, mesh: Mesh) -> bytes:
    light = *info["to_light"], *info["light_colour"], info["ambient"]
    pieces = [struct.pack("<q7f3H", slot, *light, len(mesh.finishes), len(mesh.parts), len(mesh.movers))]
    for finish in mesh.finishes.values():
        height, width, _ = finish.pixels.shape
        pieces += struct.pack("<iifi", width, height, finish.opacity, finish.glows), finish.pixels.tobytes()
    materials = list(mesh.finishes)
    for part in mesh.parts + mesh.movers:
        pieces.append(struct.pack("<iii", materials.index(part.material), len(part.vertices), len(part.triangles)))
        pieces += part.vertices.tobytes(), part.uv.tobytes(), part.triangles.tobytes()
    return b"".join(pieces)


def view_records(views: Views, envs: np.ndarray, first_slot: int) -> np.ndarray:
    records, movers = np.empty(len(envs), VIEW_DTYPE), views.movers[envs]
    records["slot"] = first_slot + views.slots[envs]
    records["camera"] = views.cameras[envs, None].view("f8")
    places = records["movers"]
    places[..., 0], places[..., 1], places[..., 2] = movers["x"], movers["y"], np.arctan2(movers["sin"], movers["cos"])
    return records


def pack_views(records: np.ndarray, width: int, height: int, samples: int) -> bytes:
    """`samples` along a pixel's side are 1 or 2. With 0 the player draws nothing, but replies at the usual length."""
    return struct.pack("<5H", width, height, samples, MOVERS, len(records)) + records.tobytes()


def unpack_frames(reply: np.ndarray, envs: np.ndarray, rgb: np.ndarray, inverse_depth: np.ndarray) -> None:
    shape, colour_bytes = (len(envs), *rgb.shape[1:3]), len(envs) * rgb[0].size
    colours, depths = reply[:colour_bytes].reshape(*shape, 3), reply[colour_bytes:].view("<u2").reshape(shape)
    _scatter(colours, depths, envs, rgb, inverse_depth)


@compiled(("sim_train/render/unity/protocol.py",), **PORTABLE_OPTIONS)
def _scatter(colours: np.ndarray, depths: np.ndarray, envs: np.ndarray, rgb: np.ndarray, inverse: np.ndarray) -> None:
    """The simulator keeps a fourth byte beside each colour, and numpy is slow to step over it."""
    for frame, env in enumerate(envs):
        for row in range(depths.shape[1]):
            sent, kept, units, metric = colours[frame, row], rgb[env, row], depths[frame, row], inverse[env, row]
            for at in range(len(units)):
                kept[at, 0], kept[at, 1], kept[at, 2] = sent[at, 0], sent[at, 1], sent[at, 2]
            for at in range(len(units)):
                metric[at] = np.float32(units[at]) * np.float32(1 / DEPTH_UNITS)
