"""What the network is given: a small picture and the robot's own motion.

`image` is uint8 (height, width, 4): red, green, blue and nearness. A colour-only policy takes the first three.
`motion` is float32 (4,): the speeds (v, w) last carried out, then the speeds that the base measures.
"""

from typing import Any

import cv2
import numpy as np

from policy.errors import InputError

WIDTH = 80
HEIGHT = 60
MOTION_SIZE = 4
NEARNESS_MM = np.float32(255 * 450)  # 0.45 m, nearer than any Xtion reads, is 255


def nearness(depth_mm: Any) -> Any:
    """Inverse depth from 0 to 255, to be truncated to uint8. No reading is 0. Takes float32 numbers or arrays."""
    nearest_mm = NEARNESS_MM / np.float32(255)
    clamped_mm = depth_mm + (depth_mm < nearest_mm) * (nearest_mm - depth_mm)
    return (depth_mm > np.float32(0)) * (NEARNESS_MM / clamped_mm)


def shrink(
    rgb: np.ndarray, depth_mm: np.ndarray, width: int = WIDTH, height: int = HEIGHT
) -> tuple[np.ndarray, np.ndarray]:
    """Shrinks a registered pair: colour by averaging, depth to each block's nearest reading so that thin legs stay."""
    rows, columns = depth_mm.shape
    if rgb.shape[:2] != depth_mm.shape:
        raise InputError(f"colour is {rgb.shape[1]}x{rgb.shape[0]} but depth is {columns}x{rows}; they must match")
    block = columns // width
    if (columns, rows) != (block * width, block * height):
        raise InputError(f"a {columns}x{rows} picture is not a whole multiple of the policy's {width}x{height}")
    # Subtracting one wraps "no reading" to the largest value, so that it loses to any reading.
    wrapped = depth_mm - np.uint16(1)
    nearest = cv2.erode(wrapped, np.ones((block, block), np.uint8), anchor=(0, 0))[::block, ::block]
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA), nearest + np.uint16(1)


def image_input(rgb: np.ndarray, depth_mm: np.ndarray) -> np.ndarray:
    """The `image` of a pair that `shrink` returned."""
    return np.dstack((rgb, nearness(depth_mm.astype(np.float32)).astype(np.uint8)))
