"""The decor file: small pictures of a building's surfaces, and the colours of its light."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from policy.durable import write_atomically
from policy.errors import InputError
from sim_train.world.textures import SIDE

FORMAT_VERSION = "1"
MAX_SWATCHES = 4096
PLACES = FLOOR, WALL, FURNITURE = range(3)


class Decor(NamedTuple):
    pixels: np.ndarray  # uint8 (swatches, SIDE, SIDE, 3), under white light. The first axis runs across, the second up
    side_m: np.ndarray  # float32 (swatches,)
    place: np.ndarray  # uint8 (swatches,)
    lights: np.ndarray  # float32 (lights, 3): red, green and blue from 0 to 1


def write_decor(path: Path, decor: Decor) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in decor._asdict().items()}
    write_atomically(path, safetensors.numpy.save(arrays, {"decor_version": FORMAT_VERSION}))


def read_decor(path: Path) -> Decor:
    try:
        with safetensors.safe_open(path, "np") as file:
            if (version := (file.metadata() or {})["decor_version"]) != FORMAT_VERSION:
                raise InputError(f"{path}: decor format {version}, but this turtleseek reads format {FORMAT_VERSION}")
            decor = Decor(*map(file.get_tensor, Decor._fields))
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such decor file") from error
    except (safetensors.SafetensorError, KeyError) as error:
        raise InputError(f"{path}: not a whole turtleseek decor file ({error})") from error
    count, lights = len(decor.pixels), max(len(decor.lights), 1)
    if [array.shape for array in decor] != [(count, SIDE, SIDE, 3), (count,), (count,), (lights, 3)]:
        raise InputError(f"{path}: its arrays have the wrong shapes")
    if count > MAX_SWATCHES or not (decor.side_m > 0.01).all() or not (abs(decor.lights - 0.5) <= 0.5).all():
        raise InputError(f"{path}: a decor has at most {MAX_SWATCHES} swatches over 1 cm wide, and lights from 0 to 1")
    return decor
