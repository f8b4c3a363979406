"""Times the stop command on the serial line, from each event that calls for one, with every core kept busy."""

import math
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import Any

import numpy as np

from tools.bench.safety_rig import Rig
from tools.emulator.real_time import children

REFLEX_S, REFLEX_P99_S, BLIND_S, PROCESS_S, ORDER_S = 0.05, 0.02, 0.4, 0.5, 0.1
NEVER_S = 2.5  # short of the firmware's own timeout
BUSY = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**5))"

FLAGS = {"bumper": {"bumper": 2}, "cliff": {"cliff": 2}, "wheel drop": {"wheel_drop": 1}, "button": {"buttons": 2}}
SWITCHES = {
    "camera frozen": ("filming", False),
    "camera blinded": ("covered", True),
    "feedback lost": ("feedback", False),
}
SIGNALS = {
    "camera crashed": ("camera", signal.SIGSEGV),
    "inference hung": ("parent", signal.SIGUSR1),
    "inference NaN": ("parent", signal.SIGUSR2),
    **{f"{name} process killed": (name, signal.SIGKILL) for name in ("parent", "camera", "base")},
    **{f"{name} process frozen": (name, signal.SIGSTOP) for name in ("parent", "camera", "base")},
    "SIGTERM": ("parent", signal.SIGTERM),
    "Ctrl-C": ("parent", signal.SIGINT),
}
ROWS = {
    "reflexes": (REFLEX_S, list(FLAGS)),
    "senses": (BLIND_S, [*SWITCHES, "camera unplugged", "camera crashed", "inference hung", "inference NaN"]),
    "processes": (PROCESS_S, [event for event in SIGNALS if " process " in event]),
    "orders": (ORDER_S, ["SIGTERM", "Ctrl-C", "stop", "stop command"]),
}


def bench_safety(trials: int, rigs: int, policy: str | None, tell: Callable[[str], None]) -> dict[str, Any]:
    """Each row gets `trials`, shared evenly among its events."""
    plan = [events[trial % len(events)] for _, events in ROWS.values() for trial in range(trials)]
    random.Random(0).shuffle(plan)
    context = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", BUSY])).kill)
        pool = stack.enter_context(ProcessPoolExecutor(rigs, context))
        shares = [pool.submit(time_stops, plan[rig::rigs], policy, tell) for rig in range(rigs)]
        timed = [pair for share in shares for pair in share.result()]
    rows = {name: _row(limit_s, events, timed) for name, (limit_s, events) in ROWS.items()}
    rows["reflexes"]["passed"] &= rows["reflexes"]["p99_ms"] <= 1000 * REFLEX_P99_S
    passed = all(row["passed"] for row in rows.values())
    return {"simulated": True, "passed": passed, "load_average": round(os.getloadavg()[1], 1), "rows": rows}


def _row(limit_s: float, events: list[str], timed: list[tuple[str, float]]) -> dict[str, Any]:
    def figures(*wanted: str) -> dict[str, Any]:
        times_ms = [1000 * seconds for event, seconds in timed if event in wanted]
        ranks_ms = np.percentile(times_ms, (50, 99, 100), method="inverted_cdf").round(1).tolist()
        late = sum(time_ms > 1000 * limit_s for time_ms in times_ms)
        return {
            "trials": len(times_ms),
            "late": late,
            **dict(zip(("p50_ms", "p99_ms", "worst_ms"), ranks_ms, strict=True)),
        }

    whole = figures(*events)
    each = {event: figures(event) for event in events if event in dict(timed)}
    return {"limit_ms": round(1000 * limit_s), "passed": not whole["late"], **whole, "events": each}


def time_stops(events: list[str], policy: str | None, tell: Callable[[str], None]) -> list[tuple[str, float]]:
    timed = []
    with ExitStack() as stack:
        rig = Rig(policy, stack)
        for event in events:
            timed.append((event, _trial(rig, event)))
            tell(f"{len(timed)}/{len(events)} {event}: {1000 * timed[-1][1]:.1f} ms")
    return timed


def _trial(rig: Rig, event: str) -> float:
    def going() -> bool:
        rig.stops_s.clear()
        rig.tell("start")
        rig.run(0.15 + 0.25 * random.random())  # so that the event falls anywhere between two decisions
        return rig.driving and not rig.stops_s

    rig.until(going)
    with ExitStack() as afterwards:
        struck_s = _strike(rig, event, afterwards)
        give_up_s = time.monotonic() + NEVER_S
        rig.until(lambda: max(rig.stops_s, default=-math.inf) > struck_s() or time.monotonic() > give_up_s)
        taken_s = min((stop_s - struck_s() for stop_s in rig.stops_s if stop_s > struck_s()), default=NEVER_S)
    rig.mend()
    rig.tell("stop")
    if event in ("bumper", "cliff"):  # lifting it makes the guard forget the obstacle
        rig.flags = FLAGS["wheel drop"]
        rig.run(0.1)
    return taken_s


def _strike(rig: Rig, event: str, afterwards: ExitStack) -> Callable[[], float]:
    """Returns a function for the time of the event, which is infinite until that is known."""
    name, number = SIGNALS.get(event, ("", 0))
    pid = (children(rig.process) | {"parent": rig.process.pid}).get(name)
    note = rig.folder / "struck_s"
    note.write_text("")
    now_s = time.monotonic()
    if event in FLAGS:
        rig.flags, rig.flagged_s = FLAGS[event], math.inf
        return lambda: rig.flagged_s
    if event in SWITCHES:
        setattr(rig, *SWITCHES[event])
    elif event == "camera unplugged":
        rig.unplug_camera()
    elif event == "stop":
        rig.tell("stop")
    elif event == "stop command":  # from the key press, so Python's start counts
        command = subprocess.Popen(
            [sys.executable, "-m", "tools.cli", "stop", "--state-dir", rig.folder], stdout=subprocess.DEVNULL
        )
        afterwards.callback(rig.until, lambda: command.poll() is not None)
    elif pid:
        os.kill(pid, number)
        if number in (signal.SIGSTOP, signal.SIGUSR1) and name != "base":  # the parent kills a frozen base
            afterwards.callback(os.kill, pid, signal.SIGCONT)
        elif name == "parent" and number != signal.SIGUSR2:
            afterwards.callback(rig.restart)
            afterwards.callback(rig.until, lambda: rig.process.poll() is not None)
    return (lambda: float(note.read_text() or math.inf)) if event.startswith("inference") else lambda: now_s


def describe(report: dict[str, Any]) -> str:
    lines = [f"{'simulated robot':28}{'trials':>7}{'late':>6}{'p50 ms':>9}{'p99 ms':>9}{'worst ms':>10}"]
    for name, row in report["rows"].items():
        title = f"{name}, {row['limit_ms']} ms: {'met' if row['passed'] else 'MISSED'}"
        for label, each in {title: row, **{f"  {event}": each for event, each in row["events"].items()}}.items():
            times = f"{each['p50_ms']:9.1f}{each['p99_ms']:9.1f}{each['worst_ms']:10.1f}"
            lines.append(f"{label:28}{each['trials']:7}{each['late']:6}{times}")
    return "\n".join(lines)
