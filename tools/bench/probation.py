"""Puts a policy on probation in emulated offices, and measures what its recordings weigh."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from policy.actions import STEP_S
from policy.record import read_episode
from policy.runtime import load_policy, policy_path
from robot.modes import Request
from robot.policies import Policies
from robot.recorder import MB
from robot.settings import RecordingSettings, RobotSettings
from robot.target import KeptTarget
from sim_train.sim.settings import SimSettings
from sim_train.sim.site import Site
from tools.emulator.demo import carry, target_in
from tools.emulator.lockstep import Lockstep
from tools.emulator.turtlebot import TurtleBot

EPISODES_AN_OFFICE = 10
MAX_OFFICES = 100
POLL_S = 1.0


def bench_probation(policy: str | None, seed: int, full_size: bool, tell: Callable[[str], None]) -> dict[str, Any]:
    """The robot collects until the probation is decided, and is carried to a new office now and then."""
    settings = RobotSettings(recording=RecordingSettings(full_size=full_size))
    with tempfile.TemporaryDirectory() as folder:
        policies, rig = Policies(Path(folder)), None
        entry = policies.offer(policy_path(policy))
        world = SimSettings(objects=entry.takes_goal)
        for office in range(seed, seed + MAX_OFFICES):
            with closing(Site(office, world)) as site:
                KeptTarget(Path(folder)).write(target_in(site, office, world))
                rig = rig or Lockstep(TurtleBot(site), load_policy(), settings, Path(folder))
                carry(rig, site, settings)
                rig.run(POLL_S)
                rig.request(Request.COLLECT)
                until = rig.status().episodes + EPISODES_AN_OFFICE
                while entry.state == "probation" and rig.status().collecting and rig.status().episodes < until:
                    rig.run(POLL_S)
                    entry = policies.index().installed[0]
                rig.request(Request.STOP)
            tell(f"{entry.tally.episodes} episodes, {entry.tally.driven_m:.0f} m")
            if entry.state != "probation":
                break
        paths = list(Path(folder).glob("episodes/*.mcap"))
        hours = sum(len(read_episode(path).steps) for path in paths) * STEP_S / 3600
        size_mb = sum(path.stat().st_size for path in paths) / MB
    verdict = {"policy": entry.name, "state": entry.state, "reason": entry.reason}
    tally = msgspec.structs.asdict(entry.tally) | {"driven_m": round(entry.tally.driven_m)}
    return {"simulated": True, **verdict, **tally, "recorded_mb_an_hour": round(size_mb / hours)}
