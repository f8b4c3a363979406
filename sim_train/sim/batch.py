"""A batch of environments on the CPU."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np

from policy.errors import InputError
from policy.settings_file import Settings
from sim_train.kernels import as_record
from sim_train.render.interface import Renderer
from sim_train.sim import cpu
from sim_train.sim import state as st
from sim_train.sim.settings import SimSettings
from sim_train.world.decor import decorated
from sim_train.world.generate import MAX_SEED, Generator, Offices
from sim_train.world.objects import Stocked
from sim_train.world.scene import Scenes, allocate_scenes, scene_at


class Switches(Settings, frozen=True):
    guard: bool
    practice: bool


def rules_of(settings: SimSettings, practice: bool) -> np.ndarray:
    """In practice, as training runs, a false claim does not end the episode, and labels are written."""
    return as_record(
        settings.world, settings.base, settings.camera, settings.rewards, Switches(settings.guard, practice)
    )


def generator_of(settings: SimSettings) -> Generator:
    if settings.map is None:
        return Offices(settings.preset, settings.world)
    from sim_train.world.maps import MapOffices

    return MapOffices(Path(settings.map), settings.world)


def dressed(generator: Generator, settings: SimSettings) -> tuple[Generator, np.ndarray]:
    """The generator with the settings' decor and objects, and the bank of textures that its materials index."""
    generator, textures = decorated(generator, settings.decor)
    if not settings.objects:
        return generator, textures
    stocked = Stocked(generator, textures, settings.world, settings.swap, settings.target)
    return stocked, stocked.textures


def renderer_of(settings: SimSettings) -> Renderer | None:
    if settings.renderer == "builtin":
        return None
    if settings.renderer == "unity":
        from sim_train.render.calibration import calibrated_player
        from sim_train.render.unity.renderer import UnityRenderer

        return UnityRenderer(calibrated_player(settings.unity))
    from sim_train.render.mujoco import MujocoRenderer

    return MujocoRenderer(settings.width, settings.height)


def drawn_by(settings: SimSettings) -> str:
    """The name for a result to give. `unity` is only what was asked for: the player is started, and says what it is."""
    if settings.renderer != "unity":
        return settings.renderer
    from sim_train.render.calibration import calibrated_player

    return calibrated_player(settings.unity).name


class Batch:
    """Steps many robots, each in an office of its own.

    Write `signals.command`, call `step`, and read the other signals; the arrays are reused. An environment whose
    episode has ended spends its next step beginning a new one, in the office of the next of `seeds`, given out in the
    order of the environments. An episode depends on its seed and commands alone.
    """

    def __init__(
        self,
        settings: SimSettings,
        envs: int,
        seeds: Iterator[int] | None = None,
        threads: int | None = None,
        practice: bool = False,
        generator: Generator | None = None,
    ) -> None:
        self.settings, self.envs, self.seeds = settings, envs, seeds or itertools.count()
        self._generator, textures = dressed(generator or generator_of(settings), settings)
        self._renderer, rules = renderer_of(settings), rules_of(settings, practice)
        scenes = allocate_scenes(envs, self._generator.boxes, self._generator.cells)
        self.state = st.allocate_state(scenes, textures, rules, envs, settings.width, settings.height)
        self.signals = self.state.signals
        self.image = self.signals.image.view(np.uint8).reshape(envs, settings.height, settings.width, 4)
        shape = envs, settings.height, settings.width
        self.clean_colour = self.state.colour[:, : -st.PADDING].view(np.uint8).reshape(*shape, 4)  # last: the surface
        self.clean_inverse_depth = self.state.inverse_depth[:, : -st.PADDING].reshape(shape)
        self._threads = min(threads or numba.config.NUMBA_NUM_THREADS, envs)
        self._pool = ThreadPoolExecutor(self._threads)
        # Calling the compiled function itself spares numba working out the state's type on every call.
        self._run = cpu.run.compile((numba.typeof(self.state), numba.int64, numba.int64, numba.int64))

    def scene(self, env: int) -> Scenes:
        return scene_at(self.state.views.scenes, env)

    def fill(self, env: int, seed: int) -> None:
        """Makes the office of a seed, and leaves the robot as it is."""
        if not 0 <= seed <= MAX_SEED:
            raise InputError(f"a seed runs from 0 to {MAX_SEED}, which {seed} does not")
        self._generator.fill(self.state.views.scenes, env, seed)

    def restart(self) -> None:
        """Ends every episode, and begins new ones."""
        self.signals.outcome[:] = st.TIMEOUT
        self.step()

    def begin(self, seeds: Iterable[int]) -> None:
        """Ends every episode, and begins those of these seeds."""
        self.seeds = iter(seeds)
        self.restart()

    def step(self) -> None:
        jobs = [
            functools.partial(self.fill, env, next(self.seeds)) for env in self.signals.outcome.nonzero()[0].tolist()
        ]
        self._share_out(jobs)
        self.run(cpu.WHOLE_STEP)

    def run(self, parts: int) -> None:
        """Runs some parts of a step, as named in `cpu`."""
        if self._renderer and parts & cpu.RENDER:
            self._run_all(parts & (cpu.ADVANCE | cpu.RENDER))
            envs = np.flatnonzero(self.state.robots["dropped"] == 0)
            self._renderer.draw(self.state.views, envs, self.clean_colour[..., :3], self.clean_inverse_depth)
            parts &= cpu.SENSE | cpu.CONCLUDE
        self._run_all(parts)

    def close(self) -> None:
        self._pool.shutdown()
        if self._renderer:
            self._renderer.close()

    def _run_all(self, parts: int) -> None:
        # Several runs for each thread even out the load.
        size = (
            self.envs
            if self._threads == 1
            else -(-self.envs // min(8 * self._threads, max(self.envs // 16, self._threads)))
        )
        starts = range(0, self.envs, size)
        self._share_out(
            [functools.partial(self._run, self.state, at, min(at + size, self.envs), parts) for at in starts]
        )

    def _share_out(self, jobs: list[Callable[[], None]] | list[functools.partial]) -> None:
        queue = iter(jobs)

        def work() -> None:
            for job in queue:
                job()

        others = [self._pool.submit(work) for _ in range(min(self._threads, len(jobs)) - 1)]
        work()
        for other in others:
            other.result()
