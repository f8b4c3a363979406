"""Finds the dead time, lag and gains with which the simulated base moves as a robot's odometry says that it did."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from policy.actions import STEP_S
from policy.episode import Step
from sim_train.render.interface import CAMERA_DTYPE
from sim_train.sim import motion
from sim_train.sim.settings import BaseSettings
from sim_train.sim.state import ROBOT_DTYPE

TAPS = 12  # the commands that still move the robot
JITTER_S = 0.05  # a step that is longer or shorter by more than this was held up
LEAST_MOVES = 100  # of each kind
DEAD_TIMES_S = np.linspace(0, STEP_S, 11)  # the simulator can delay by one step; the lag takes up any more
LAGS_S = np.geomspace(0.02, 1, 28)


class Response(NamedTuple):
    dead_time_s: float
    lag_s: float
    speed_gain: float
    turn_gain: float


@functools.cache
def _pulse_responses() -> np.ndarray:
    """(dead times * lags, TAPS): how far the simulated base turns in each step after one step's command to turn."""
    responses = []
    for dead_time_s, lag_s in itertools.product(DEAD_TIMES_S, LAGS_S):
        robot, camera = np.zeros(1, ROBOT_DTYPE)[0], np.zeros(1, CAMERA_DTYPE)[0]
        robot["dead_time_s"], robot["lag_s"], robot["turn_gain"] = dead_time_s, lag_s, 1.0
        yaws = [0.0]
        for tap in range(TAPS):
            motion.drive(robot, camera, {"late_share": 0.0}, 0.0, float(tap == 0))
            yaws.append(float(robot["yaw"]))
        responses.append(np.diff(yaws))
    return np.array(responses)


class BaseFit:
    """Least squares for one robot, kept as sums so that any number of episodes takes the same memory."""

    def __init__(self) -> None:
        # Driving, then turning.
        self._commands, self._moves = np.zeros((2, TAPS, TAPS)), np.zeros((2, TAPS))
        self._counts = np.zeros(2, int)

    def add(self, steps: Sequence[Step]) -> None:
        if len(steps) <= TAPS:
            return
        x, y, yaw = np.array([step.pose for step in steps]).T
        yaw = np.unwrap(yaw)
        course = (yaw[1:] + yaw[:-1]) / 2
        moves = np.array((np.diff(x) * np.cos(course) + np.diff(y) * np.sin(course), np.diff(yaw)))[:, TAPS - 1 :]
        on_time = abs(np.diff([step.time_s for step in steps]) - STEP_S) < JITTER_S
        usable = sliding_window_view(on_time, TAPS).all(1)
        commands = np.array([step.carried_out for step in steps[:-1]]).T
        recent = sliding_window_view(commands, TAPS, axis=1)[:, usable, ::-1]
        self._commands += recent.transpose(0, 2, 1) @ recent
        self._moves += np.einsum("kst,ks->kt", recent, moves[:, usable])
        self._counts += (recent[..., 0] != 0).sum(1)

    def response(self) -> Response | None:
        """None until the robot has both driven and turned enough."""
        if self._counts.min() < LEAST_MOVES:
            return None
        pulses = _pulse_responses()
        together = self._moves @ pulses.T
        gains = together / np.einsum("ct,ktu,cu->kc", pulses, self._commands, pulses)
        explained = gains * together
        best = int((explained / (explained.max(1, keepdims=True) + 1e-12)).sum(0).argmax())
        dead, lag = divmod(best, len(LAGS_S))
        return Response(*(round(float(value), 3) for value in (DEAD_TIMES_S[dead], LAGS_S[lag], *gains[:, best])))


def centred_on(responses: Sequence[Response], usual: BaseSettings) -> BaseSettings:
    """Ranges that take in every robot, with room for the fit's error and for another floor or a flatter battery."""
    if not responses:
        return usual
    low, high = Response(*np.min(responses, 0)), Response(*np.max(responses, 0))

    def span(bounds: tuple[float, float], least: float, most: float) -> tuple[float, ...]:
        return tuple(np.clip(bounds, least, most).round(3).tolist())

    return msgspec.structs.replace(
        usual,
        dead_time_s=span((low.dead_time_s - 0.05, high.dead_time_s + 0.05), 0, STEP_S),
        lag_s=span((0.7 * low.lag_s, 1.3 * high.lag_s), 0, 1),
        speed_gain=span((0.92 * low.speed_gain, 1.08 * high.speed_gain), 0.3, 1.5),
        turn_gain=span((0.88 * low.turn_gain, 1.12 * high.turn_gain), 0.3, 1.5),
    )
