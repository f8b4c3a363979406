"""The last word on what the wheels do. The Kobuki drives on through bumps and cliffs, so this looks at every frame.

No I/O, no numpy and no trust in the sender of a `Command`: the base process runs this and little else.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from drivers.kobuki import commands
from drivers.kobuki.commands import Led, Tune
from drivers.kobuki.feedback import CENTRE, FRAME_S, LEFT, RIGHT, Feedback, Version
from drivers.kobuki.odometry import MAX_GAP_MS, Odometry
from policy.actions import FORWARD_MPS, REVERSE_MPS, TURN_RADPS

Pose = tuple[float, float, float]

FEEDBACK_STALE_S = 0.2
FEEDBACK_LOST_S = 1.0  # the base may have been switched off and moved
RAMP_S = 0.1  # to full speed: enough against a wheelie, and within the lag that policies are trained with
MEASURE_FRAMES = 5
STALL_FRAMES = 40  # the first half allows for dead time and lag, and the second is judged
STALL_SHARE = 0.15  # of the speed asked for
DITHER_SHARE = 0.2  # a slow base that is told left and right by turns hardly moves, and is not stalled
STALL_ASKED = (0.05, 0.2)  # m/s and rad/s; a real base may not answer to less
BATTERY_LOW_V = 14.0
BATTERY_GOOD_V = 14.4  # a resting battery recovers a little
BATTERY_SMOOTHING = 0.02  # about a second, since the voltage sags at each start
BEARINGS_RAD = {RIGHT: -math.pi / 3, CENTRE: 0.0, LEFT: math.pi / 3}


class Hazard(str, Enum):
    BUMP = "bump"
    STALL = "stall"
    CLIFF = "cliff"
    LIFTED = "lifted"
    BREAK = "a break in the feedback"
    BUTTON_B0 = "button B0"
    BUTTON_B1 = "button B1"
    BUTTON_B2 = "button B2"
    BUTTON = "several buttons"


BUTTONS = {1: Hazard.BUTTON_B0, 2: Hazard.BUTTON_B1, 4: Hazard.BUTTON_B2}


class Signal(str, Enum):
    READY = "ready"
    SEARCHING = "searching"
    FOUND = "found"
    RIGHT = "right"
    WRONG = "wrong"
    FAULT = "fault"


SIGNALS = {
    Signal.READY: commands.outputs(Led.GREEN, Led.OFF) + commands.tune(Tune.ON),
    Signal.SEARCHING: commands.outputs(Led.ORANGE, Led.ORANGE) + commands.tune(Tune.CLEANING_START),
    Signal.FOUND: commands.outputs(Led.GREEN, Led.GREEN) + commands.tune(Tune.CLEANING_END),
    Signal.RIGHT: commands.outputs(Led.OFF, Led.GREEN) + commands.tune(Tune.BUTTON),
    Signal.WRONG: commands.outputs(Led.OFF, Led.RED) + commands.tune(Tune.BUTTON),
    Signal.FAULT: commands.outputs(Led.RED, Led.OFF) + commands.tune(Tune.ERROR),
}


class Trip(NamedTuple):
    time_s: float
    pose: Pose
    bearing_rad: float


class Command(NamedTuple):
    v_mps: float = 0.0
    w_radps: float = 0.0
    expires_s: float = -math.inf  # the lease
    knows_s: float = -math.inf  # the time of the last report that the sender had read
    signal: Signal | None = None


class Report(NamedTuple):
    """Each report says all there is to say, so one that is lost does no harm."""

    time_s: float = -math.inf
    feedback_s: float = -math.inf
    placed_s: float = -math.inf  # poses from before this time say nothing of where the robot is now
    pose: Pose = (0.0, 0.0, 0.0)
    measured: tuple[float, float] = (0.0, 0.0)  # v and w over the last 0.1 s
    battery_v: float = 0.0
    unfit: str = ""  # why the robot must not drive at all
    blocked: str = ""  # why it must not drive forward
    trips: dict[Hazard, Trip] = {}  # noqa: RUF012 (the latest of each kind; replaced, never changed)
    raw: bytes = b""  # the newest feedback frame
    versions: tuple[Version | None, Version | None] = (None, None)  # hardware and firmware


@dataclass
class State:
    odometry: Odometry = field(default_factory=Odometry)
    frame: Feedback = field(default_factory=Feedback)
    feedback_s: float = -math.inf
    placed_s: float = -math.inf
    battery_v: float = 0.0
    battery_low: bool = False
    trips: dict[Hazard, Trip] = field(default_factory=dict)
    sent: tuple[float, float] = (0.0, 0.0)
    signal: Signal | None = None
    versions: tuple[Version | None, Version | None] = (None, None)
    asked: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=STALL_FRAMES))
    measured: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=STALL_FRAMES // 2))


def step(state: State, frames: list[Feedback], command: Command, now_s: float) -> tuple[bytes, Report]:
    """Takes the frames that have arrived, if any. Returns what to write to the port and what to tell the parent."""
    for frame in frames:
        _sense(state, frame, now_s)
    v_mps, w_radps = _allowed(state, command, now_s)
    was_driving = any(state.sent)
    state.sent = _ramp(state.sent[0], v_mps, FORWARD_MPS), _ramp(state.sent[1], w_radps, TURN_RADPS)
    # After noise on the line, the firmware could take a lone stop for the rest of a garbled command.
    wire = commands.STOP_BURST if was_driving and not any(state.sent) else commands.drive(*state.sent)
    if frames and not all(state.versions):
        wire += commands.request()
    if command.signal and command.signal != state.signal:
        state.signal = command.signal
        wire += SIGNALS[command.signal]
    recent = list(state.measured)[-MEASURE_FRAMES:]
    measured = sum(v for v, _ in recent) / MEASURE_FRAMES, sum(w for _, w in recent) / MEASURE_FRAMES
    blocked = "at the edge of a drop" if state.frame.cliff else "the bumper is pressed" if state.frame.bumper else ""
    report = Report(now_s, state.feedback_s, state.placed_s, _pose(state), measured, state.battery_v)
    unfit, raw = _unfit(state, now_s), state.frame.raw
    return wire, report._replace(unfit=unfit, blocked=blocked, trips=state.trips, raw=raw, versions=state.versions)


def _pose(state: State) -> Pose:
    return state.odometry.x_m, state.odometry.y_m, state.odometry.yaw_rad


def _sense(state: State, frame: Feedback, now_s: float) -> None:
    # This computer's clock stands still while it is suspended, but the base's does not.
    skipped = bool(state.frame.raw) and (frame.timestamp_ms - state.frame.timestamp_ms) % 65536 > MAX_GAP_MS
    if skipped or now_s - state.feedback_s > FEEDBACK_LOST_S:
        state.placed_s, state.battery_v = now_s, frame.battery_dv / 10
        state.signal = None  # a base that was switched off has forgotten its LEDs
    state.versions = frame.hardware or state.versions[0], frame.firmware or state.versions[1]
    if frame.wheel_drop:
        state.placed_s = now_s
    last, state.frame, state.feedback_s = state.frame, frame, now_s
    state.odometry.update(frame)
    state.battery_v += BATTERY_SMOOTHING * (frame.battery_dv / 10 - state.battery_v)
    state.battery_low = state.battery_v <= (BATTERY_GOOD_V if state.battery_low else BATTERY_LOW_V)
    state.asked.append(state.sent)
    state.measured.append((state.odometry.v_mps, state.odometry.w_radps))

    def trip(hazard: Hazard, bearing_rad: float = 0.0) -> None:
        state.trips = {**state.trips, hazard: Trip(now_s, _pose(state), bearing_rad)}
        state.asked.clear()

    if skipped:
        trip(Hazard.BREAK)
    if frame.bumper and not last.bumper:
        trip(Hazard.BUMP, _bearing_rad(frame.bumper))
    if frame.cliff & ~last.cliff:
        trip(Hazard.CLIFF, _bearing_rad(frame.cliff))
    if frame.wheel_drop and not last.wheel_drop:
        trip(Hazard.LIFTED)
    if frame.buttons & ~last.buttons:
        trip(BUTTONS.get(frame.buttons, Hazard.BUTTON))
    if (frame.overcurrent and any(state.sent)) or _stalled(state, 0) or _stalled(state, 1):
        trip(Hazard.STALL, math.pi if state.sent[0] < 0 else 0.0)


def _bearing_rad(flags: int) -> float:
    bearings = [bearing for bit, bearing in BEARINGS_RAD.items() if flags & bit]
    return sum(bearings) / max(len(bearings), 1)


def _stalled(state: State, axis: int) -> bool:
    """Whether driving (axis 0) or turning (1) has been asked for without a break, to next to no effect."""
    if not state.sent[axis] or len(state.asked) < STALL_FRAMES or abs(state.measured[-1][axis]) > STALL_ASKED[axis]:
        return False
    asked = [speeds[axis] for speeds in state.asked]
    delivered = sum(abs(speeds[axis]) for speeds in state.measured) / len(state.measured)
    expected = max(abs(sum(asked)), DITHER_SHARE * sum(map(abs, asked))) / len(asked)
    return min(map(abs, asked)) >= STALL_ASKED[axis] and delivered < STALL_SHARE * expected


def _unfit(state: State, now_s: float) -> str:
    if now_s - state.feedback_s > FEEDBACK_LOST_S:
        return "no feedback from the base; is it switched on?"
    if state.frame.wheel_drop:
        return "lifted"
    if state.frame.charger:
        return "on the charger"
    return "the battery is low" if state.battery_low else ""


def _allowed(state: State, command: Command, now_s: float) -> tuple[float, float]:
    frame = state.frame
    if (
        not now_s < command.expires_s
        or not math.isfinite(command.v_mps + command.w_radps)
        # A trip stops the wheels until a command comes from someone who has heard of it.
        or any(trip.time_s > command.knows_s for trip in state.trips.values())
        or now_s - state.feedback_s > FEEDBACK_STALE_S
        or frame.buttons
        or _unfit(state, now_s)
    ):
        return 0.0, 0.0
    top_mps = 0.0 if frame.bumper or frame.cliff else FORWARD_MPS
    top_radps = 0.0 if frame.cliff else TURN_RADPS  # a turn could take a wheel over the edge
    return max(-REVERSE_MPS, min(top_mps, command.v_mps)), max(-top_radps, min(top_radps, command.w_radps))


def _ramp(last: float, wanted: float, full: float) -> float:
    """Speeding up is ramped. Slowing down never is."""
    reached = abs(last) if last * wanted > 0 else 0.0
    return math.copysign(min(abs(wanted), reached + full * FRAME_S / RAMP_S), wanted)
