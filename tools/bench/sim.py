"""The simulator's speed beside its peers, its memory and its start-up time, each measured in its own process."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from policy.errors import InputError
from policy.extras import install_command
from sim_train.sim.batch import generator_of
from sim_train.sim.settings import SimSettings
from tools.bench.sim_contestants import ENVS, GPU_ENVS, MEMORY_ENVS, ROUND_STEPS

PEERS = ("vizdoom", "miniworld")
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "LP_NUM_THREADS": "0"}
RATIOS = (
    ("one_core", "vizdoom"),
    ("one_core", "miniworld"),
    ("two_cores", "one_core"),
    ("map", "one_core"),
)


def measure(name: str, cores: list[int], **keywords: Any) -> float:
    """Runs in an empty folder, since ViZDoom leaves files where it starts."""
    command = [sys.executable, "-m", "tools.bench.sim_contestants", json.dumps((name, cores, keywords))]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    if done.returncode:
        cause = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        raise InputError(f"{name} failed: {cause.removeprefix('policy.errors.InputError: ')}")
    return float(done.stdout.split()[-1])


def bench_sim(seconds: float, floor_plan: Path | None, cuda: bool, tell: Callable[[str], None]) -> dict[str, Any]:
    """`tell` is given the name of each measurement as it begins."""
    cores = sorted(os.sched_getaffinity(0))
    one, rates, skipped = cores[-1:], {}, {}
    rows: dict[str, tuple[str, list[int], dict[str, Any]]] = {"cuda": ("cuda", cores, {})} if cuda else {}
    rows |= {"one_core": ("batch", one, {}), "two_cores": ("batch", cores[-2:], {})}
    if floor_plan:
        generator_of(SimSettings(map=str(floor_plan)))  # a broken map is refused before anything is timed
        rows["map"] = "batch", one, {"map": str(floor_plan.absolute())}
    rows |= {name: (name, one, {}) for name in (*PEERS, "gymnasium_make", "gymnasium_make_vec")}
    for row, (name, pinned, keywords) in rows.items():
        if row == "two_cores" and len(cores) < 2:
            skipped[row] = "only one core is available"
        elif row in PEERS and not importlib.util.find_spec(row):
            skipped[row] = f"not installed; run: {install_command('bench')}"
        else:
            tell(row)
            try:
                rates[row] = measure(name, pinned, seconds=seconds, **keywords)
            except InputError as error:
                if row not in PEERS:
                    raise
                skipped[row] = str(error)
    tell("memory and start-up")
    megabytes = measure("memory", cores, envs=MEMORY_ENVS, steps=10)
    start_s = time.perf_counter()
    measure("memory", cores, envs=ENVS, steps=1)
    return {
        "frames_per_s": rates,
        "skipped": skipped,
        "ratios": {f"{a}_to_{b}": rates[a] / rates[b] for a, b in RATIOS if a in rates and b in rates},
        "envs": {"cpu": ENVS, "memory": MEMORY_ENVS} | ({"cuda": GPU_ENVS} if cuda else {}),
        "steps_per_reset": ROUND_STEPS,
        "memory_mb": megabytes,
        "start_up_s": time.perf_counter() - start_s,
    }


def describe(report: dict[str, Any]) -> str:
    lines = [
        f"80x60 frames a second by the wall clock: random actions, and a reset at least every {ROUND_STEPS} steps.",
        "The peers draw colour only. Rows use one core unless their name says otherwise.",
        *(f"{row:24}{rate:12,.0f}" for row, rate in report["frames_per_s"].items()),
        *(f"{row:24}{why}" for row, why in report["skipped"].items()),
        *(f"{name.replace('_to_', ' / '):24}{ratio:12.2f}" for name, ratio in report["ratios"].items()),
        f"{MEMORY_ENVS:,} environments take {report['memory_mb']:.0f} MB, with Python and its libraries.",
        f"A process that draws the first frames of {ENVS} environments takes {report['start_up_s']:.1f} s in all.",
    ]
    return "\n".join(lines)
