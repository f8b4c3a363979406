"""The generator's draws, from numba's generator for this thread, which each office seeds afresh."""

import numpy as np

from sim_train.kernels import jitable


@jitable
def uniform(low: float, high: float) -> float:
    return low + (high - low) * np.random.random()


@jitable
def chance(share: float) -> bool:
    return np.random.random() < share


@jitable
def below(count: int) -> int:
    return int(np.random.random() * count)


@jitable
def whole_in(bounds: np.ndarray) -> int:
    """A whole number from the first bound to the second, both included."""
    return int(bounds[0]) + below(int(bounds[1] - bounds[0]) + 1)


@jitable
def either_sign() -> float:
    return 1.0 if chance(0.5) else -1.0
