"""What a player's frames cost to carry and to draw, and its offices to load."""

import itertools
import statistics
import time
from collections.abc import Callable
from contextlib import closing

import numpy as np

from sim_train.evaluate.agents import agent_named
from sim_train.evaluate.runner import evaluate
from sim_train.render.calibration import calibrated_player
from sim_train.render.unity.renderer import UnityRenderer
from sim_train.sim.batch import Batch
from sim_train.sim.settings import SimSettings
from sim_train.world.presets import FIRST_UNSEEN_SEED

ENVS = 64
EPISODES = 20


def bench_unity(settings: SimSettings, rounds: int) -> dict:
    """`cpu` counts both processes. `wall` is the median round, and also counts waiting, as for a GPU."""
    player, seeds, envs = calibrated_player(settings.unity), itertools.count(FIRST_UNSEEN_SEED), np.arange(ENVS)
    with closing(Batch(SimSettings(), ENVS, seeds, 1)) as batch, closing(UnityRenderer(player)) as renderer:

        def draw(blank: bool) -> None:
            renderer.draw(batch.state.views, envs, batch.clean_colour[..., :3], batch.clean_inverse_depth, blank)

        def load() -> None:
            batch.restart()
            draw(True)

        def microseconds(work: Callable[[], None], repeats: int) -> dict[str, float]:
            work()
            cpu_s, walls_s = player.usage()[1] + time.process_time(), []
            for _ in range(repeats):
                began_s = time.perf_counter()
                work()
                walls_s.append(time.perf_counter() - began_s)
            cpu_s = (time.process_time() + player.usage()[1] - cpu_s) / repeats
            return {"cpu": round(1e6 * cpu_s / ENVS, 1), "wall": round(1e6 * statistics.median(walls_s) / ENVS, 1)}

        office = microseconds(load, rounds)
        frame, transport = microseconds(lambda: draw(False), 2 * rounds), microseconds(lambda: draw(True), 200 * rounds)
    report = evaluate(agent_named("default", False), SimSettings(), FIRST_UNSEEN_SEED, EPISODES, threads=1)
    steps = statistics.fmean(result.steps for result in report.results)
    return {
        "renderer": player.name,
        "player": player.description,
        "simulated": True,
        "batch": ENVS,
        "transport_us_per_frame": transport,
        "drawing_us_per_frame": frame,
        "loading_us_per_office": office,
        "steps_per_episode": steps,
        "loading_share_of_episode": {key: round(office[key] / (office[key] + steps * frame[key]), 3) for key in office},
    }
