"""The study: each arm is trained from several seeds and scored, each run in a folder of its own."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from policy.durable import write_atomically
from policy.errors import InputError
from policy.folder_lock import locked_folder
from policy.progress import progress
from sim_train.learn.checkpoint import NAME, load_checkpoint
from sim_train.learn.settings import TrainSettings
from sim_train.learn.train import prepare_device, train
from sim_train.networks.drqn import Drqn
from sim_train.networks.settings import NetworkSettings
from sim_train.sim.settings import SimSettings
from sim_train.studies.thesis.network import WindowedDrqn
from sim_train.studies.thesis.run import Episode, Progress, train_agent
from sim_train.studies.thesis.score import Score, score
from sim_train.studies.thesis.settings import SIM, AgentSettings, StudySettings
from sim_train.world.presets import FIRST_UNSEEN_SEED

THESIS_ARMS: dict[str, dict[str, Any]] = {
    agent + trick: {"curious": agent == "curious"} | without
    for trick, without in (("", {}), ("-no-easy", {"easy_share": 0.0}), ("-no-hindsight", {"hindsight": False}))
    for agent in ("drqn", "curious")
}
ARMS = (*THESIS_ARMS, "recipe", "tuned")
RECIPE_ENVS = 128  # a quarter of its default, so that so short a run makes enough updates


class Run(NamedTuple):
    score: Score
    frames: int
    cpu_minutes: float
    episodes: list[Episode]  # of training; the recipe keeps none


class KeptScore(msgspec.Struct):
    format_version: Literal[1]
    frames: int
    score: Score


def run_study(settings: StudySettings, folder: Path, arms: list[str]) -> dict[str, list[Run]]:
    """Does whatever is not yet done of these arms. First seeds come first, so that a part of the study is balanced."""
    if unknown := set(arms) - set(ARMS):
        raise InputError(f"--arm {min(unknown)}: choose from {', '.join(ARMS)}")
    prepare_device("cpu")
    runs: dict[str, list[Run]] = {arm: [] for arm in ARMS if arm in arms}
    seeds = dict.fromkeys(THESIS_ARMS, settings.seeds) | {
        "recipe": settings.recipe_seeds,
        "tuned": settings.tuned_seeds,
    }
    for seed in range(max(seeds.values())):
        for arm in (arm for arm in runs if seed < seeds[arm]):
            place = folder / f"{arm}-{seed}"
            if arm == "recipe":
                runs[arm].append(recipe_run(settings, seed, place))
            else:
                agent = (
                    settings.tuned if arm == "tuned" else msgspec.structs.replace(settings.agent, **THESIS_ARMS[arm])
                )
                runs[arm].append(agent_run(agent, seed, place, settings.eval_episodes))
    return runs


def agent_run(settings: AgentSettings, seed: int, folder: Path, eval_episodes: int) -> Run:
    with locked_folder(folder), progress(folder.name) as work:

        def watch(run: Progress) -> None:
            work.doing = f"{folder.name}: {run.done:.0%}, {len(run.episodes):,} episodes"

        agent, run = train_agent(settings, seed, folder, watch)
        kept = scored(agent.network, run.frames, folder, eval_episodes)
    return Run(kept, run.frames, run.cpu_minutes, run.episodes)


def recipe_run(settings: StudySettings, seed: int, folder: Path) -> Run:
    """What `train` makes of the same preset from colour alone, with its own network, rewards and update rules."""
    recipe = TrainSettings(
        seed=seed,
        frames=settings.recipe_frames,
        envs=RECIPE_ENVS,
        mix=dict.fromkeys(TrainSettings().mix, 0.0) | {SIM.preset: 1.0},
        network=NetworkSettings(depth=False),
        sim=SimSettings(preset=SIM.preset),
    )
    before, began_s = load_checkpoint(folder).progress.frames if (folder / NAME).exists() else 0, time.process_time()
    train(recipe, folder, "cpu")
    trained, clock = load_checkpoint(folder), folder / "cpu_minutes"
    frames = trained.progress.frames
    if frames > before:  # its checkpoint counts the wall clock's minutes, so a resumed run is costed at its last pace
        write_atomically(clock, str((time.process_time() - began_s) / 60 * frames / (frames - before)).encode())
    minutes = float(clock.read_text()) if clock.exists() else trained.progress.minutes
    return Run(scored(trained.network(), frames, folder, settings.eval_episodes), frames, minutes, [])


def scored(network: WindowedDrqn | Drqn, frames: int, folder: Path, episodes: int) -> Score:
    """The score that the folder keeps, if it is of this much training and this many episodes, or else a new one."""
    path = folder / "score.json"
    with suppress(FileNotFoundError, msgspec.DecodeError):
        kept = msgspec.json.decode(path.read_bytes(), type=KeptScore)
        if (kept.frames, kept.score.report.episodes) == (frames, episodes):
            return kept.score
    print(f"{folder.name}: scoring {episodes} unseen episodes", file=sys.stderr)
    new = score(folder.name, network, FIRST_UNSEEN_SEED, episodes)
    write_atomically(path, msgspec.json.encode(KeptScore(1, frames, new)))
    return new
