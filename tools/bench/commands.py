"""Every command's CPU time and peak memory, at a usual size and at ten times it."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from policy.errors import InputError
from policy.progress import progress
from robot.sync import client
from robot.sync.pairing import save_pairing
from sim_train.hub import access
from tools.bench import command_inputs as inputs
from tools.bench.hub import COMMAND, SHORT_RUN, running_hub
from tools.bench.usage import KIB_MB, cpu_s, peak_mb
from tools.cli.options import daemon_status

TIMES = 10
MAX_GROWTH = 1.2 * TIMES  # larger inputs fit the caches less well
QUICK_S = 0.3
# A process inherits the peak memory of the one that starts it, so a small one stands between.
METER = """import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss)"""
SINGLE = """import gymnasium, sim_train
env = gymnasium.make("turtleseek/Office-v0")
env.reset(seed=0)
for step in range({}):
    if any(env.step(step // 8 % 9)[2:4]):
        env.reset()"""
VECTOR = """import gymnasium, numpy, sim_train
envs, chance = gymnasium.make_vec("turtleseek/Office-v0", num_envs={}), numpy.random.default_rng(0)
envs.reset(seed=0)
for _ in range(100):
    envs.step(chance.integers(9, size=envs.num_envs))"""


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: int


class Case(NamedTuple):
    name: str
    unit: str  # empty where a command has no size
    usual: int
    measure: Callable[[Path, int], Cost]  # given an empty folder and the size
    limit_s: float = float("inf")


def metered(command: list[str], worst_status: int = 0) -> Cost:
    done = subprocess.run([sys.executable, "-Sc", METER, *command], input="", capture_output=True, text=True)
    *report, status, used_s, peak_kib = done.stdout.split()
    if int(status) not in (0, worst_status if report else 0):  # one that fails its checks still reports
        raise InputError(f"{' '.join(command)} failed: {''.join(done.stderr.splitlines()[-1:])}")
    return Cost(round(float(used_s), 2), round(int(peak_kib) * KIB_MB))


def so_far(pid: int) -> Cost:
    return Cost(cpu_s([pid]), round(peak_mb(pid)))


def run(*words: object, worst_status: int = 0) -> Cost:
    return metered([*COMMAND, *map(str, words)], worst_status)


def on_robot(fill: Callable[[Path, int], Path], *words: str) -> Callable[[Path, int], Cost]:
    return lambda folder, size: run(*words, "--state-dir", fill(folder, size))


def without_devices(state_dir: Path) -> list[str]:
    return [f"--port={state_dir / 'absent'}", f"--camera={state_dir / 'absent.oni'}", f"--state-dir={state_dir}"]


@contextmanager
def daemon(state_dir: Path) -> Iterator[Cost]:
    """One that waits for its devices, and what its main process has cost by its first answer."""
    command = [*COMMAND, "run", "--wait", *without_devices(state_dir)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while not daemon_status(state_dir):
                if process.poll() is not None:
                    raise InputError("the daemon did not start")
                time.sleep(0.05)
            yield so_far(process.pid)
        finally:
            process.terminate()


def daemon_start(folder: Path, recordings: int) -> Cost:
    with daemon(inputs.archive(folder, recordings)) as cost:
        return cost


def status(folder: Path, recordings: int) -> Cost:
    with daemon(inputs.archive(folder, recordings)):
        return run("status", "--state-dir", folder)


def hub_start(folder: Path, _: int) -> Cost:
    with running_hub(folder) as (_store, pid):
        return so_far(pid)


def sync(fill: Callable[[Path, int], Path]) -> Callable[[Path, int], Cost]:
    def measure(folder: Path, recordings: int) -> Cost:
        with running_hub(folder / "hub") as (store, _):
            save_pairing(folder / "robot", client.accept(access.invite(store, "robot"))[0])
            return run("sync", "--state-dir", fill(folder / "robot", recordings))

    return measure


def train(folder: Path, frames: int) -> Cost:
    (config := folder / "short.toml").write_text("envs = 32\neval_episodes = 2\n")
    return run("train", "--config", config, "--frames", frames, "--device=cpu", "--out", folder / "run")


def export(folder: Path, _: int) -> Cost:
    train(folder, 1)
    return run("export", folder / "run")


def emulate(*_: object) -> Cost:
    with subprocess.Popen([*COMMAND, "emulate"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            if not (process.stdout and process.stdout.readline()):
                raise InputError("the emulator did not start")
            return so_far(process.pid)
        finally:
            process.terminate()


def finetune(folder: Path, steps: int) -> Cost:
    (config := folder / "short.toml").write_text(f"{SHORT_RUN}replay.steps = {steps}\n")
    words = "--state-dir", inputs.archive(folder, 1000), "--config", config, "--device=cpu", "--out", folder / "run"
    return run("finetune", *words, worst_status=1)  # so short a gate refuses it


def evaluate_map(folder: Path, area_m2: int) -> Cost:
    return run("eval", "--episodes=10", "--map", inputs.floor_plan(folder, area_m2))


def view(folder: Path, steps: int) -> Cost:
    return run("view", inputs.recording(folder, steps), "--out", folder / "view.mp4")


def look(folder: Path, _: int) -> Cost:
    rgb, depth = inputs.pictures(folder)
    return run("look", "--rgb", rgb, "--depth", depth, "--state-dir", folder)


CASES = (
    Case("`demo --fast`", "episodes", 2, lambda at, n: run("demo", "--fast", "--episodes", n, "--state-dir", at)),
    Case("`eval`", "episodes", 50, lambda _, episodes: run("eval", "--episodes", episodes)),
    Case("`eval --map`, 10 episodes", "m² of floor", 1000, evaluate_map),
    Case("`train`, 32 robots", "frames", 2048, train),
    Case("`export`", "", 1, export),
    Case("`finetune`, 256 frames", "recorded steps", 1000, finetune),
    Case("`view`", "steps", 100, view),
    Case("`look`", "", 1, look),
    Case("`calibrate`", "", 1, lambda *_: run("calibrate")),
    Case("`doctor`, with no devices", "", 1, lambda at, _: run("doctor", *without_devices(at), worst_status=1)),
    Case("`emulate`, until it is ready", "", 1, emulate),
    Case("`hub`, until it listens", "", 1, hub_start),
    Case("`run`, until it answers", "recordings", 1000, daemon_start),
    Case("`status`", "recordings", 1000, status, QUICK_S),
    Case("`episodes list`", "recordings", 1000, on_robot(inputs.archive, "episodes", "list")),
    Case("`sync`, nothing to send", "recordings", 1000, sync(inputs.archive)),
    Case("`sync`, all to send", "recordings", 20, sync(inputs.backlog)),
    Case("`policy list`", "recordings", 1000, on_robot(inputs.archive, "policy", "list")),
    Case("`policy install`", "earlier policies", 100, on_robot(inputs.policies, "policy", "install", "colour")),
    Case("`trial --report`", "episodes", 200, on_robot(inputs.trial, "trial", inputs.TRIAL, "--report")),
    Case("`gymnasium.make`", "steps", 2000, lambda _, steps: metered([sys.executable, "-c", SINGLE.format(steps)])),
    Case("`gymnasium.make_vec`, 100 steps", "envs", 64, lambda _, n: metered([sys.executable, "-c", VECTOR.format(n)])),
)


def every_command(group: Any, *words: str) -> Iterator[tuple[str, ...]]:
    yield words
    for word, command in getattr(group, "commands", {}).items():
        yield from every_command(command, *words, word)


def bench_commands(group: Any, only: list[str]) -> dict:
    """`group` is the whole command line. A row is timed if its name holds one of `only`."""
    helps = [(*words, "--help") for words in every_command(group)]
    slowest = Case(f"`--help`, the slowest of {len(helps)}", "", 1, lambda *_: max(run(*one) for one in helps), QUICK_S)
    if not (cases := [case for case in (slowest, *CASES) if any(part in case.name for part in only)]):
        raise InputError(f"--only {' '.join(only)}: no row's name holds that")
    rows = []
    with progress("timing", len(cases)) as work:
        for case in work.counting(cases):
            work.doing = f"timing {case.name}"
            rows.append(_row(case))
    return {"simulated": True, "rows": rows, "passed": all(row["passed"] for row in rows)}


def _row(case: Case) -> dict:
    sizes, costs = [case.usual, TIMES * case.usual] if case.unit else [1], []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            costs.append(case.measure(Path(folder), size))
    times_s, peaks_mb = zip(*costs, strict=True)
    passed = max(times_s) < case.limit_s and all(each[-1] <= MAX_GROWTH * each[0] for each in (times_s, peaks_mb))
    return {
        "name": case.name,
        "unit": case.unit,
        "sizes": sizes,
        "cpu_s": times_s,
        "peak_mb": peaks_mb,
        "passed": passed,
    }


def describe(report: dict) -> str:
    """A table in Markdown."""
    lines = ["| Command | Usual size | CPU s | At 10x | Peak MB | At 10x |", "|---|---|---|---|---|---|"]
    for row in report["rows"]:
        size, blank = row["unit"] and f"{row['sizes'][0]:,} {row['unit']}", [""] * (not row["unit"])
        figures = *(f"{each:.2f}" for each in row["cpu_s"]), *blank, *map(str, row["peak_mb"]), *blank
        lines.append(f"| {' | '.join((row['name'] + ' FAILS' * (not row['passed']), size, *figures))} |")
    return "\n".join(lines)
