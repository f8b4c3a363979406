"""Has the daemon search one emulated office after another, and judges it by the benchmark's rules."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from drivers.errors import DeviceError
from policy.errors import InputError
from policy.folder_lock import locked_folder
from policy.guard import Pose
from policy.runtime import load_policy
from robot.modes import Mode, Request
from robot.policies import Policies, refuse_in_a_trial
from robot.settings import RobotSettings
from robot.status import Status
from robot.target import KeptTarget, Target, sha256_of
from sim_train.sim.settings import SimSettings
from sim_train.sim.site import Site
from tools.emulator.lockstep import Lockstep
from tools.emulator.real_time import Emulator, RealTime
from tools.emulator.turtlebot import TurtleBot

POLL_S = 0.2
NOTICE_S = 1.4  # for the daemon to feel a collision, which takes longest when only its wheels tell it
PATIENCE_S = 20.0
FACING_M, BEARINGS = 0.9, 36

Rig = Lockstep | RealTime


class Result(NamedTuple):
    seed: int
    verdict: str  # the judge's: one of policy.episode.RATES
    outcome: str | None  # the daemon's own account
    steps: int
    recording: str | None


class Played(NamedTuple):
    result: Result
    site: Site  # open until the next episode is asked for
    trail: np.ndarray  # (frames, 4): time, then the true pose


def play(
    seeds: range,
    world: SimSettings,
    settings: RobotSettings,
    state_dir: Path,
    *,
    fast: bool,
    openni: bool,
    watch: Callable[[Status], None],
) -> Iterator[Played]:
    """One daemon serves all the episodes, and the robot is carried from each office to the next.

    In a world of objects it is given each office's photo. The state folder gets its own target back at the end.
    """
    policy, kept = load_policy(settings.policy), KeptTarget(state_dir)
    own_target = kept.read()
    refuse_in_a_trial(Policies(state_dir).index())
    rig: Rig | None = None
    with ExitStack() as stack:
        for seed in seeds:
            with closing(Site(seed, world)) as site:
                if rig is None and fast:
                    stack.enter_context(locked_folder(state_dir))
                    rig = Lockstep(TurtleBot(site), policy, settings, state_dir)
                elif rig is None:
                    rig = RealTime(Emulator(TurtleBot(site), openni, stack), settings, state_dir, stack)
                carry(rig, site, settings)
                if (target := target_in(site, seed, world)) != kept.read():
                    if kept.read() == own_target:
                        stack.callback(kept.write, own_target)
                    kept.write(target)
                    _await_target(rig, target)
                yield Played(_search(rig, seed, watch), site, np.array(rig.turtlebot.trail))


def target_in(site: Site, seed: int, world: SimSettings) -> Target | None:
    name = Path(world.target).name if world.target else f"the target of office {seed}"
    return Target.of(name, site.goal()) if world.objects else None


def facing_pose(site: Site) -> Pose:
    """A place from which the robot sees the target straight ahead, well clear of whatever would hide it."""
    yaws = [math.tau * each / BEARINGS for each in range(BEARINGS)]
    poses = [
        (site.target[0] - FACING_M * math.cos(yaw), site.target[1] - FACING_M * math.sin(yaw), yaw) for yaw in yaws
    ]
    clear = np.array([not site.contact(*pose[:2]) and site.claim_is_right(pose) for pose in poses])
    if not clear.any():
        raise InputError("the robot has no room to stand before this office's target; give another --seed")
    return poses[np.argmax(clear * sum(np.roll(clear, by) for by in range(-4, 5)))]


def _await_target(rig: Rig, target: Target | None) -> None:
    for _ in range(round(PATIENCE_S / POLL_S)):
        if rig.status().target_sha256 == sha256_of(target):
            return
        rig.run(POLL_S)
    raise DeviceError("the daemon did not take up the office's target")


def settings_for(site: Site, settings: RobotSettings) -> RobotSettings:
    """All that the daemon is told: its camera's mount as an owner would have measured it, and the step limit."""
    return msgspec.structs.replace(
        settings, guard=site.guard_settings, max_steps=site.max_steps, computer_battery_low_percent=0
    )


def carry(rig: Rig, site: Site, settings: RobotSettings) -> None:
    rig.turtlebot.set_down(site)  # first, since the last office is closed and its pictures cannot be drawn
    rig.turtlebot.lift()
    rig.run(POLL_S)
    rig.configure(settings_for(site, settings))
    rig.turtlebot.set_down(site)


def _search(rig: Rig, seed: int, watch: Callable[[Status], None]) -> Result:
    def wait(seconds: float, done: Callable[[Status], object]) -> Status:
        for _ in range(round(seconds / POLL_S)):
            rig.run(POLL_S)
            if done(status := rig.status()):
                break
        return status

    def started(_: Status) -> bool:
        rig.request(Request.START)
        return rig.status().state not in (Mode.WAITING, Mode.READY)

    before = wait(PATIENCE_S, started)
    if (status := rig.status()).state == Mode.WAITING:
        raise DeviceError(f"the emulated robot did not start: {status.reason}")
    while (status := rig.status()).state == Mode.SEARCHING and not rig.turtlebot.verdict:
        watch(status)
        rig.run(POLL_S)
    # This also lets a claim be heard. Anything else that ends the search without a verdict has not found the target.
    wait(
        NOTICE_S,
        lambda status: status.state != Mode.SEARCHING and (status.state != Mode.FOUND or rig.turtlebot.verdict),
    )
    verdict = rig.turtlebot.verdict or "timeout"
    rig.request(Request.STOP)
    after = wait(PATIENCE_S, lambda status: status.last_recording != before.last_recording or status.recording_problem)
    recording = after.last_recording if after.last_recording != before.last_recording else None
    return Result(seed, verdict, after.last_outcome, after.steps, recording)
