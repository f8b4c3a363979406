"""A grid-world scene, in the layout of THOR's HDF5 dumps. A state is one place on the grid with one heading."""

from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from policy.errors import InputError

FORMAT_VERSION = 1  # an attribute of our files; the published dumps have none
FORWARD, RIGHT, LEFT, BACKWARD = range(4)
ACTIONS = 4
COLLISION = UNREACHABLE = -1
FEATURES = 2048
MAX_STATES = 10_000

# "N" is the number of states; any other name stands for any size.
SHAPES: dict[str, tuple[int | str, ...]] = {
    "location": ("N", 2),
    "rotation": ("N",),
    "graph": ("N", ACTIONS),
    "shortest_path_distance": ("N", "N"),
    "resnet_feature": ("N", "samples", FEATURES),
    "observation": ("N", "height", "width", 3),
}


class Scene(NamedTuple):
    name: str
    features: np.ndarray  # (states, 2048)
    graph: np.ndarray  # (states, actions): the next state, or COLLISION
    weights: str  # of the ResNet that made the features


def read_scene(path: Path) -> Scene:
    """The features and the graph are all that the study needs; the other four keys are checked, and left on disk."""
    if not path.is_file():
        raise InputError(f"{path}: no such scene file")
    try:
        with h5py.File(path, "r") as file:
            if (version := str(file.attrs.get("format_version", FORMAT_VERSION))) != str(FORMAT_VERSION):
                raise InputError(f"{path}: format {version} is newer than this turtleseek; upgrade")
            _check_shapes(path, file)
            features = file["resnet_feature"][:, 0].astype(np.float32)
            graph, weights = file["graph"][()], str(file.attrs.get("weights", "Keras"))
    except OSError as error:
        raise InputError(f"{path}: not a whole HDF5 file ({' '.join(str(error).split())})") from error
    if not np.isfinite(features).all():
        raise InputError(f"{path}: `resnet_feature` holds a value that is not finite")
    if not np.isin(graph, np.arange(COLLISION, len(graph))).all():
        raise InputError(f"{path}: `graph` may hold only whole numbers from -1 to {len(graph) - 1}")
    return Scene(path.stem, features, graph.astype(np.int64), weights)


def _check_shapes(path: Path, file: h5py.File) -> None:
    for key in SHAPES:
        if not isinstance(file.get(key), h5py.Dataset):
            raise InputError(f"{path}: the key `{key}` is missing")
        if file[key].dtype.kind not in "iuf" or not file[key].shape:
            raise InputError(f"{path}: `{key}` is not an array of numbers")
    # The length that most keys have, so that the message names the odd one out.
    lengths = [len(file[key]) for key in SHAPES]
    states = max(lengths, key=lengths.count)
    if not 2 <= states <= MAX_STATES:
        raise InputError(f"{path}: a scene has 2 to {MAX_STATES:,} states, and this has {states:,}")
    for key, pattern in SHAPES.items():
        shape, wanted = file[key].shape, [states if size == "N" else size for size in pattern]
        if len(shape) != len(wanted) or not all(
            size > 0 if isinstance(want, str) else size == want for size, want in zip(shape, wanted, strict=True)
        ):
            raise InputError(f"{path}: `{key}` has shape {shape}, and should have ({', '.join(map(str, wanted))})")


def distances_to(graph: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """[from, target]: the fewest steps, or UNREACHABLE."""
    reached = np.arange(len(graph))[:, None] == targets
    distance, moves = np.where(reached, 0, UNREACHABLE), graph != COLLISION
    for steps in range(1, len(graph)):
        fresh = (reached[graph] & moves[..., None]).any(1) & ~reached
        if not fresh.any():
            break
        distance[fresh] = steps
        reached |= fresh
    return distance
