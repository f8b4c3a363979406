"""The whole loop at a building unlike any in training, through the commands that its owner would run.

The trainer is a process of its own, and is given the hub's folder alone.
"""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from policy.durable import write_atomically
from policy.errors import InputError
from policy.intervals import paired_interval
from robot.policies import Policies
from sim_train.evaluate.agents import policy_agent
from sim_train.evaluate.report import RATES
from sim_train.evaluate.runner import evaluate
from sim_train.hub.access import invite
from sim_train.sim.settings import SimSettings
from sim_train.world.presets import FIRST_UNSEEN_SEED
from tools.bench.hub import COMMAND, running_hub
from tools.emulator.collecting import collect
from tools.emulator.odd_building import odd_building

OFFICE_S = 180.0  # after which the robot is carried to another part of the building
FIRST_COLLECTING_SEED = 600_000
LEAST_GAP = 0.15  # between `office` and the site, or the site is not strange enough to show anything

Report = dict[str, Any]


class Plan(NamedTuple):
    minutes: float  # of simulated driving
    episodes: int  # for each policy at the site
    finetune_options: list[str]


def run(*words: str | Path) -> Report:
    """A refusal by the gate is a failure too, but it has a report."""
    said = subprocess.run([*COMMAND, *map(str, words), "--json"], stdout=subprocess.PIPE).stdout
    if not said:
        raise InputError(f"`turtleseek {words[0]}` failed")
    return json.loads(said)


def bench_loop(folder: Path, plan: Plan, say: Callable[[str], None]) -> Report:
    """Each stage's result is kept in `folder`, and is not made again."""
    site, robot, hub = odd_building(folder / "site"), folder / "robot", folder / "hub"

    def stage(name: str, make: Callable[[], Any]) -> Any:
        if not (path := folder / f"{name}.json").exists():
            say(name.replace("-", " "))
            write_atomically(path, msgspec.json.encode(make()))
        return json.loads(path.read_bytes())

    def drive() -> Report:
        offices = max(round(60 * plan.minutes / OFFICE_S), 1)
        seeds = range(FIRST_COLLECTING_SEED, FIRST_COLLECTING_SEED + offices)
        collect(seeds, 60 * plan.minutes / offices, site, robot, lambda status: say(f"{status.episodes} episodes"))
        return {"simulated_minutes": plan.minutes}

    def score(name: str, policy: str, world: SimSettings) -> Report:
        return stage(name, lambda: evaluate(policy_agent(policy), world, FIRST_UNSEEN_SEED, plan.episodes))

    if stage("plan", lambda: plan) != list(plan):
        raise InputError(f"{folder} holds a loop with other options; give a new --out")
    scores = {"shipped_in_office": score("shipped-in-office", "default", SimSettings())}
    scores["shipped"] = score("shipped-at-the-site", "default", site)
    collected = stage("collecting", drive)
    with running_hub(hub) as (store, _):
        run("pair", str(invite(store, "robot")), "--state-dir", robot)
        collected |= stage("uploading", lambda: run("sync", "--state-dir", robot))
        tuned = stage("fine-tuning", lambda: run("finetune", "--hub", hub, *plan.finetune_options))
        run("sync", "--state-dir", robot)
    policies = Policies(robot)
    installed = next(iter(policies.index().installed), None)
    on_robot = str(policies.file(installed.sha256)) if installed else tuned["policy"]
    scores["tuned"] = score("tuned-at-the-site", on_robot, site)
    control = stage(
        "training-the-control",
        lambda: run("finetune", "--control", "--out", folder / "control", *plan.finetune_options),
    )
    scores["control"] = score("control-at-the-site", control["policy"], site)

    def successes(name: str) -> list[bool]:
        return [result["outcome"] == "success" for result in scores[name]["results"]]

    failures = {name: 1 - report["success"] for name, report in scores.items()}
    strange = failures["shipped"] - failures["shipped_in_office"] >= LEAST_GAP
    return {
        "simulated": True,
        "robot": {"simulated_minutes": plan.minutes, "episodes": collected["uploaded"]},
        "scores": {
            name: {key: report[key] for key in ("renderer", "episodes", *RATES, "seconds_to_find")}
            | {"success_interval": report["intervals"]["success"]}
            for name, report in scores.items()
        },
        "gain_over_shipped": {
            name: list(paired_interval(successes("shipped"), successes(name))) for name in ("tuned", "control")
        },
        "finetune": tuned,
        "control": control,
        "installed": installed and installed.name,
        "passed": bool(strange and installed and failures["tuned"] <= failures["shipped"] / 2),
    }
