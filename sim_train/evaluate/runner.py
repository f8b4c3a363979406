"""Runs an agent through the benchmark's episodes."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
import numba
import numpy as np

from policy.errors import InputError
from sim_train.evaluate.agents import Agent
from sim_train.evaluate.failures import Trace
from sim_train.evaluate.report import Report, Result, summarise
from sim_train.overrides import overridden
from sim_train.sim.batch import Batch, generator_of
from sim_train.sim.photos import Photographer
from sim_train.sim.settings import SimSettings
from sim_train.sim.state import OUTCOME_NAMES, RUNNING
from sim_train.world.generate import MAX_SEED

MAX_THREADS = 6  # any more would only wait for the interpreter's lock


def play(agent: Agent, batch: Batch, seed: int, failures: Path | None = None, goal: np.ndarray | None = None) -> Result:
    """One episode in a batch of one."""
    batch.begin([seed])
    signals, trace = batch.signals, Trace(batch, goal) if failures else None
    for command in agent.drive(batch) if goal is None else agent.drive(batch, goal):
        signals.command[0] = command
        batch.step()
        if trace:
            trace.note()
        if signals.outcome[0] != RUNNING:
            break
    robot, info, outcome = batch.state.robots[0], batch.scene(0).info[0], OUTCOME_NAMES[signals.outcome[0]]
    lengths_m = float(robot["driven_m"]), float(info["shortest_m"])
    result = Result(seed, outcome, int(robot["steps"]), *lengths_m, bool(info["other_room"]))
    if trace and failures and outcome != "success":
        trace.save(failures, result)
    return result


def evaluate(
    agent: Agent,
    settings: SimSettings,
    seed: int,
    episodes: int,
    *,
    failures: Path | None = None,
    watch: Callable[[Result], None] = lambda _: None,
    threads: int | None = None,
) -> Report:
    """Plays seeds `seed` to `seed + episodes - 1`. Each failure leaves a picture in the folder `failures`.

    Each thread plays one episode after another, alone, so no result depends on the others and no step is wasted.
    """
    if not 0 <= seed < seed + episodes <= MAX_SEED + 1:
        raise InputError(f"seeds run from 0 to {MAX_SEED}, so {episodes} episodes from seed {seed} cannot be played")
    if agent.size:
        settings = msgspec.structs.replace(settings, width=agent.size[0], height=agent.size[1])
    if agent.takes_goal:
        settings = overridden(settings, {"objects": True})
    elif settings.objects and agent.kind != "baseline":
        raise InputError(f"{agent.name} takes no goal picture, so it cannot be told which of the objects to find")
    generator, seeds, results = generator_of(settings), iter(range(seed, seed + episodes)), []
    if failures:
        failures.mkdir(parents=True, exist_ok=True)
    stop, lock = threading.Event(), threading.Lock()

    def work() -> None:
        with ExitStack() as stack:
            with lock:  # a renderer belongs to the thread that makes it, and two may not start at once
                batch = stack.enter_context(closing(Batch(settings, 1, generator=generator)))
                photographer = stack.enter_context(closing(Photographer(settings))) if agent.takes_goal else None
            while not stop.is_set() and (next_seed := next(seeds, None)) is not None:
                result = play(agent, batch, next_seed, failures, photographer.goal(next_seed) if photographer else None)
                with lock:
                    results.append(result)
                    watch(result)

    threads = min(threads or numba.config.NUMBA_NUM_THREADS, MAX_THREADS, episodes)
    with ThreadPoolExecutor(threads) as pool:
        try:
            for worker in wait([pool.submit(work) for _ in range(threads)], return_when=FIRST_EXCEPTION).done:
                worker.result()
        finally:
            stop.set()
    return summarise(agent.name, agent.kind, settings, sorted(results, key=lambda result: result.seed))
