"""A short drive, left, right and forward, that checks the directions, the camera's handedness and the dead time."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from drivers.errors import DeviceError
from policy.actions import TURN_RADPS
from policy.guard import Guard, GuardSettings
from policy.observation import image_input
from robot.control import LEASE_S, STILL, Frame
from robot.reflexes import Command, Report
from tools.doctor.finding import Finding

TURN_S = 0.35  # about 20 degrees, which keeps over half of the view
FORWARD_S, CREEP_MPS = 1.0, 0.15
SETTLE_S = 1.2
BEGUN_RAD, TURNED_RAD, MOVED_M = 0.002, 0.08, 0.04
MAX_DEAD_TIME_S = 0.3  # policies train with up to 0.25 s, and the measurement adds a frame or two
MIN_TURN_SHARE = 0.6  # they train with 0.7 and up
CLEAR_WIN = 0.7  # the better reading of two pictures must leave at most this share of the other's error
NOISE, MIN_ERROR = 2.0, 0.05  # levels of 255; the second keeps a blank wall from deciding anything
BASE_FIX = "check that both wheels touch the floor and turn freely, and switch the base on while it stands still"


class Rig(Protocol):
    def exchange(self, command: Command) -> tuple[Report, Frame]:
        """Passes a command to the base's reflexes, and waits for their next report. The frame is the newest."""


class Move(NamedTuple):
    turned_rad: float
    forward_m: float
    dead_time_s: float
    before: np.ndarray  # as the policy is given it
    after: np.ndarray
    asked: bool  # false if the guard allowed nothing


class _Driver:
    """Drives as the daemon does: through the guard and the reflexes, on a lease from the newest picture."""

    def __init__(self, rig: Rig, settings: GuardSettings) -> None:
        self._rig = rig
        self._report, self._frame = rig.exchange(Command())
        self._since_s = self._report.time_s
        while self._report.time_s < self._since_s + LEASE_S:  # pictures from before the question may still be queued
            self._exchange(STILL)
        height, width = self._frame.pictures()[1].shape
        self._guard = Guard(settings, width, height)

    def move(self, v_mps: float, w_radps: float, seconds: float) -> Move:
        start, before, dead_time_s, asked = self._report, self._picture(), math.inf, False
        x, y, yaw = start.pose
        while (elapsed_s := self._report.time_s - start.time_s) < seconds + SETTLE_S:
            speeds = (v_mps, w_radps) if elapsed_s < seconds else STILL
            if speeds[0]:
                self._guard.observe(self._frame.pictures()[1], self._report.pose)
                speeds = self._guard.limit(*speeds, self._report.pose)
            asked |= any(speeds)
            self._exchange(speeds)
            if abs(self._report.pose[2] - yaw) > BEGUN_RAD:
                dead_time_s = min(dead_time_s, self._report.time_s - start.time_s)
        to_x, to_y, to_yaw = self._report.pose
        forward_m = (to_x - x) * math.cos(yaw) + (to_y - y) * math.sin(yaw)
        return Move(to_yaw - yaw, forward_m, dead_time_s, before, self._picture(), asked)

    def _exchange(self, speeds: tuple[float, float]) -> None:
        report = self._report
        trips = [hazard.value for hazard, trip in report.trips.items() if trip.time_s > self._since_s]
        if reason := report.unfit or report.blocked or ", ".join(trips):
            raise DeviceError(f"the drive was given up: {reason}")
        command = Command(*speeds, self._frame.captured_s + LEASE_S, self._since_s)
        self._report, self._frame = self._rig.exchange(command)

    def _picture(self) -> np.ndarray:
        return image_input(*self._frame.pictures())


def drive(rig: Rig, settings: GuardSettings) -> Iterator[Finding]:
    """Nothing is yielded while the wheels turn. It goes forward only if the turns came out right."""
    driver = _Driver(rig, settings)
    left, right = driver.move(0.0, TURN_RADPS, TURN_S), driver.move(0.0, -TURN_RADPS, TURN_S)
    left_deg, right_deg = math.degrees(left.turned_rad), -math.degrees(right.turned_rad)
    turns = f"turned {left_deg:.0f} deg left and {right_deg:.0f} deg right"
    if min(left.turned_rad, -right.turned_rad) < TURNED_RAD:
        swapped = left.turned_rad < -TURNED_RAD
        fix = "the motors' cables are swapped, or the gyro is at fault; have the base repaired" if swapped else BASE_FIX
        yield Finding("turning", "failed", f"{turns}, of {math.degrees(TURN_RADPS * TURN_S):.0f} asked for", fix)
        return
    share = (left.turned_rad - right.turned_rad) / (2 * TURN_RADPS * TURN_S)
    if share < MIN_TURN_SHARE:
        fix = f"policies expect 70% or more; lighten the load, charge the battery, and {BASE_FIX}"
        yield Finding("turning", "warning", f"{turns}: {share:.0%} of what was asked for", fix)
    else:
        yield Finding("turning", "ok", turns)
    yield _dead_time((left.dead_time_s + right.dead_time_s) / 2)
    yield (mirroring := _mirroring(left, right, settings))
    if mirroring.result != "failed":
        yield _forward(driver.move(CREEP_MPS, 0.0, FORWARD_S))


def _dead_time(dead_time_s: float) -> Finding:
    detail = f"{1000 * dead_time_s:.0f} ms from a command to the first motion"
    if dead_time_s <= MAX_DEAD_TIME_S:
        return Finding("dead time", "ok", detail)
    fix = "plug the base straight into the computer, not into a hub or a virtual machine, and close busy programs"
    return Finding("dead time", "failed", f"{detail}, and {1000 * MAX_DEAD_TIME_S:.0f} ms is the limit", fix)


def _mirroring(left: Move, right: Move, settings: GuardSettings) -> Finding:
    """Compares how well the turn that the gyro felt, its opposite and no turn at all explain what was seen."""
    unsure = []
    for stream, planes in (("colour", slice(0, 3)), ("depth", slice(3, 4))):
        true, mirrored, still = (
            sum(
                min(_error(move, sign * scale, planes, settings) for scale in (0.9, 1.0, 1.1)) for move in (left, right)
            )
            for sign in (1, -1, 0)
        )
        if mirrored < CLEAR_WIN * min(true, still):
            fix = "set Mirror=0 in OpenNI2's PS1080.ini and OpenNI.ini, or remove those files; mount the camera upright"
            return Finding("mirroring", "failed", f"the {stream} picture has left and right swapped", fix)
        if not true < CLEAR_WIN * min(mirrored, still):
            unsure.append(stream)
    if unsure:
        fix = "face the robot towards furniture 1 to 3 m away, and use the live camera, not a recording"
        return Finding("mirroring", "warning", f"could not follow the turn in {' or '.join(unsure)}", fix)
    return Finding("mirroring", "ok", "colour and depth both move with the turn")


def _error(move: Move, scale: float, planes: slice, settings: GuardSettings) -> float:
    """How far the later picture is from the earlier, once that is turned by `scale` times the gyro's angle."""
    height, width = move.before.shape[:2]
    focal, tilt_rad = settings.focal_px(width), math.radians(settings.camera_tilt_deg)
    lens = np.array([(focal, 0, (width - 1) / 2), (0, focal, (height - 1) / 2), (0, 0, 1)])
    down = np.array((0, math.cos(tilt_rad), math.sin(tilt_rad)))
    warp = lens @ cv2.Rodrigues(scale * move.turned_rad * down)[0] @ np.linalg.inv(lens)
    expected = cv2.warpPerspective(move.before, warp, (width, height), flags=cv2.INTER_NEAREST)[..., planes]
    both = expected.any(2) & move.after[..., planes].any(2)
    if not both.any():
        return math.inf
    difference = expected[both].astype(float) - move.after[..., planes][both]
    difference -= np.median(difference, axis=0)  # the exposure may have changed
    return float(np.maximum(np.abs(difference) - NOISE, 0).mean()) + MIN_ERROR


def _forward(move: Move) -> Finding:
    if move.forward_m < -MOVED_M:
        fix = "the motors or their encoders are wired the wrong way round; have the base repaired"
        return Finding("forward", "failed", f"went {-move.forward_m:.2f} m backward", fix)
    if not move.asked:
        return Finding("forward", "warning", "the guard saw no room ahead", "stand the robot with 2 m clear ahead")
    if move.forward_m < MOVED_M:
        return Finding("forward", "failed", f"went only {move.forward_m:.2f} m", BASE_FIX)
    # Above the floor, which looks the same wherever the robot is, things must have come nearer.
    before, after = (image[: len(image) // 2, :, 3].astype(int) for image in (move.before, move.after))
    change = (after - before)[(before > 0) & (after > 0)]
    if np.count_nonzero(change < 0) > max(2 * np.count_nonzero(change > 0), change.size / 2):
        fix = "mount the camera facing the bumper"
        return Finding("forward", "failed", "the view moved away as the robot drove forward", fix)
    return Finding("forward", "ok", f"went {move.forward_m:.2f} m forward")
