"""The study in a folder: a run for each seed and kind of memory. What is finished is kept, and the rest resumes."""

import hashlib
import time
from pathlib import Path

import msgspec
import numpy as np
import safetensors.torch
import torch
from torch.nn.utils import vector_to_parameters

from policy.durable import write_atomically
from policy.errors import InputError
from policy.progress import Work, progress
from policy.settings_file import Settings
from policy.stored import read_stored
from sim_train.studies.target_driven import a3c, trials
from sim_train.studies.target_driven.network import Network
from sim_train.studies.target_driven.scene import Scene
from sim_train.studies.target_driven.settings import StudySettings
from sim_train.studies.target_driven.task import Task

FORMAT_VERSION = 1
PLAN_NAME = "study.json"
CHECKPOINT_S = 20
CONVERGED_SHARE = 0.5  # of a target's steps that a shortest path would have needed too


class Plan(Settings, frozen=True):
    format_version: int
    settings: StudySettings
    scenes: dict[str, str]  # a digest of each


class Result(Settings, frozen=True):
    """Of one run, or of a baseline, which has only scores. The lists run over scenes, and then over targets."""

    trained: list[trials.Score]
    held_out: list[trials.Score]
    converged_frames: list[int | None] = []  # noqa: RUF012
    frames: int = 0
    cpu_s: float = 0.0
    wall_s: float = 0.0


def claim_folder(folder: Path, settings: StudySettings, scenes: list[Scene]) -> None:
    """More seeds and more kinds of memory may join a study. Any other change would mix unlike runs."""
    digests = {scene.name: hashlib.sha256(scene.features.data.tobytes() + scene.graph.tobytes()) for scene in scenes}
    plan = Plan(FORMAT_VERSION, settings, {name: digest.hexdigest() for name, digest in digests.items()})
    if old := read_stored(folder / PLAN_NAME, Plan):
        if old.format_version != FORMAT_VERSION:
            raise InputError(f"{folder}: format {old.format_version} is newer than this turtleseek; upgrade")
        if list(old.scenes.items()) != list(plan.scenes.items()):
            raise InputError(f"{folder} holds a study of other scenes ({', '.join(old.scenes)}); give another --out")
        for key, value in msgspec.structs.asdict(old.settings).items():
            if key not in ("memories", "seeds") and value != getattr(settings, key):
                raise InputError(f"{folder} holds a study in which `{key}` differs; give another --out")
    write_atomically(folder / PLAN_NAME, msgspec.json.encode(plan))


def run_study(folder: Path, settings: StudySettings, tasks: list[Task]) -> dict[str, list[Result]]:
    """For each baseline and each kind of memory, a result for each seed."""
    torch.set_num_threads(1)  # small batches, and the cores are the workers'
    seeds = range(settings.seeds)
    baselines = {
        "shortest path": [trials.run_trials(trials.shortest_path(task), task, settings) for task in tasks],
        "random walk": [trials.run_trials(trials.random_walk, task, settings) for task in tasks],
    }
    results = {name: [Result(*_split(scores, seed)) for seed in seeds] for name, scores in baselines.items()}
    runs = [a3c.Run(settings, memory, seed) for seed in seeds for memory in dict.fromkeys(settings.memories)]
    for number, run in enumerate(runs, 1):
        path = folder / f"{run.memory}-seed{run.seed}.json"
        if not (result := read_stored(path, Result)):
            doing = f"run {number} of {len(runs)}, memory {run.memory}, seed {run.seed}"
            with progress(doing, settings.frames) as work:
                shared = train_or_resume(run, tasks, path.with_suffix(".safetensors"), work)
                write_atomically(path, msgspec.json.encode(result := evaluate(run, tasks, shared)))
        results.setdefault(run.memory, []).append(result)
    return results


def train_or_resume(run: a3c.Run, tasks: list[Task], path: Path, work: Work) -> a3c.Global:
    taught = [task.without(run.seed % len(task.targets)) for task in tasks]
    try:
        shared = a3c.Global(**safetensors.torch.load(path.read_bytes())) if path.exists() else a3c.begin(run, taught)
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path}: not a whole checkpoint; delete it to train this run again") from error
    saved_s = time.monotonic()

    def save() -> None:
        nonlocal saved_s
        write_atomically(path, safetensors.torch.save(shared._asdict()))
        saved_s = time.monotonic()

    def watch() -> None:
        work.done = int(shared.frames.sum())
        if time.monotonic() - saved_s > CHECKPOINT_S:
            save()

    try:
        a3c.train(run, taught, shared, watch)
    except KeyboardInterrupt:
        save()
        raise
    save()
    return shared


@torch.no_grad()
def evaluate(run: a3c.Run, tasks: list[Task], shared: a3c.Global) -> Result:
    scores, converged = [], []
    for scene, task in enumerate(tasks):
        network = Network(run.memory, task.features, run.settings.network)
        vector_to_parameters(shared.parameters(scene), network.parameters())
        scores.append(trials.run_trials(trials.sampled(network, task, run.settings.trials), task, run.settings))
        converged += converged_frames(shared.curve[scene, :, : len(task.targets) - 1].numpy(), run.settings.frames)
    trained, held_out = _split(scores, run.seed)
    cost = int(shared.frames.sum()), float(shared.cpu_s.sum()), float(shared.wall_s)
    return Result(trained, held_out, converged, *cost)


def converged_frames(curve: np.ndarray, frames: int) -> list[int | None]:
    """For each target, the end of the first period whose episodes took at most twice the shortest path's steps."""
    steps, shortest = curve.T
    good = (steps > 0) & (shortest >= CONVERGED_SHARE * steps)
    return [(int(periods.argmax()) + 1) * frames // len(curve) if periods.any() else None for periods in good]


def _split(scores: list[list[trials.Score]], seed: int) -> tuple[list[trials.Score], list[trials.Score]]:
    """Into those of the trained targets and those of the held-out ones."""
    trained = [score for scene in scores for at, score in enumerate(scene) if at != seed % len(scene)]
    return trained, [scene[seed % len(scene)] for scene in scores]
