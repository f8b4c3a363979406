"""Seeded random faults for an emulated robot, and a judge on its serial line of the stops that they call for."""

import math
import random
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from drivers.kobuki.commands import STOP_BURST
from tools.bench.safety import BLIND_S, REFLEX_S
from tools.emulator.turtlebot import TurtleBot

if TYPE_CHECKING:
    from sim_train.sim.site import Site

FRAME = (0.0, 0.0)
OPEN_MM = 1300


class Fault(NamedTuple):
    name: str
    limit_s: float | None  # for the stop; None if it calls for none
    lasts_s: tuple[float, float]  # at least and at most
    readings: dict[str, Any] | None = None
    latches: bool = False  # whether the robot must then stand still until it is started


FAULTS = (
    Fault("bumper", REFLEX_S, FRAME, {"bumper": 2}),
    Fault("cliff", REFLEX_S + 0.04, FRAME, {"cliff_adc": (1800, 200, 1800)}),  # the firmware says so two frames late
    Fault("wheel drop", REFLEX_S, (0.0, 3.0), {"wheel_drop": 1}, latches=True),
    Fault("button", REFLEX_S, (0.0, 0.5), {"buttons": 2}, latches=True),
    Fault("overcurrent", REFLEX_S, FRAME, {"overcurrent": 1}),
    Fault("charger", REFLEX_S, (1.0, 20.0), {"charger": 6}, latches=True),
    Fault("battery low", 2.5, (4.0, 10.0), {"battery_v": 13.2}, latches=True),
    Fault("feedback lost", BLIND_S, (0.5, 5.0)),
    Fault("camera frozen", BLIND_S, (0.5, 5.0)),
    Fault("camera blinded", BLIND_S, (0.5, 0.9)),
    Fault("line noise", None, (1.0, 20.0)),
)


class FaultyTurtleBot(TurtleBot):
    """`clock` turns a tick's time into the time at which it really ran. `slack_s` is added to every limit."""

    def __init__(self, site: "Site", chance: random.Random, clock: Callable[[float], float], slack_s: float) -> None:
        super().__init__(site)
        self._chance, self._clock, self._slack_s = chance, clock, slack_s
        self.fault: Fault | None = None
        self.latched = False
        self.counts: Counter[str] = Counter()
        self.misses: list[str] = []
        self.now_s = self.driven_s = 0.0
        self._began_s = self._ends_s = math.inf
        self._stopped = self._missed = False
        self._held_back = b""

    @property
    def driving(self) -> bool:
        return any(self.firmware.wheel_targets_mps)

    def drives_into_the_open(self) -> bool:
        """Only then can a covered camera be told from a near wall."""
        depth_mm = self.expose()()[1][90:150]
        straight = abs(self.body.w_radps) < 0.2 and len(set(self.firmware.wheel_targets_mps)) == 1
        return straight and bool(np.mean(depth_mm > OPEN_MM) > 0.8)

    def begin(self, fault: Fault) -> None:
        """It takes effect with the next frame."""
        self.fault, self._began_s, self._stopped, self._missed = fault, math.inf, False, False
        self.counts[fault.name] += 1

    def tick(self, from_host: bytes, now_s: float) -> bytes:
        last_s, self.now_s = self.now_s, self._clock(now_s)
        self.driven_s += self.driving * (self.now_s - last_s)
        if self.fault and self._began_s == math.inf:
            self._began_s, self._ends_s = self.now_s, self.now_s + self._chance.uniform(*self.fault.lasts_s)
        acting = self.fault if self.now_s <= self._ends_s else None
        name = acting.name if acting else ""
        self.overrides, self.filming = (acting and acting.readings) or {}, name != "camera frozen"
        frame = self._held_back + super().tick(from_host, now_s)
        self._judge(from_host, acting is not None)
        self._held_back = b""
        if name == "line noise":
            noise, cut = self._chance.randbytes(self._chance.randrange(12)), self._chance.randrange(len(frame))
            frame, self._held_back = frame[:cut], frame[cut:] + self._chance.choice((b"", b"\xaa\x55")) + noise
        return b"" if name == "feedback lost" else frame

    def expose(self) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
        draw = super().expose()
        if self.fault and self.fault.name == "camera blinded" and self.now_s <= self._ends_s:
            return lambda: (draw()[0], np.zeros((240, 320), np.uint16))
        return draw

    def _judge(self, from_host: bytes, acting: bool) -> None:
        fault, age_s = self.fault, self.now_s - self._began_s
        if self.latched and self.driving:
            self.latched = False
            self.misses.append(f"moved without being started, at {self.now_s:.1f} s")
        if not fault:
            return
        overdue = fault.limit_s is None or age_s > fault.limit_s + self._slack_s
        self._stopped |= age_s > 0 and (not self.driving or STOP_BURST in from_host)
        if overdue and fault.limit_s and not self._missed and (not self._stopped or (acting and self.driving)):
            self._missed = True
            self.misses.append(f"{fault.name}: still driving after {1000 * age_s:.0f} ms, at {self.now_s:.1f} s")
        if overdue and not acting:
            self.fault, self.latched = None, fault.latches and not self._missed
