"""Sequence replay: whole episodes go in, and batches of windows come out."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Windows(NamedTuple):
    """Each tensor starts with (time, window). A window runs on from the end of one episode into the next."""

    steps: dict[str, Tensor]  # by the names, and of the types, that were added
    first: Tensor  # of its episode, so the network's memory is cleared before it
    mask: Tensor  # false where a window overhangs the oldest or the newest step; it holds a copy of that step there


class Replay:
    """Holds `capacity` steps at most, and forgets the oldest episodes whole. Memory is touched only as it fills."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._arrays: dict[str, np.ndarray] = {}
        self._first = np.zeros(capacity, bool)
        # Steps are numbered from the first ever added, and lie at their number modulo the capacity.
        self._starts: deque[int] = deque()
        self._end = 0

    def __len__(self) -> int:
        return self._end - self._starts[0] if self._starts else 0

    def add(self, episode: Mapping[str, np.ndarray]) -> None:
        """Copies an episode: arrays that start with time. The first episode fixes their names, shapes and types."""
        lengths = {len(array) for array in episode.values()}
        if len(lengths) != 1 or not 0 < (length := lengths.pop()) <= self.capacity:
            raise ValueError(f"an episode's arrays must share one length, from 1 to {self.capacity} steps")
        self._arrays = self._arrays or {
            name: np.zeros((self.capacity, *array.shape[1:]), array.dtype) for name, array in episode.items()
        }
        if layout(episode) != layout(self._arrays):
            raise ValueError(f"this replay holds {layout(self._arrays)}, not {layout(episode)}")
        places = np.arange(self._end, self._end + length) % self.capacity
        for name, array in episode.items():
            self._arrays[name][places] = array
        self._first[places] = np.arange(length) == 0
        self._starts.append(self._end)
        self._end += length
        while len(self) > self.capacity:
            self._starts.popleft()

    def sample(self, count: int, length: int, generator: np.random.Generator) -> Windows:
        """Every step is as likely as any other at every place in a window.

        So a window mostly begins inside an episode: leave its opening steps out of the loss, to fill the memory.
        """
        oldest = self._starts[0]
        numbers = generator.integers(oldest - length + 1, self._end, count) + np.arange(length)[:, None]
        held = numbers.clip(oldest, self._end - 1)
        places = held % self.capacity
        steps = {name: torch.from_numpy(array[places]) for name, array in self._arrays.items()}
        return Windows(steps, torch.from_numpy(self._first[places]), torch.from_numpy(held == numbers))


def layout(arrays: Mapping[str, np.ndarray]) -> dict[str, str]:
    return {name: f"{array.dtype}{array.shape[1:]}" for name, array in arrays.items()}
