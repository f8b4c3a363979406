"""Trains one agent in a folder of its own, from its checkpoint if it has one."""

import itertools
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import cast

import msgspec
import numpy as np
import torch

from policy.actions import ACTIONS
from policy.errors import InputError
from sim_train.learn import checkpoint as cp
from sim_train.learn.graphs import mixed_precision
from sim_train.learn.offices import training_seeds
from sim_train.learn.replay import Replay
from sim_train.sim.state import OUTCOME_NAMES
from sim_train.studies.thesis.agent import CPU, Agent
from sim_train.studies.thesis.collect import Collector, Played
from sim_train.studies.thesis.missions import Missions
from sim_train.studies.thesis.network import WINDOW
from sim_train.studies.thesis.settings import AgentSettings

CHECKPOINT_S = 30.0
# Head starts shorten so as to hold the rate of success, and by the end of a run there are none, whatever that rate.
WANTED_SUCCESS = 0.6
REACH_STEP_M = 0.01
LEAST_REACH_M, LAST_REACH_M = 1.2, 20.0


class Episode(msgspec.Struct, array_like=True):
    outcome: str
    steps: int
    extrinsic: float  # the sum of its rewards
    intrinsic: float
    hindsight: bool


class Progress(msgspec.Struct):
    settings: AgentSettings
    frames: int = 0  # of the episodes that have ended
    cpu_minutes: float = 0.0
    episodes: list[Episode] = []
    reach_m: float = 0.0  # of head starts

    @property
    def done(self) -> float:
        return min(len(self.episodes) / self.settings.episodes, self.frames / self.settings.frames)


def note(played: Played, intrinsic: np.ndarray) -> Episode:
    rewards, outcome = played.steps["reward"][:-1], OUTCOME_NAMES[played.steps["outcome"][-2]]
    return Episode(outcome, len(rewards), float(rewards.sum()), round(float(intrinsic.sum()), 2), played.hindsight)


def train_agent(
    settings: AgentSettings, seed: int, folder: Path, watch: Callable[[Progress], None]
) -> tuple[Agent, Progress]:
    """The replay is not in the checkpoint, being hundreds of times its size, so a resumed run fills it anew."""
    torch.manual_seed(seed)
    agent, progress, path = Agent(settings), Progress(settings), folder / cp.NAME
    if path.exists():
        saved = cp.load_checkpoint(path, Progress)
        progress = cast(Progress, saved.progress)
        asked, kept = msgspec.structs.asdict(settings), msgspec.structs.asdict(progress.settings)
        if changed := [key for key in asked if asked[key] != kept[key]]:
            raise InputError(f"{folder} holds a run with another {', '.join(changed)}; give a new --out")
        saved.restore(agent, agent.optimiser)
    if progress.done >= 1:
        return agent, progress
    seeds, chance = training_seeds(seed, progress.frames), np.random.default_rng((seed, progress.frames))
    missions, replay = Missions(seeds), Replay(settings.replay_frames)

    def follow_schedules() -> None:
        done = progress.done
        missions.easy = done < settings.easy_share
        if settings.head_starts:
            missions.reach_m = progress.reach_m = max(progress.reach_m, LEAST_REACH_M, LAST_REACH_M * done**2)
        rates = settings.learning_rate
        agent.optimiser.param_groups[0]["lr"] = float(np.interp(done, np.linspace(0, 1, len(rates)), rates))

    follow_schedules()
    collector = Collector(settings.envs, seeds, missions, settings.hindsight)
    with mixed_precision(CPU):
        memory = agent.network.blank_memory(settings.envs)
    owed, saved_s, began_s = 0, time.monotonic(), time.process_time() - 60 * progress.cpu_minutes
    with closing(collector.batch):
        while progress.done < 1:
            with torch.no_grad(), mixed_precision(CPU):
                image, first = torch.from_numpy(collector.image), torch.from_numpy(collector.first)
                q, memory = agent.network.step(image, first, memory)
            explores = chance.random(settings.envs) < agent.epsilon(progress.frames)
            actions = np.where(explores, chance.integers(len(ACTIONS), size=settings.envs), q.argmax(1).numpy())
            for played in itertools.takewhile(lambda _: progress.done < 1, collector.step(actions)):
                intrinsic = agent.intrinsic_rewards(played.steps)
                replay.add(played.steps | {"reward": played.steps["reward"] + intrinsic})
                progress.episodes.append(note(played, intrinsic))
                progress.frames += progress.episodes[-1].steps
                progress.reach_m += REACH_STEP_M * ((progress.episodes[-1].outcome == "success") - WANTED_SUCCESS)
            updates, owed = divmod(owed + settings.envs, settings.frames_per_update)
            for _ in range(updates if len(replay) >= settings.warm_up_frames else 0):
                agent.learn(replay.sample(settings.runs, WINDOW + settings.run_steps, chance))
            follow_schedules()
            progress.cpu_minutes = (time.process_time() - began_s) / 60
            if time.monotonic() - saved_s >= CHECKPOINT_S or progress.done >= 1:
                cp.save_checkpoint(path, progress, agent, agent.optimiser)
                saved_s = time.monotonic()
            watch(progress)
    return agent, progress
