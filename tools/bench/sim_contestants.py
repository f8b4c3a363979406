"""What `bench sim` times. Run as a module, it measures one contestant and prints the figure on its last line.

A contestant plays rounds, and yields the frames in each. A round is a reset, then 200 steps of random actions.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import numpy as np

from tools.bench.usage import peak_mb

if TYPE_CHECKING:
    from sim_train.sim.batch import Batch

ROUND_STEPS = 200
BLOCKS = 3
ENVS, GPU_ENVS, MEMORY_ENVS = 64, 16384, 1024
MOVES = 9  # never the claim, which would end the episode at once

Rounds = Iterator[int]
generator = np.random.default_rng(0)


def _batch(envs: int, **settings: Any) -> "Batch":
    from sim_train.sim.batch import Batch
    from sim_train.sim.settings import SimSettings

    return Batch(SimSettings(**settings), envs, threads=len(os.sched_getaffinity(0)))


def batch(**settings: Any) -> Rounds:
    from sim_train.environment import COMMANDS

    with closing(_batch(ENVS, **settings)) as robots:
        while True:
            robots.restart()
            for commands in COMMANDS[generator.integers(MOVES, size=(ROUND_STEPS, ENVS))]:
                robots.signals.command[:] = commands
                robots.step()
            yield ROUND_STEPS * ENVS


def cuda(envs: int = GPU_ENVS) -> Rounds:
    """Offices come from the device's pool, of which the CPU renews a part in every round."""
    from sim_train.environment import COMMANDS
    from sim_train.sim.gpu import GpuBatch, to_device
    from sim_train.sim.settings import SimSettings
    from sim_train.sim.state import TIMEOUT

    with closing(GpuBatch(SimSettings(), envs)) as robots:
        signals: Any = robots.signals
        commands = to_device(COMMANDS[generator.integers(MOVES, size=(ROUND_STEPS, envs))])
        while True:
            signals.outcome.copy_to_device(np.full(envs, TIMEOUT, np.uint8))
            robots.step()
            for step in range(ROUND_STEPS):
                signals.command.copy_to_device(commands[step])
                robots.step()
            robots.renew()  # which waits for the device
            yield ROUND_STEPS * envs


def _single(env: Any, moves: int) -> Rounds:
    with closing(env):
        while True:
            env.reset()
            for action in generator.integers(moves, size=ROUND_STEPS).tolist():
                if any(env.step(action)[2:4]):
                    env.reset()
            yield ROUND_STEPS


def gymnasium_make() -> Rounds:
    import gymnasium

    return _single(gymnasium.make("sim_train:turtleseek/Office-v0"), MOVES)


def gymnasium_make_vec() -> Rounds:
    import gymnasium

    with closing(gymnasium.make_vec("sim_train:turtleseek/Office-v0", ENVS, threads=1)) as envs:
        while True:
            envs.reset()
            for actions in generator.integers(MOVES, size=(ROUND_STEPS, ENVS)):
                envs.step(actions)
            yield ROUND_STEPS * ENVS


def vizdoom() -> Rounds:
    """`my_way_home`, one tic a step, colour only. Every second pixel of its smallest picture, 160x120, is kept."""
    import vizdoom as doom

    with closing(doom.DoomGame()) as game:
        game.load_config(os.path.join(doom.scenarios_path, "my_way_home.cfg"))
        game.set_screen_resolution(doom.ScreenResolution.RES_160X120)
        game.set_screen_format(doom.ScreenFormat.RGB24)
        for show in (game.set_window_visible, game.set_sound_enabled, game.set_render_hud, game.set_render_weapon):
            show(False)
        game.init()
        buttons = np.eye(game.get_available_buttons_size()).tolist()
        while True:
            game.new_episode()
            for action in generator.integers(len(buttons), size=ROUND_STEPS).tolist():
                game.make_action(buttons[action])
                if game.is_episode_finished():
                    game.new_episode()
                np.ascontiguousarray(game.get_state().screen_buffer[::2, ::2])
            yield ROUND_STEPS


def miniworld() -> Rounds:
    """`FourRooms`, randomized, colour only, drawn through EGL."""
    import gymnasium
    import pyglet

    pyglet.options["headless"] = True
    return _single(gymnasium.make("miniworld:MiniWorld-FourRooms-v0", domain_rand=True), 3)


CONTESTANTS: dict[str, Callable[..., Rounds]] = {
    play.__name__: play for play in (batch, cuda, gymnasium_make, gymnasium_make_vec, vizdoom, miniworld)
}


def frames_per_second(name: str, seconds: float, **keywords: Any) -> float:
    """By the wall clock: the median of a few blocks of whole rounds, after one round to warm up."""
    rounds, rates = CONTESTANTS[name](**keywords), []
    next(rounds)
    for _ in range(BLOCKS):
        start_s, frames = time.perf_counter(), 0
        while not frames or time.perf_counter() - start_s < seconds / BLOCKS:
            frames += next(rounds)
        rates.append(frames / (time.perf_counter() - start_s))
    return statistics.median(rates)


def peak_megabytes(envs: int, steps: int) -> float:
    """Of the whole process, libraries included."""
    with closing(_batch(envs)) as robots:
        for _ in range(steps):
            robots.step()
    return peak_mb(os.getpid())


if __name__ == "__main__":
    measure, cores, keywords = json.loads(sys.argv[1])
    os.sched_setaffinity(0, cores)
    figure = peak_megabytes(**keywords) if measure == "memory" else frames_per_second(measure, **keywords)
    print(f"\n{figure}")
