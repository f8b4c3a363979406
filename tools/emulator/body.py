"""The TurtleBot's body in one office: how it answers its motors, what stops it, and what its sensors feel."""

import math
from collections import deque
from typing import TYPE_CHECKING

from drivers.kobuki.commands import HALF_TRACK_MM
from drivers.kobuki.feedback import CENTRE, FRAME_S, LEFT, RIGHT
from policy.guard import Pose
from tools.emulator.firmware import Readings

if TYPE_CHECKING:
    from sim_train.sim.site import Contact, Site

HALF_TRACK_M = HALF_TRACK_MM / 1000
LINE_DELAY_S = FRAME_S  # the share of a site's dead time that the serial exchange itself takes up
BUMPER_TRAVEL_M = 0.003
CLIFF_SENSORS_M = ((0.085, -0.136), (0.156, 0.0), (0.087, 0.136))  # right, centre, left
FLOOR_ADC, DROP_ADC = Readings().cliff_adc, 200


class Body:
    """Wheel travel and the gyro's heading run on from `readings`, since being carried resets no counter."""

    def __init__(self, site: "Site", readings: Readings) -> None:
        self.site = site
        self.pose: Pose = (float(site.start[0]), float(site.start[1]), float(site.start[2]))
        self.v_mps = self.w_radps = 0.0
        self.touched = False  # whether it has ever been in contact with anything
        self._left_m, self._right_m, self._gyro_rad = readings[:3]
        self._on_the_way = deque([(0.0, 0.0)] * max(round((site.base.dead_time_s - LINE_DELAY_S) / FRAME_S), 0))
        self._response = 1 - math.exp(-FRAME_S / site.base.lag_s) if site.base.lag_s else 1.0
        self._pressing: tuple[Contact, Pose] | None = None

    def advance(self, wheel_targets_mps: tuple[float, float]) -> Readings:
        """Lets one frame's time pass."""
        base, (x, y, yaw) = self.site.base, self.pose
        self._on_the_way.append(wheel_targets_mps)
        left_mps, right_mps = self._on_the_way.popleft()
        self.v_mps += self._response * (base.speed_gain * (left_mps + right_mps) / 2 - self.v_mps)
        self.w_radps += self._response * (base.turn_gain * (right_mps - left_mps) / (2 * HALF_TRACK_M) - self.w_radps)
        turn_rad = self.w_radps * FRAME_S
        course_rad, moved_m = yaw + turn_rad / 2, self.v_mps * FRAME_S * (1 - base.slip)
        to_x, to_y = x + moved_m * math.cos(course_rad), y + moved_m * math.sin(course_rad)
        self.site.walk(FRAME_S, x, y)
        contact = self.site.contact(to_x, to_y)
        self.touched |= contact is not None
        if contact and not contact.drop and moved_m * math.cos(contact.direction_rad - course_rad) > 0:
            to_x, to_y, self.v_mps = x, y, 0.0  # the wheels stall, whether or not the bumper feels it
            self._pressing = contact, self.pose
        self.pose = to_x, to_y, yaw + turn_rad
        self._left_m += self.v_mps * FRAME_S - turn_rad * HALF_TRACK_M
        self._right_m += self.v_mps * FRAME_S + turn_rad * HALF_TRACK_M
        self._gyro_rad += turn_rad * base.gyro_gain
        readings = Readings(self._left_m, self._right_m, self._gyro_rad, self.w_radps * base.gyro_gain, self._bumper())
        return self._with_drops(readings) if contact else readings

    def _bumper(self) -> int:
        if self._pressing and math.dist(self._pressing[1][:2], self.pose[:2]) > BUMPER_TRAVEL_M:
            self._pressing = None
        if not self._pressing or not self._pressing[0].at_bumper_height:
            return 0
        bearing_deg = math.degrees(math.remainder(self._pressing[0].direction_rad - self.pose[2], math.tau))
        return 0 if abs(bearing_deg) > 90 else LEFT if bearing_deg > 30 else RIGHT if bearing_deg < -30 else CENTRE

    def _with_drops(self, readings: Readings) -> Readings:
        def over_drop(forward_m: float, left_m: float) -> bool:
            x, y, yaw = self.pose
            cos, sin = math.cos(yaw), math.sin(yaw)
            return self.site.over_drop(x + forward_m * cos - left_m * sin, y + forward_m * sin + left_m * cos)

        sensors = zip(CLIFF_SENSORS_M, FLOOR_ADC, strict=True)
        right, centre, left = (DROP_ADC if over_drop(*place) else floor_adc for place, floor_adc in sensors)
        wheel_drop = over_drop(0, -HALF_TRACK_M) + 2 * over_drop(0, HALF_TRACK_M)
        return readings._replace(cliff_adc=(right, centre, left), wheel_drop=wheel_drop)
