"""The goal: a picture of the object to find, which some policies take as a second input."""

import cv2
import numpy as np

GOAL_SIDE = 48
GOAL_SHAPE = (GOAL_SIDE, GOAL_SIDE, 3)


def goal_input(rgb: np.ndarray) -> np.ndarray:
    """The middle square of an upright picture of any size, as uint8 `GOAL_SHAPE`."""
    side = min(rgb.shape[:2])
    top, left = ((length - side) // 2 for length in rgb.shape[:2])
    return cv2.resize(rgb[top : top + side, left : left + side], GOAL_SHAPE[:2], interpolation=cv2.INTER_AREA)
