"""Observe, infer, guard, drive. No I/O: a runner calls `step` whenever something arrives or a decision is due."""

import math
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from policy.actions import REVERSE_MPS, STEP_S, TURN_RADPS
from policy.episode import Beginning, Ending, Entry, Event, Judged, Outcome, Step
from policy.errors import InputError
from policy.guard import Guard, Pose
from policy.observation import image_input
from policy.runtime import Memory, Policy
from robot import dead_ends, departure, modes
from robot.modes import MOVING, ROAMING, Mode, Request
from robot.reflexes import FEEDBACK_STALE_S, Command, Report, Signal
from robot.settings import RobotSettings
from robot.steward import Choice
from robot.target import Target, goal_of

LEASE_S = 0.3  # from the newest frame's capture: 9 cm of blind travel
FRAME_STALE_S = 0.2  # no decision is made from an older frame
LOST_S = 2.0  # a shorter break holds the robot still; a longer one ends the episode
BACK_OFF_M = 0.15
RETRACED_M = 0.05
FACE_AWAY_RAD = math.radians(110)  # from the obstacle: past the end of the bumper
SETTLED_RADPS = 0.1
MANOEUVRE_S = 4.0
STARTING = modes.State().reason
STILL = (0.0, 0.0)
SIGNALS = {Mode.READY: Signal.READY, Mode.FOUND: Signal.FOUND, **dict.fromkeys(MOVING, Signal.SEARCHING)}


class Frame(NamedTuple):
    captured_s: float
    pictures: Callable[[], tuple[np.ndarray, np.ndarray]]  # shrunk colour and depth, made only if they are used
    blank: bool = False  # whether the depth is known to be so without making it


class Inputs(NamedTuple):
    report: Report
    frame: Frame | None  # the newest
    request: Request | None = None
    fault: str = ""  # what the runner knows to be wrong with a device
    choice: Choice | None = None  # what is to drive from the next episode on


@dataclass
class State:
    policy: Policy
    settings: RobotSettings
    mode: modes.State = field(default_factory=modes.State)
    guard: Guard = field(init=False)
    report: Report = field(default_factory=Report)
    poses: deque[tuple[float, float, float, float]] = field(default_factory=lambda: deque(maxlen=32))  # time first
    stepped_s: float = math.inf
    due_s: float = -math.inf
    speeds: tuple[float, float] = STILL
    memory: Memory = ()
    steps: int = 0
    outcome: Outcome | None = None  # of the last episode
    collecting: bool = False
    choice: Choice | None = None
    trial: str = ""
    target: Target | None = None
    refusal: str = ""  # why the policy must not search for it
    leaving: departure.Departure | None = None
    crumbs: deque[departure.Point] = field(default_factory=lambda: deque(maxlen=departure.CRUMBS))
    sight: dead_ends.Sight = field(default_factory=dead_ends.Sight)
    pen: dead_ends.Pen = field(default_factory=dead_ends.Pen)

    def __post_init__(self) -> None:
        self.forget_surroundings()

    def adopt(self, settings: RobotSettings) -> None:
        """Takes up another camera mount or step limit. Only for a robot that stands still."""
        self.settings = settings
        self.forget_surroundings()

    def take_up_choice(self) -> None:
        """Only between episodes."""
        if self.choice:
            size = self.policy.width, self.policy.height
            self.policy, self.trial, self.target, self.refusal = self.choice
            if size != (self.policy.width, self.policy.height):
                self.forget_surroundings()

    def forget_surroundings(self) -> None:
        self.guard = Guard(self.settings.guard, self.policy.width, self.policy.height)
        self.poses.clear()
        self.crumbs.clear()


def step(state: State, inputs: Inputs, now_s: float) -> tuple[Command, list[Entry]]:
    """Returns the command for the base, and what there is to record."""
    report, frame = inputs.report, inputs.frame
    trips = {hazard: trip for hazard, trip in report.trips.items() if trip.time_s > state.report.time_s}
    if report.placed_s != state.report.placed_s:
        state.forget_surroundings()
    if report.feedback_s > state.report.feedback_s:
        state.poses.append((report.feedback_s, *report.pose))
    state.report, state.choice = report, inputs.choice
    if state.mode.mode not in MOVING:
        state.take_up_choice()

    entries: list[Entry] = []
    for hazard, trip in trips.items() if state.mode.mode in ROAMING else ():
        where = ""
        if hazard in modes.COLLIDING:
            state.guard.note_bump(trip.pose, trip.bearing_rad)
            where = f" at {math.degrees(trip.bearing_rad):.0f} deg"
        if state.mode.mode == Mode.SEARCHING:
            entries.append(Event(now_s, hazard.value + where))
    tap_starts, trial = state.settings.start_on == "bumper", state.trial.partition("/")[0]
    unfit, announcing = _unfit(state, inputs, now_s), _announcing(state, now_s)
    news = modes.Inputs(inputs.request, trips, unfit, report.blocked, tap_starts, announcing, trial)
    entries += _enter(state, *modes.step(state.mode, news, now_s), now_s)
    state.collecting |= inputs.request == Request.COLLECT and state.mode.mode in MOVING and not trial
    state.stepped_s = now_s

    if frame and frame.blank and any(state.speeds) and state.poses:  # this cannot wait for the next decision
        state.sight.update(True, state.guard, _pose_at(state, frame.captured_s), now_s)
        state.speeds = STILL if state.sight.holds(now_s) else state.speeds
    if frame and state.mode.mode in MOVING and now_s >= state.due_s:
        fresh = frame.captured_s > max(now_s - FRAME_STALE_S, report.placed_s)
        if fresh and now_s - report.feedback_s < FEEDBACK_STALE_S and state.poses:
            # Keeps the beat, unless it has been lost altogether.
            state.due_s = (state.due_s if now_s - state.due_s < STEP_S / 2 else now_s) + STEP_S
            entries += _decide(state, frame, now_s)
        else:
            state.speeds = STILL
    expires_s = frame.captured_s + LEASE_S if frame else -math.inf
    return Command(*state.speeds, expires_s, report.time_s, _signal(state, now_s)), entries


def _signal(state: State, now_s: float) -> Signal | None:
    if (mode := state.mode).verdict:
        return Signal(mode.verdict)
    if _announcing(state, now_s):
        return Signal.FOUND
    return None if mode.reason == STARTING else SIGNALS.get(mode.mode, Signal.FAULT)


def _announcing(state: State, now_s: float) -> bool:
    claimed = state.mode[:2] == (Mode.LEAVING, Outcome.FOUND.value)
    return claimed and now_s - state.mode.since_s < state.settings.verdict_wait_s


def _unfit(state: State, inputs: Inputs, now_s: float) -> str:
    if reason := inputs.fault or inputs.report.unfit:
        return reason
    if now_s - state.stepped_s > LOST_S:
        return "the daemon was held up"
    if not inputs.frame or now_s - inputs.frame.captured_s > LOST_S:
        return "no frames from the camera"
    return state.refusal


def _enter(state: State, mode: modes.State, outcome: Outcome | None, now_s: float) -> list[Entry]:
    """Every change of mode stops the wheels. Leaving a search ends an episode, and entering one begins the next."""
    if mode.mode == Mode.SEARCHING and state.leaving:  # it has got clear of a collision on its way
        mode = mode._replace(mode=Mode.LEAVING)
    if mode.mode == Mode.SEARCHING and state.mode.mode in MOVING and mode != state.mode and state.choice:
        if state.choice.trial:
            mode = modes.State(Mode.READY, "a trial has been opened", now_s)
        elif state.choice.refusal:
            mode = modes.State(Mode.WAITING, state.choice.refusal, now_s)
    last, state.mode = state.mode, mode
    if mode == last:
        return []
    state.speeds, state.due_s = STILL, now_s
    if mode.mode not in MOVING:
        state.collecting, state.leaving, state.sight, state.pen = False, None, dead_ends.Sight(), dead_ends.Pen()
    elif mode.mode == Mode.LEAVING and not state.leaving:
        off_s = now_s + state.settings.verdict_wait_s * _announcing(state, now_s)
        state.leaving = departure.Departure(state.report.pose, off_s, random.Random(round(now_s)), list(state.crumbs))
        state.collecting = True
    if last.mode == Mode.SEARCHING and outcome:
        state.outcome = outcome
        return [*([Event(now_s, mode.reason)] if outcome == Outcome.FAULT else []), Ending(now_s, outcome)]
    if mode.mode == Mode.SEARCHING:
        state.take_up_choice()
        state.memory, state.steps = state.policy.blank_memory(), 0
        policy, goal = state.policy, goal_of(state.target)
        return [Beginning(now_s, policy.name, policy.sha256, state.settings.guard, state.trial, goal)]
    return [Judged(mode.verdict)] if mode.verdict and mode.verdict != last.verdict else []


def _decide(state: State, frame: Frame, now_s: float) -> list[Entry]:
    rgb, depth_mm = frame.pictures()
    if depth_mm.shape != (state.policy.height, state.policy.width):  # the camera has yet to hear of a new policy
        state.speeds = STILL
        return []
    pose = _pose_at(state, frame.captured_s)
    state.guard.observe(depth_mm, pose)
    departure.drop_crumb(state.crumbs, pose)
    state.sight.update(dead_ends.is_blank(depth_mm), state.guard, pose, now_s)
    if state.sight.blinded_for_s(now_s) > dead_ends.BLINDED_S:
        return _give_up(state, "the camera shows no depth; is it covered?", now_s)
    if state.sight.holds(now_s) or _announcing(state, now_s):
        state.speeds = state.guard.limit(*STILL, state.report.pose)
        return []
    if state.mode.mode in ROAMING and state.pen.has_no_way_out(state.guard, pose):
        return _give_up(state, "stuck: the guard sees no way out", now_s)
    if state.mode.mode == Mode.SEARCHING:
        return _search(state, image_input(rgb, depth_mm), depth_mm, frame.captured_s, now_s)
    manoeuvre = {Mode.BACKING_OFF: _back_off, Mode.TURNING_AWAY: _turn_away, Mode.LEAVING: _leave}[state.mode.mode]
    return _enter(state, manoeuvre(state, now_s), None, now_s)


def _give_up(state: State, reason: str, now_s: float) -> list[Entry]:
    return _enter(state, modes.State(Mode.PAUSED, reason, now_s), Outcome.FAULT, now_s)


def _limit(state: State, v_mps: float, w_radps: float) -> tuple[float, float]:
    if state.sight.blinded_s is not None:
        v_mps = min(v_mps, 0.0)  # the guard would go on by its memory, into whatever now covers the camera
    return state.guard.limit(v_mps, w_radps, state.report.pose)


def _pose_at(state: State, time_s: float) -> Pose:
    times_s, *coordinates = np.array(state.poses).T
    x, y, yaw = (float(np.interp(time_s, times_s, values)) for values in coordinates)
    return x, y, yaw


def _search(state: State, image: np.ndarray, depth_mm: np.ndarray, captured_s: float, now_s: float) -> list[Entry]:
    def end(outcome: Outcome, reason: str = "") -> list[Entry]:
        return _enter(state, modes.after_search(outcome, reason, state.collecting, now_s), outcome, now_s)

    if state.steps >= state.settings.max_steps:
        return end(Outcome.TIMEOUT, f"nothing found in {state.steps} steps")
    motion = np.array((*state.speeds, *state.report.measured) if state.steps else (*STILL, *STILL), np.float32)
    try:
        decision, state.memory = state.policy.step(image, motion, state.memory, goal_of(state.target))
    except InputError as error:
        return _give_up(state, str(error), now_s)
    chosen, pose = (decision.v_mps, decision.w_radps), state.report.pose
    state.speeds = _limit(state, *(STILL if decision.found else chosen))
    state.steps += 1
    answer = decision.q, decision.action, decision.found_logit, decision.found
    taken = Step(now_s, captured_s, image, motion, depth_mm, *answer, chosen, state.speeds, pose)
    return [taken, *(end(Outcome.FOUND) if decision.found else [])]


def _leave(state: State, now_s: float) -> modes.State:
    leaving, pose = state.leaving, state.report.pose
    if not leaving or leaving.is_done(pose):
        state.leaving = None
        return modes.State(Mode.SEARCHING, "", now_s)
    if now_s - leaving.began_s > departure.PATIENCE_S:
        return modes.State(Mode.PAUSED, "could not get 2 m away to begin the next search", now_s)
    state.speeds = _limit(state, *leaving.speeds(state.guard, pose))
    return state.mode


def _back_off(state: State, now_s: float) -> modes.State:
    """The guard allows reversing only along the path just driven, so this goes on for as long as it allows."""
    pose = state.report.pose
    backed_m = math.dist(pose[:2], state.mode.collisions[-1].pose[:2])
    wanted = backed_m < BACK_OFF_M and now_s - state.mode.since_s < MANOEUVRE_S
    state.speeds = state.guard.limit(-REVERSE_MPS if wanted else 0.0, 0.0, pose)
    return state.mode if any(state.speeds) else modes.after_backing_off(state.mode, backed_m > RETRACED_M, now_s)


def _turn_away(state: State, now_s: float) -> modes.State:
    report, collision = state.report, state.mode.collisions[-1]
    bearing_rad = math.remainder(collision.pose[2] + collision.bearing_rad - report.pose[2], math.tau)
    turning = abs(bearing_rad) < FACE_AWAY_RAD
    away_radps = state.speeds[1] or -math.copysign(TURN_RADPS, bearing_rad)
    state.speeds = state.guard.limit(0.0, away_radps if turning else 0.0, report.pose)
    if now_s - state.mode.since_s > MANOEUVRE_S:
        return modes.after_turning_away(state.mode, report.blocked or "could not turn away", now_s)
    if turning or abs(report.measured[1]) > SETTLED_RADPS:
        return state.mode
    return modes.after_turning_away(state.mode, report.blocked, now_s)
