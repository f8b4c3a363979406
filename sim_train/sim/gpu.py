"""A batch of environments on a CUDA device: the same stages as on the CPU, with frames that never leave the device.

Offices are still made on the CPU. Each environment has a few slots, which it uses in turn, and `renew` replaces used
ones. If renewal falls behind, an office is met again.
"""

import functools
import itertools
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from policy.errors import InputError
from policy.extras import install_command
from sim_train.sim import stages
from sim_train.sim import state as st
from sim_train.sim.batch import dressed, generator_of, rules_of
from sim_train.sim.settings import SimSettings
from sim_train.world.generate import Generator
from sim_train.world.scene import Scenes, allocate_scenes

if not hasattr(np, "row_stack"):
    np.row_stack = np.vstack  # type: ignore[attr-defined]  # numba-cuda 0.30 needs this name, which numpy 2.5 dropped

from numba import cuda

SLOTS_PER_ENV = 3
BLOCK = 64
WARP = 32
RESIDENT_THREADS = 1 << 16  # about as many as a large GPU runs at once
# Each stage, how many lanes share an environment, and a cap on registers, which lets more threads run at once.
STAGES = (
    (stages.advance, 1, 96),
    (stages.render, WARP, 96),
    (stages.sense, 4 * WARP, 64),
    (stages.scan, WARP, 64),
    (stages.clear, WARP, 64),
    (stages.conclude, 1, 96),
)


@functools.cache
def kernel_of(stage: Callable[..., None], lanes: int, registers: int) -> Any:
    def kernel(state: st.State, spacing: int) -> None:
        env, lane = cuda.grid(1) // spacing, cuda.grid(1) % spacing
        if env < len(state.robots) and lane < lanes:
            stage(state, env, env, lane, lanes)

    tuning = {} if numba.config.ENABLE_CUDASIM else {"max_registers": registers}
    return cuda.jit(fastmath=True, **tuning)(kernel)


@cuda.jit
def turn_to_next_office(slots: np.ndarray, robots: np.ndarray, outcome: np.ndarray) -> None:
    env = cuda.grid(1)
    if env < len(slots) and outcome[env] != st.RUNNING:
        slots[env] = robots[env]["episodes"] % SLOTS_PER_ENV * len(slots) + env


@cuda.jit
def scatter(pool: np.ndarray, fresh: np.ndarray, slots: np.ndarray) -> None:
    for byte in range(cuda.threadIdx.x, pool.shape[1], cuda.blockDim.x):
        pool[slots[cuda.blockIdx.x], byte] = fresh[cuda.blockIdx.x, byte]


def to_device(tree: Any) -> Any:
    return type(tree)(*map(to_device, tree)) if isinstance(tree, tuple) else cuda.to_device(tree)


class GpuBatch:
    """Like `Batch`, but `signals` and `image` are device arrays. The first episodes are those of the first seeds."""

    def __init__(
        self,
        settings: SimSettings,
        envs: int,
        seeds: Iterator[int] | None = None,
        practice: bool = False,
        generator: Generator | None = None,
        device: int = 0,
    ) -> None:
        if settings.renderer != "builtin":
            raise InputError(f"only the built-in renderer runs on CUDA, not {settings.renderer}")
        if not cuda.is_available():
            raise InputError(f"numba finds no CUDA device; it needs an NVIDIA driver and: {install_command('cuda')}")
        cuda.select_device(device)
        warnings.filterwarnings("ignore", message=".*Grid size.*")  # a small batch is the caller's choice
        self.settings, self.envs, self.seeds = settings, envs, seeds or itertools.count()
        generator, textures = dressed(generator or generator_of(settings), settings)
        self._generator, rules = generator, rules_of(settings, practice)
        self._threads = ThreadPoolExecutor(max(numba.config.NUMBA_NUM_THREADS - 2, 1))
        pool = allocate_scenes(SLOTS_PER_ENV * envs, generator.boxes, generator.cells)
        self._await(self._fill(pool))
        state = to_device(st.allocate_state(pool, textures, rules, envs, settings.width, settings.height))
        self.state = state._replace(flat_depth_mm=state.signals.depth_mm.reshape(envs, -1))
        self.signals = self.state.signals
        self._plays = np.zeros(envs, np.int64)  # the episodes begun when the slots were last looked at
        self._used = np.zeros(SLOTS_PER_ENV * envs, np.int64)  # how often each slot's office has been met
        fresh = allocate_scenes(max(envs // 4, 1), generator.boxes, generator.cells)
        self._fresh = Scenes(*(cuda.pinned_array_like(array) for array in fresh))
        self._staged = [cuda.to_device(_bytes(array)) for array in self._fresh]
        self._filling = self._fill(self._fresh)

    def step(self, stream_handle: int = 0) -> None:
        """Queues one step, on the given CUDA stream or the default one, and does not wait for it."""
        stream = cuda.external_stream(stream_handle) if stream_handle else 0
        state = self.state
        turn_to_next_office[-(-self.envs // BLOCK), BLOCK, stream](
            state.views.slots, state.robots, self.signals.outcome
        )
        for stage, lanes, registers in STAGES:
            # Robots that share a warp take different branches and wait for each other, so spread them if there is room.
            spacing = max(lanes, min(RESIDENT_THREADS // self.envs, WARP))
            kernel_of(stage, lanes, registers)[-(-self.envs * spacing // BLOCK), BLOCK, stream](state, spacing)

    def renew(self) -> None:
        """Replaces the most used offices that no robot is in, a quarter as many as there are environments."""
        plays, envs = self.state.robots.copy_to_host()["episodes"], np.arange(self.envs)
        for back in range(1, SLOTS_PER_ENV + 1):
            self._used[(plays - back) % SLOTS_PER_ENV * self.envs + envs] += plays - back >= self._plays
        self._plays = plays
        wear = self._used.copy()
        wear[self.state.views.slots.copy_to_host()] = -1
        slots = np.argsort(-wear, kind="stable")[: len(self._fresh.info)]
        self._await(self._filling)
        for pool, fresh, staged in zip(self.state.views.scenes, self._fresh, self._staged, strict=True):
            staged.copy_to_device(_bytes(fresh))
            scatter[len(slots), 4 * BLOCK](_bytes(pool), staged, cuda.to_device(slots))
        cuda.synchronize()
        self._used[slots] = 0
        self._filling = self._fill(self._fresh)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _fill(self, scenes: Scenes) -> list[Future]:
        fill = self._generator.fill
        return [self._threads.submit(fill, scenes, slot, next(self.seeds)) for slot in range(len(scenes.info))]

    @staticmethod
    def _await(jobs: list[Future]) -> None:
        for job in jobs:
            job.result()


def _bytes(array: Any) -> Any:
    """An array of scenes as (slots, bytes), so that one kernel copies them all."""
    return array.reshape(array.shape[0], array.size // array.shape[0]).view(np.uint8)
