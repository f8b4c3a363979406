"""What the robot is doing and why. Only `start`, button B0 or a bumper tap takes it from standing still to moving."""

import math
from enum import Enum
from typing import NamedTuple

from policy.episode import COLLISIONS, Outcome
from policy.marks import Verdict
from robot.reflexes import BUTTONS, Hazard, Trip

BUTTON_REST_S = 1.0  # so that a finger that stops the robot with B0, and trembles, does not start it again
BUTTON_KEEPS_S = 0.5  # a press made while the daemon was still starting must not move the robot later
TAP_DELAY_S = 1.0  # for the foot to get out of the way
SAME_SPOT_M = 0.5
COLLISIONS_IN_ONE_SPOT = 3
COLLIDING = {Hazard[outcome.name]: outcome for outcome in COLLISIONS}
ANY_BUTTON = {*BUTTONS.values(), Hazard.BUTTON}
TRIAL_IS_OPEN = "a trial is open; go on with `turtleseek trial {}`, or add --end"
VERDICTS: dict[Hazard, Verdict] = {Hazard.BUTTON_B1: "right", Hazard.BUTTON_B2: "wrong"}


class Mode(str, Enum):
    WAITING = "waiting"  # unfit to drive
    READY = "ready"
    SEARCHING = "searching"
    BACKING_OFF = "backing_off"
    TURNING_AWAY = "turning_away"
    LEAVING = "leaving"  # between collected episodes
    FOUND = "found"
    PAUSED = "paused"  # gave up, and needs a person


MOVING = (Mode.SEARCHING, Mode.BACKING_OFF, Mode.TURNING_AWAY, Mode.LEAVING)
ROAMING = (Mode.SEARCHING, Mode.LEAVING)


class Request(str, Enum):
    START = "start"
    COLLECT = "collect"
    TRIAL = "trial"  # the only start that is obeyed while a trial is open
    STOP = "stop"


class State(NamedTuple):
    mode: Mode = Mode.WAITING
    reason: str = "starting"
    since_s: float = -math.inf
    collisions: tuple[Trip, ...] = ()  # those in and round the spot of the last one, which comes last
    tapped_s: float | None = None  # a tap on the bumper that is about to start it
    verdict: Verdict | None = None  # the user's, on the claim that it is showing
    resumes: bool = False  # a verdict broke off collecting, which B0 takes up again


class Inputs(NamedTuple):
    request: Request | None
    trips: dict[Hazard, Trip]  # the new ones
    unfit: str
    blocked: str
    tap_starts: bool
    announcing: bool = False  # a collecting robot stands and shows "found"
    trial: str = ""  # the name of the one that is open


def step(state: State, inputs: Inputs, now_s: float) -> tuple[State, Outcome | None]:
    """Answers the outside world. The outcome is that of the episode, if one was running and this ends it."""
    if state.mode not in MOVING:
        return _standing(state, inputs, now_s), None
    if Hazard.LIFTED in inputs.trips:
        return State(Mode.WAITING, "lifted", now_s), Outcome.LIFTED
    if inputs.announcing and inputs.request != Request.STOP and (verdict := _verdict(inputs)):
        # Whoever presses a button may mean "stop", and is within reach: it must not drive off a moment later.
        return State(Mode.FOUND, "B0 goes on collecting", now_s, verdict=verdict, resumes=True), None
    if inputs.request == Request.STOP or inputs.trips.keys() & ANY_BUTTON:
        return State(Mode.READY, "stopped", now_s), Outcome.STOPPED
    if inputs.unfit or Hazard.BREAK in inputs.trips:
        return State(Mode.WAITING, inputs.unfit or Hazard.BREAK.value, now_s), Outcome.FAULT
    if state.mode in ROAMING:
        for hazard, outcome in COLLIDING.items():
            if trip := inputs.trips.get(hazard):
                if inputs.trial:  # the operator takes it from here
                    return State(Mode.READY, hazard.value, now_s), outcome
                return _collided(state, hazard, trip, now_s), outcome
    elif Hazard.STALL in inputs.trips:  # bumper and cliff flags now are echoes of what it is getting away from
        if state.mode == Mode.BACKING_OFF:
            return after_backing_off(state, False, now_s), None
        return after_turning_away(state, "could not turn away", now_s), None
    return state, None


def _standing(state: State, inputs: Inputs, now_s: float) -> State:
    if inputs.unfit:
        return state if state[:2] == (Mode.WAITING, inputs.unfit) else State(Mode.WAITING, inputs.unfit, now_s)
    if state.mode == Mode.WAITING:
        state = State(Mode.READY, "", state.since_s)
    if not inputs.trial and state.reason.startswith(TRIAL_IS_OPEN.partition("{")[0]):
        state = state._replace(reason="")

    def just(hazard: Hazard) -> bool:
        trip = inputs.trips.get(hazard)
        return bool(trip and now_s - trip.time_s < BUTTON_KEEPS_S and now_s - state.since_s > BUTTON_REST_S)

    if inputs.request == Request.STOP and state.resumes:
        return state._replace(reason="", tapped_s=None, resumes=False)
    if inputs.request == Request.STOP or (inputs.trips.keys() & ANY_BUTTON and state.tapped_s is not None):
        return state._replace(tapped_s=None)
    if state.mode == Mode.FOUND and (verdict := _verdict(inputs)):
        state = state._replace(verdict=verdict)
    if inputs.tap_starts and just(Hazard.BUMP):
        return state._replace(tapped_s=now_s)
    tapped = state.tapped_s is not None and now_s - state.tapped_s > TAP_DELAY_S
    if not (inputs.request or tapped or just(Hazard.BUTTON_B0)):
        return state
    if bool(inputs.trial) != (inputs.request == Request.TRIAL):
        reason = TRIAL_IS_OPEN.format(inputs.trial)
        return state._replace(reason=reason if inputs.trial else "no trial is open", tapped_s=None)
    if inputs.blocked:
        return State(Mode.PAUSED, inputs.blocked, now_s)
    return State(Mode.LEAVING if state.resumes and not inputs.request else Mode.SEARCHING, "", now_s)


def _verdict(inputs: Inputs) -> Verdict | None:
    pressed = inputs.trips.keys() & ANY_BUTTON
    return VERDICTS.get(pressed.pop()) if len(pressed) == 1 else None


def _collided(state: State, hazard: Hazard, trip: Trip, now_s: float) -> State:
    near = (*(old for old in state.collisions if math.dist(old.pose[:2], trip.pose[:2]) < SAME_SPOT_M), trip)
    if len(near) >= COLLISIONS_IN_ONE_SPOT:
        return State(Mode.PAUSED, f"stuck: {len(near)} collisions in one spot", now_s)
    backing = abs(trip.bearing_rad) < math.pi / 2
    return State(Mode.BACKING_OFF if backing else Mode.TURNING_AWAY, hazard.value, now_s, near)


def after_search(outcome: Outcome, reason: str, collecting: bool, now_s: float) -> State:
    """The search has ended by itself: with a claim, or with its last step."""
    if collecting:
        return State(Mode.LEAVING, outcome.value, now_s)
    return State(Mode.FOUND if outcome == Outcome.FOUND else Mode.READY, reason, now_s)


def after_backing_off(state: State, retraced: bool, now_s: float) -> State:
    if state.reason == Hazard.CLIFF.value and not retraced:
        return State(Mode.PAUSED, "at the edge of a drop, with no path to retrace", now_s)
    return state._replace(mode=Mode.TURNING_AWAY, since_s=now_s)


def after_turning_away(state: State, trouble: str, now_s: float) -> State:
    return State(Mode.PAUSED if trouble else Mode.SEARCHING, trouble, now_s, state.collisions)
