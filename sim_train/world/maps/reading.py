"""Reads the YAML file and the picture that map_server and Nav2 save."""

import math
import os
import unicodedata
import warnings
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import cv2
import numpy as np
import yaml
from PIL import Image

from policy.errors import InputError

MAX_YAML_BYTES = 1 << 16
MAX_PIXELS = 8192 * 8192
CELL_M = (0.005, 0.5)
KEYS = ("image", "resolution", "origin", "negate", "occupied_thresh", "free_thresh")
MODES = ("trinary", "scale", "raw")
FLAGS = dict.fromkeys(("0", "0.0", "false", "no"), False) | dict.fromkeys(("1", "1.0", "true", "yes"), True)
# Savers paint unexplored space 205, an occupancy of 0.196, and editors shift that by a level or two. Nav2 long wrote a
# `free_thresh` of 0.25 beside it, so the file's own threshold counts only up to here.
MAX_FREE_THRESH = 0.18


class Raster(NamedTuple):
    free: np.ndarray  # bool [y, x], bottom row first
    cell_m: float


def read_map(path: Path) -> Raster:
    """Which cells are free. Occupied and unexplored cells are alike here, since neither is floor."""
    try:
        fields = _fields(path)
        cell_m = _number(fields, "resolution", *CELL_M)
        free_thresh = _number(fields, "free_thresh", 0, _number(fields, "occupied_thresh", 0, 1))
        mode, negate = fields.get("mode", "trinary").lower(), FLAGS.get(fields["negate"].lower())
        if mode not in MODES:
            raise InputError(f"`mode` is {mode!r}; it must be one of {', '.join(MODES)}")
        if negate is None:
            raise InputError(f"`negate` is {fields['negate']!r}; it must be 0 or 1")
        grey, opaque = _pixels(_find_image(path, fields["image"]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    levels = np.arange(256)
    if mode == "raw":
        is_free = levels / 100 < free_thresh
    else:
        is_free = (levels if negate else 255 - levels) / 255 < min(free_thresh, MAX_FREE_THRESH)
    return Raster((cv2.LUT(grey, is_free.view(np.uint8)).view(bool) & opaque)[::-1], cell_m)


def _fields(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        text = file.read(MAX_YAML_BYTES + 1)
    if len(text) > MAX_YAML_BYTES:
        raise InputError("over 64 KiB, too long for a map's YAML file; give that file, not the picture")
    try:
        fields = yaml.load(text, yaml.BaseLoader)  # all values as text: YAML's own rules misread 5e-2 and -nan
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"not a map's YAML file in UTF-8: {' '.join(str(error).split())[:200]}") from error
    missing = [key for key in KEYS if not isinstance(fields, dict) or not fields.get(key)]
    if missing:
        raise InputError(f"a map's YAML file needs `{'`, `'.join(missing)}`")
    written = [key.value for key, _ in yaml.compose(text, yaml.BaseLoader).value]
    for key in (*KEYS, "mode"):
        if written.count(key) > 1:
            raise InputError(f"`{key}` is given twice; keep one")
        if key != "origin" and not isinstance(fields.get(key, ""), str):
            raise InputError(f"`{key}` must be a single value")
    if not isinstance(fields["origin"], list) or len(fields["origin"]) != 3:
        raise InputError("`origin` must be [x, y, yaw]")
    return fields


def _number(fields: dict[str, Any], key: str, low: float, high: float) -> float:
    try:
        value = float(fields[key])
    except ValueError:
        value = math.nan
    if not low <= value <= high:
        raise InputError(f"`{key}` is {fields[key]!r}; it must be a number from {low:g} to {high:g}")
    return value


def _find_image(path: Path, name: str) -> Path:
    """A map copied from a robot keeps the robot's path to its picture, and is often renamed too."""
    named = PureWindowsPath(name)  # splits at either kind of slash
    places = [path.parent / name, path.parent / named.name]
    places += [path.parent / unicodedata.normalize(form, named.name) for form in ("NFC", "NFD")]  # as macOS renames
    if named.root or name.startswith("~"):
        places.append(path.parent / (path.stem + named.suffix))
    if name.startswith("~/"):
        places.insert(0, Path.home() / name[2:])
    for place in places:
        if os.path.isfile(place):
            return place
    raise InputError(f"its picture {name!r} was not found; put it beside the YAML file")


def _pixels(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the colours, with alpha left out of it, and which pixels are wholly opaque."""
    too_large = f"{path.name} has over {MAX_PIXELS:,} pixels; crop it to the building"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # the limit here is lower
            picture = Image.open(path, formats=("PPM", "PNG", "BMP", "JPEG", "GIF", "TIFF"))
        with picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise InputError(too_large)
            if picture.mode.startswith("I"):  # 16 bits
                return (np.asarray(picture) >> 8).astype(np.uint8), np.array(True)
            if picture.mode == "L" and not picture.has_transparency_data:
                return np.asarray(picture), np.array(True)
            rgba = np.asarray(picture.convert("RGBA"))
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path.name} is cut short, damaged or not a picture ({error})") from error
    return cv2.transform(rgba, np.array([[1, 1, 1, 0]]) / 3), rgba[..., 3] == 255
