"""Writes maps as ROS's savers do."""

import numpy as np
from PIL import Image

FIELDS = {
    "image": "map.pgm",
    "resolution": "0.050000",
    "origin": "[-1.0, -2.0, 0.0]",
    "negate": 0,
    "occupied_thresh": 0.65,
    "free_thresh": 0.196,
}


def two_rooms(door_cells=15):
    """At 5 cm a cell: rooms 4 m deep, a wall one cell thick with a door, and no east wall but the unexplored."""
    pixels = np.full((120, 220), 205, np.uint8)
    pixels[9:91, 9:200] = 0
    pixels[10:90, 10:200] = 254
    pixels[10:90, 100] = 0
    pixels[30 : 30 + door_cells, 100] = 254
    return pixels


def save_map(folder, pixels, **changes):
    fields = {key: value for key, value in (FIELDS | changes).items() if value is not None}
    if pixels is not None:
        Image.fromarray(pixels).save(folder / fields.get("image", "map.pgm"))
    path = folder / "map.yaml"
    path.write_text("".join(f"{key}: {value}\n" for key, value in fields.items()), encoding="utf-8")
    return path
