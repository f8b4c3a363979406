"""What a renderer is given and what it fills. It only draws: motion, sensor faults and judging happen elsewhere."""

from typing import NamedTuple, Protocol

import numpy as np

from sim_train.world.scene import Scenes

# A pinhole with square pixels. It looks along `yaw`, `tilt_rad` below the horizon, and sees `half_width` to each side
# for every metre ahead.
CAMERA_DTYPE = np.dtype([(name, "f8") for name in ("x", "y", "z", "yaw", "tilt_rad", "half_width")], align=True)


class Views(NamedTuple):
    """One picture to draw for each environment."""

    scenes: Scenes
    slots: np.ndarray  # (n,): which scene. A slot holds a new office when its `info["seed"]` changes
    cameras: np.ndarray  # (n,)
    movers: np.ndarray  # (n, MAX_PEOPLE * PERSON_BOXES) boxes, of which `info["people"] * PERSON_BOXES` are in use
    textures: np.ndarray  # the bank that materials index, as `texture_weights` gives it


class Renderer(Protocol):
    """A renderer other than the built-in one, which the simulator compiles into its own kernels."""

    def draw(self, views: Views, envs: np.ndarray, rgb: np.ndarray, inverse_depth: np.ndarray) -> None:
        """Fills rows `envs` of uint8 `rgb` (n, height, width, 3) and float32 `inverse_depth` (n, height, width).

        The top row comes first. Depth is in metres along the optical axis, to the nearest surface in the pixel, glass
        included; its inverse is 0 where there is nothing.
        """

    def close(self) -> None: ...
