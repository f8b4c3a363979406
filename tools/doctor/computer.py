"""Checks of the computer: the policy, its speed, the disk and staying awake."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from policy.actions import STEP_S
from policy.errors import InputError
from policy.goal import GOAL_SHAPE
from policy.observation import MOTION_SIZE
from policy.runtime import Policy
from robot.notify import INHIBIT, NAME
from robot.recorder import MB
from robot.settings import RecordingSettings
from robot.steward import steward_for
from robot.target import name_of
from tools.doctor.finding import Finding, failure

TIMED_STEPS, TIMED_S = 100, 2.0
MAX_INFERENCE_S = 0.3 * STEP_S  # the picture's age and the guard need the rest of a step's lease


def policy(name: str | None, state_dir: Path) -> Iterator[Finding]:
    """The one that would drive."""
    try:
        steward = steward_for(state_dir, name)
    except InputError as error:
        fix = "copy the file again, or remove `policy` from the settings to use the shipped one"
        yield Finding("policy", "failed", str(error), fix)
        yield Finding("inference", "skipped", "there is no policy to time")
        return
    loaded = steward.choice.policy
    detail = f"{loaded.name} ({loaded.sha256[:12]}) gives its known answers on this CPU"
    yield Finding("policy", "ok", "; ".join(filter(None, (detail, steward.note))))
    if refusal := steward.choice.refusal:
        yield failure("target", refusal, "install turtleseek again")
    else:
        yield Finding("target", "ok", name_of(steward.choice.target))
    yield inference(_step_times_s(loaded))


def _step_times_s(loaded: Policy) -> list[float]:
    image = np.random.default_rng(0).integers(0, 256, (loaded.height, loaded.width, 4), np.uint8)
    memory, times_s = loaded.blank_memory(), list[float]()
    while len(times_s) < TIMED_STEPS and sum(times_s) < TIMED_S:
        started_s = time.perf_counter()
        _, memory = loaded.step(image, np.zeros(MOTION_SIZE, np.float32), memory, np.zeros(GOAL_SHAPE, np.uint8))
        times_s.append(time.perf_counter() - started_s)
    return times_s


def inference(times_s: list[float]) -> Finding:
    usual_s, slow_s = np.percentile(times_s, (50, 95))
    detail = f"{1000 * usual_s:.2f} ms a step, {1000 * slow_s:.2f} ms at the 95th percentile"
    if slow_s <= MAX_INFERENCE_S:
        return Finding("inference", "ok", detail)
    fix = "close other programs, switch off power saving, or use a faster computer"
    return Finding("inference", "failed", f"{detail}, and {1000 * MAX_INFERENCE_S:.0f} ms is the limit", fix)


def disk(state_dir: Path, settings: RecordingSettings, ours: bool) -> Finding:
    """`ours` is whether the caller, and not a service, is to write there."""
    folder = next(path for path in (state_dir.absolute(), *state_dir.absolute().parents) if os.path.exists(path))
    if not folder.is_dir() or (ours and not os.access(folder, os.W_OK)):
        return Finding("disk", "failed", f"{folder} is not a folder that you may write", "give another --state-dir")
    free_mb = shutil.disk_usage(folder).free // MB
    if free_mb < settings.keep_free_mb:
        fix = f"make room, for one by moving recordings out of {state_dir / 'episodes'}"
        return Finding(
            "disk", "failed", f"{free_mb} MB free, and nothing is recorded under {settings.keep_free_mb}", fix
        )
    return Finding("disk", "ok", f"{free_mb} MB free at {state_dir}")


def awake(service: bool) -> Finding:
    """Takes the daemon's lock against suspending, and lets go at once."""
    if service and os.geteuid() != 0:
        return Finding("stay awake", "skipped", "only root can try this as the service's user")
    try:
        user = NAME if service else None
        tried = subprocess.run(INHIBIT, input="", capture_output=True, text=True, user=user, timeout=30)
    except (OSError, KeyError, subprocess.TimeoutExpired) as error:
        problem = str(error)
    else:
        if not tried.returncode:
            return Finding("stay awake", "ok", "the daemon can keep the computer from suspending")
        problem = " ".join(tried.stderr.split())
    fix = "install polkit and run `sudo turtleseek install-service`; a computer that never suspends needs neither"
    return Finding("stay awake", "warning", f"the computer could suspend while the robot drives: {problem}", fix)
