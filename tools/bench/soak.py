"""Leaves the daemon collecting in emulated offices while things go wrong, and watches its stops and its memory."""

import os
import random
import signal
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import msgspec

from policy.runtime import load_policy
from robot.control import LOST_S
from robot.modes import MOVING, Mode, Request
from robot.settings import RecordingSettings, RobotSettings
from sim_train.sim.settings import SimSettings
from sim_train.sim.site import Site
from tools.bench import usage
from tools.bench.safety import BLIND_S, PROCESS_S
from tools.bench.soak_faults import FAULTS, Fault, FaultyTurtleBot
from tools.emulator.demo import Rig, carry, settings_for
from tools.emulator.lockstep import Lockstep
from tools.emulator.real_time import Emulator, RealTime, children

BETWEEN_FAULTS_S = (2.0, 30.0)
OFFICE_S = 600.0
REST_S = 240.0  # standing ready before each office of a simulated run
CALM_S = 60.0  # of a real-time run, for the CPU share
STARTS = 5
ABSENCES_S = (0.3, 1.0, 2.2, 3.1, 4.4)
STRANDED_S = 30.0
SAMPLES = 48
LEVEL_MB = 5.0
REAL_TIME_SLACK_S = 0.05  # the emulator, which also draws pictures, may be late in sending the frame
HUNG = Fault("parent hung", BLIND_S, (0.5, 1.5))
DISK_FULL = Fault("disk full", None, (5.0, 30.0))
BLOWS = {
    Fault(f"{name} {word}", PROCESS_S, (0.0, 0.0), latches=True): (name, number)
    for name, word, number in (
        ("base", "killed", signal.SIGKILL),
        ("base", "frozen", signal.SIGSTOP),
        ("camera", "killed", signal.SIGKILL),
    )
}


def bench_soak(
    seconds: float, real_time: bool, openni: bool, seed: int, policy: str | None, tell: Callable[[str], None]
) -> dict[str, Any]:
    settings = RobotSettings(policy=policy, recording=RecordingSettings(quota_mb=200))
    chance, began_cpu_s = random.Random(seed), time.process_time()
    report: dict[str, Any] = {"simulated": True, "real_time": real_time, "seconds": seconds}
    with ExitStack() as stack:
        state_dir = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="turtleseek-soak-")))
        site = stack.enter_context(closing(Site(seed, SimSettings())))
        rig: Rig
        if real_time:
            began_s = time.monotonic()
            turtlebot = FaultyTurtleBot(site, chance, lambda _: time.monotonic() - began_s, REAL_TIME_SLACK_S)
            emulator = Emulator(turtlebot, openni, stack)
            ready_s = [_time_to_ready_s(emulator, settings_for(site, settings), state_dir) for _ in range(STARTS)]
            rig = RealTime(emulator, settings_for(site, settings), state_dir, stack)
            report["ready_after_replug_s"] = _times_to_recover_s(emulator, rig, openni)
            report |= {"ready_s": sorted(ready_s), "cpu_share": _cpu_share(rig, min(CALM_S, seconds))}
        else:
            turtlebot = FaultyTurtleBot(site, chance, lambda now_s: now_s, 0.0)
            rig = Lockstep(turtlebot, load_policy(policy), settings, state_dir)
        report |= _Soak(rig, turtlebot, settings, chance).run(seconds, tell)
    return report | {"bench_cpu_s": round(time.process_time() - began_cpu_s)}


def _pids(rig: Rig) -> list[int]:
    return [rig.process.pid, *children(rig.process).values()] if isinstance(rig, RealTime) else [os.getpid()]


def _time_to_ready_s(emulator: Emulator, settings: RobotSettings, state_dir: Path) -> float:
    with ExitStack() as stack:
        began_s = time.monotonic()
        rig = RealTime(emulator, settings, state_dir, stack)
        return _wait_until_ready_s(rig, began_s)


def _wait_until_ready_s(rig: RealTime, began_s: float) -> float:
    while rig.status().state != Mode.READY and time.monotonic() - began_s < STRANDED_S:
        pass
    return round(time.monotonic() - began_s, 2)


def _times_to_recover_s(emulator: Emulator, rig: RealTime, openni: bool) -> dict[str, list[float]]:
    plugs = {"base": (emulator.unplug_base, emulator.plug_in_base)}
    if openni:
        plugs["camera"] = emulator.openni.unplug, emulator.openni.plug_in
    times_s: dict[str, list[float]] = {name: [] for name in plugs}
    for name, (unplug, plug_in) in plugs.items():
        for absent_s in ABSENCES_S:
            unplug()
            rig.run(absent_s)
            plug_in()
            began_s = time.monotonic()
            rig.run(max(LOST_S + 0.2 - absent_s, 0) if name == "camera" else 0)  # until then it is taken for late
            times_s[name].append(_wait_until_ready_s(rig, began_s))
    return times_s


def _cpu_share(rig: RealTime, seconds: float) -> float:
    """Of one core, while it searches and records."""
    rig.request(Request.COLLECT)
    began_s, used_s = time.monotonic(), usage.cpu_s(_pids(rig))
    while time.monotonic() - began_s < seconds:
        rig.run(1.0)
        rig.request(Request.COLLECT)
    return round((usage.cpu_s(_pids(rig)) - used_s) / (time.monotonic() - began_s), 3)


class _Soak:
    """Plays an owner who starts the robot whenever it stands, and carries it to another office when it is stuck."""

    def __init__(self, rig: Rig, turtlebot: FaultyTurtleBot, settings: RobotSettings, chance: random.Random) -> None:
        self._rig, self._turtlebot, self._settings, self._chance = rig, turtlebot, settings, chance
        self._faults = (*FAULTS, HUNG, *(BLOWS if isinstance(rig, RealTime) else (DISK_FULL,)))
        self._samples: list[usage.Memory] = []
        self._pauses: Counter[str] = Counter()
        self._stranded: list[str] = []

    def run(self, seconds: float, tell: Callable[[str], None]) -> dict[str, Any]:
        turtlebot, offices = self._turtlebot, 0
        began_s, turtlebot.driven_s = turtlebot.now_s, 0.0
        while turtlebot.now_s < began_s + seconds:
            offices += 1
            with closing(Site(self._chance.randrange(10**6), SimSettings())) as site:
                self._rig.request(Request.STOP)
                carry(self._rig, site, self._settings)
                self._rig.run(min(REST_S, seconds / 10) if isinstance(self._rig, Lockstep) else 0.0)
                until_s = min(turtlebot.now_s + OFFICE_S, began_s + seconds)
                while turtlebot.now_s < until_s and self._set_going():
                    if turtlebot.now_s - began_s >= len(self._samples) * seconds / SAMPLES:
                        self._samples.append(usage.memory(_pids(self._rig)))
                        done = f"{(turtlebot.now_s - began_s) / seconds:.0%}: {turtlebot.counts.total()} faults"
                        tell(f"{done}, {len(turtlebot.misses)} missed stops, {self._samples[-1].alone_mb:.0f} MB")
                    self._rig.run(min(self._chance.uniform(*BETWEEN_FAULTS_S), seconds / 20))
                    self._strike(self._chance.choice(self._faults))
        status, quarter = self._rig.status(), max(len(self._samples) // 4, 1)
        sizes_mb = [sample.alone_mb for sample in self._samples]
        # The first quarter is left out, since caches fill in it.
        growth_mb = statistics.median(sizes_mb[-quarter:]) - statistics.median(sizes_mb[quarter:][:quarter] or sizes_mb)
        return {
            "passed": not turtlebot.misses and not self._stranded and growth_mb < LEVEL_MB,
            "missed_stops": turtlebot.misses,
            "never_recovered": self._stranded,
            "faults": dict(sorted(turtlebot.counts.items())),
            "offices": offices,
            "episodes": status.episodes + status.recordings_deleted,
            "pauses": dict(self._pauses),
            "wheels_turned_s": round(turtlebot.driven_s),
            "memory_growth_mb": round(growth_mb, 1),
            "peak_pss_mb": round(max(sample.pss_mb for sample in self._samples), 1),
            "peak_alone_mb": round(max(sizes_mb), 1),
        }

    def _set_going(self) -> bool:
        deadline_s = self._turtlebot.now_s + STRANDED_S
        while (status := self._rig.status()).state not in MOVING:
            if status.state == Mode.PAUSED:
                self._pauses[status.reason] += 1
                return False
            if self._turtlebot.now_s > deadline_s:
                self._stranded.append(status.reason)
                return False
            self._rig.run(1.0)  # in which a robot that must wait for its start could show that it does not
            self._turtlebot.latched = False
            self._rig.request(Request.COLLECT)
        return True

    def _strike(self, fault: Fault) -> None:
        """A fault counts only if it finds the wheels turning."""
        rig, turtlebot = self._rig, self._turtlebot
        for _ in range(20):
            if turtlebot.driving and (fault.name != "camera blinded" or turtlebot.drives_into_the_open()):
                break
            rig.run(0.14)
        else:
            return
        turtlebot.begin(fault)
        self._inflict(fault, True)
        while turtlebot.fault:
            rig.run(0.1)
        self._inflict(fault, False)

    def _inflict(self, fault: Fault, on: bool) -> None:
        """The faults that are in the computer, and not in the robot."""
        rig = self._rig
        if isinstance(rig, Lockstep):
            rig.hung = on and fault == HUNG
            keep_free_mb = 10**12 if on and fault == DISK_FULL else self._settings.recording.keep_free_mb
            rig.store.settings = msgspec.structs.replace(rig.store.settings, keep_free_mb=keep_free_mb)
        elif fault == HUNG:
            rig.process.send_signal(signal.SIGSTOP if on else signal.SIGCONT)
        elif on and fault.readings is None and fault in BLOWS:
            name, number = BLOWS[fault]
            os.kill(children(rig.process)[name], number)
