"""A run of fine-tuning in a folder, from recordings to a policy file. It resumes as a run of training does."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

from policy.durable import write_atomically
from policy.errors import InputError
from policy.file import POLICY_NAME
from policy.progress import progress
from policy.runtime import load_policy
from sim_train.adapt.archive import Recording
from sim_train.adapt.experience import Experience
from sim_train.adapt.learner import Adapter, Lessons
from sim_train.adapt.settings import FinetuneSettings
from sim_train.adapt.site import SiteFit
from sim_train.learn.checkpoint import NAME as CHECKPOINT_NAME
from sim_train.learn.checkpoint import load_checkpoint
from sim_train.learn.publish import export_checkpoint
from sim_train.learn.settings import AuxiliarySettings, MatchingSettings, PpoSettings, TeacherSettings, TrainSettings
from sim_train.learn.train import train
from sim_train.networks.drqn import Drqn
from sim_train.networks.export import load_network
from sim_train.overrides import overridden

SITE_NAME, DECOR_NAME = "site.toml", "decor.safetensors"
ENTROPY = PpoSettings().entropy[1]  # as at the end of training
# A policy file does not keep the head that recalls the room, and a new one would disturb the layers under it.
AUXILIARY = AuxiliarySettings(clearance=0.0, coverage=0.0, target=0.0, drills=0.6)
MATCHING = MatchingSettings(share=0.25, learning_rate=2e-4)


class Tuned(msgspec.Struct, frozen=True):
    policy: str
    frames: int
    minutes: float
    renderer: str
    robot_episodes: int
    replayed_steps: int
    bases: dict[str, dict[str, float]]  # as fitted, by robot


def with_policies(
    settings: FinetuneSettings, newest: Recording | None, latest: Callable[[bool], Path | None], folder: Path | None
) -> FinetuneSettings:
    """Fills in `policy` and `init`. `latest` gives the last policy published that takes a goal, or that takes none.

    A run that has begun in `folder` keeps its kind, whatever the robot has searched for since.
    """
    if named := settings.policy or settings.init:
        by_photo = load_policy(named).takes_goal
    elif folder and (folder / CHECKPOINT_NAME).exists():
        by_photo = load_checkpoint(folder).progress.settings.network.goal
    else:
        by_photo = bool(newest and newest.episode.beginning.goal is not None)
    if settings.sim.objects and not by_photo:
        raise InputError("`sim.objects` is for a policy that takes a photo; leave it out, or give --policy photo")
    if by_photo:
        overridden(settings.sim, {"objects": True})  # refuses a world that cannot hold any
    policy, published = settings.policy or ("photo" if by_photo else "default"), latest(by_photo)
    return msgspec.structs.replace(
        settings, policy=policy, init=settings.init or (str(published) if published else None)
    )


def training_settings(settings: FinetuneSettings, start: Drqn) -> TrainSettings:
    return TrainSettings(
        **{key: getattr(settings, key) for key in ("seed", "frames", "envs", "steps", "minibatches")},
        init=settings.init or settings.policy,
        ppo=PpoSettings(learning_rate=settings.learning_rate, entropy=(ENTROPY, ENTROPY)),
        matching=MATCHING,
        teacher=TeacherSettings(settings.policy, settings.teacher),
        auxiliary=AUXILIARY,
        network=start.settings,
        sim=msgspec.structs.replace(settings.sim, width=start.width, height=start.height),
    )


def without_none(table: Any) -> Any:
    """TOML has no word for it."""
    if not isinstance(table, dict):
        return table
    return {key: without_none(value) for key, value in table.items() if value is not None}


def finetune(settings: FinetuneSettings, recordings: Iterable[Recording], folder: Path, device_name: str) -> Tuned:
    """With no recordings at all, the site is an ordinary office: that is the control of an experiment."""
    teacher, start = load_network(settings.policy), load_network(settings.init or settings.policy)
    if len({(network.width, network.height, network.settings.goal) for network in (teacher, start)}) > 1:
        raise InputError(f"{settings.init} and {settings.policy} do not take the same pictures; set `policy`")
    training, fit = training_settings(settings, start), SiteFit()
    experience = Experience(start, settings.replay, training)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # the decor holds pictures of an office
    with progress("reading episodes") as work:
        for recording in work.counting(recordings):
            fit.add(recording)
            experience.add(recording)
        episodes, work.doing = work.done, "fitting the simulator to episodes"
        site = fit.settings(training.sim, folder / DECOR_NAME)
    write_atomically(folder / SITE_NAME, msgspec.toml.encode(without_none(msgspec.to_builtins(site))))

    # An older checkpoint names neither. `claim_run` has compared the teacher, and the matching is never a choice.
    unchecked = "teacher", "matching"
    train(training, folder, device_name, functools.partial(Adapter, Lessons(settings, site, experience)), unchecked)
    with progress("exporting the policy"):
        trained, path = load_checkpoint(folder), folder / POLICY_NAME
        export_checkpoint(trained, path, (site,), {"robot_episodes": episodes})
    run, bases = trained.progress, {robot: one._asdict() for robot, one in fit.responses().items()}
    return Tuned(str(path), run.frames, run.minutes, run.renderer, episodes, len(experience), bases)
