"""The Kobuki's firmware 1.2.0, quirks included, with no I/O and no clock but its own 20 ms frames.

Pass what the host wrote to `receive`, move the body towards `wheel_targets_mps`, and call `frame` every 20 ms.
Like the real one, it never stops for a bump, a cliff, a dropped wheel or the charger.
"""

import math
from collections import deque
from typing import Any, NamedTuple

from drivers.kobuki.commands import ALL_POWER, LAYOUTS, TOP_SPEED_MMPS, Command, Led, Request, Tune
from drivers.kobuki.feedback import FRAME_S, Feedback, Gains, encode
from drivers.kobuki.odometry import METRES_PER_TICK, RADIANS_PER_CDEG, wrapped
from drivers.kobuki.protocol import HEADER, frame_end, unpack_frame

FRAME_MS = round(FRAME_S * 1000)
TIMEOUT_MS = 3000
HALF_TRACK_MM = 122.5  # the wheels are 115 mm from the centre, so arcs come out tighter than asked
CLIFF_BELOW_ADC = 600
CLIFF_DELAY_FRAMES = 2
GYRO_RADPS_PER_COUNT = math.radians(0.00875)
MAX_PWM = 79
# The motors are not documented. These give plausible figures, and a blocked wheel winds up in about a second.
PWM_PER_MPS = 100.0
PWM_WIND_UP_PER_M = 200.0
# The counters start just short of their wrap, so that every run crosses it.
START_CLOCK_MS = 64_000
START_TICKS = (65_532, 62_447)

_ANSWERS = {
    Request.HARDWARE: {"hardware": (1, 0, 4)},
    Request.FIRMWARE: {"firmware": (1, 2, 0)},
    Request.UNIQUE_ID: {"unique_id": (1, 2, 3)},
}


class Readings(NamedTuple):
    """What the body's sensors read now. Flags are wire values, and are reported for this frame only."""

    left_travel_m: float = 0.0  # how far each wheel has rolled since power-on
    right_travel_m: float = 0.0
    yaw_rad: float = 0.0
    yaw_rate_radps: float = 0.0
    bumper: int = 0
    wheel_drop: int = 0
    cliff_adc: tuple[int, int, int] = (1805, 1979, 1831)  # right, centre, left; under 600 is a cliff
    buttons: int = 0
    charger: int = 0
    battery_v: float = 16.0
    overcurrent: int = 0


def wheel_targets_mps(speed_mmps: int, radius_mm: int) -> tuple[float, float]:
    """The (left, right) speeds for a drive command. The motors give out at the base's top speed."""
    outer_mps = max(-TOP_SPEED_MMPS, min(TOP_SPEED_MMPS, speed_mmps)) / 1000
    if radius_mm == 0:
        return outer_mps, outer_mps
    size_mm = abs(radius_mm)
    inner_mps = -outer_mps if size_mm == 1 else outer_mps * (size_mm - HALF_TRACK_MM) / (size_mm + HALF_TRACK_MM)
    return (inner_mps, outer_mps) if radius_mm > 0 else (outer_mps, inner_mps)


class _Motor:
    """The PWM that one wheel's speed controller reports."""

    def __init__(self) -> None:
        self._travel_m = 0.0
        self._wind_up = 0.0

    def pwm(self, target_mps: float, travel_m: float) -> int:
        error_mps = target_mps - (travel_m - self._travel_m) / FRAME_S
        self._travel_m = travel_m
        wind_up = self._wind_up + PWM_WIND_UP_PER_M * error_mps * FRAME_S
        # It drains away once the wheel keeps up, as it would when a real controller made good the lost speed.
        lagging = abs(error_mps) > abs(target_mps) / 2 > 0
        self._wind_up = max(-MAX_PWM, min(MAX_PWM, wind_up)) if lagging else self._wind_up / 2
        return round(max(-MAX_PWM, min(MAX_PWM, PWM_PER_MPS * (target_mps + error_mps / 2) + self._wind_up)))


class Firmware:
    def __init__(self) -> None:
        self.wheel_targets_mps = (0.0, 0.0)  # left, right
        self.leds = (Led.OFF, Led.OFF)
        self.power = ALL_POWER
        self.last_tune: Tune | None = None
        self._gains = Gains()
        self._unread = b""
        self._answers: dict[str, Any] = {}
        self._frames = 0
        self._quiet_ms = 0
        self._gyro_samples = 0
        self._cliffs = deque([0] * CLIFF_DELAY_FRAMES)
        self._motors = (_Motor(), _Motor())

    def receive(self, data: bytes) -> None:
        """Obeys the host. Checksums are ignored, and a cut-off command is completed by whatever comes next."""
        unread = self._unread + data
        while (start := unread.find(HEADER)) >= 0 and (end := frame_end(unread, start)):
            self._quiet_ms = 0
            for part_id, values in unpack_frame(unread[start:end]):
                if part_id in LAYOUTS and len(values) == LAYOUTS[Command(part_id)].size:
                    self._obey(part_id, LAYOUTS[Command(part_id)].unpack(values))
            unread = unread[end:]
        self._unread = unread[start:] if start >= 0 else unread[-1:]

    def _obey(self, command: int, values: tuple[int, ...]) -> None:
        if command == Command.DRIVE:
            self.wheel_targets_mps = wheel_targets_mps(*values)
        elif command == Command.TUNE and values[0] <= max(Tune):
            self.last_tune = Tune(values[0])
        elif command == Command.OUTPUTS:
            self.power = values[0] >> 4 & 0xF
            self.leds = (Led(values[0] >> 8 & 3), Led(values[0] >> 10 & 3))
        elif command == Command.REQUEST:
            for asked, answer in _ANSWERS.items():
                if values[0] & asked:
                    self._answers.update(answer)
        elif command == Command.SET_GAINS:
            self._gains = Gains(*values) if values[0] else Gains()
        elif command == Command.GET_GAINS:
            self._answers["gains"] = self._gains

    def frame(self, readings: Readings) -> bytes:
        """Lets 20 ms pass, and returns the feedback frame."""
        self._frames += 1
        self._quiet_ms += FRAME_MS
        if self._quiet_ms >= TIMEOUT_MS:
            self.wheel_targets_mps = (0.0, 0.0)

        self._cliffs.append(sum(1 << side for side, adc in enumerate(readings.cliff_adc) if adc < CLIFF_BELOW_ADC))
        samples = 3 if self._frames % 8 == 0 else 2  # the gyro runs on a clock of its own
        self._gyro_samples += samples
        left_pwm = self._motors[0].pwm(self.wheel_targets_mps[0], readings.left_travel_m)
        right_pwm = self._motors[1].pwm(self.wheel_targets_mps[1], readings.right_travel_m)
        answers, self._answers = self._answers, {}
        feedback = Feedback(
            timestamp_ms=(START_CLOCK_MS + self._frames * FRAME_MS) % 65536,
            bumper=readings.bumper,
            wheel_drop=readings.wheel_drop,
            cliff=self._cliffs.popleft(),
            left_encoder=(START_TICKS[0] + round(readings.left_travel_m / METRES_PER_TICK)) % 65536,
            right_encoder=(START_TICKS[1] + round(readings.right_travel_m / METRES_PER_TICK)) % 65536,
            left_pwm=left_pwm,
            right_pwm=right_pwm,
            buttons=readings.buttons,
            charger=readings.charger,
            battery_dv=round(readings.battery_v * 10),
            overcurrent=readings.overcurrent,
            angle_cdeg=wrapped(round(readings.yaw_rad / RADIANS_PER_CDEG), 36000),
            angle_rate_cdeg_s=_saturated(readings.yaw_rate_radps / RADIANS_PER_CDEG),
            cliff_adc=readings.cliff_adc,
            current_10ma=(abs(left_pwm), abs(right_pwm)),
            gyro_frame_id=self._gyro_samples % 256,
            gyro_raw=(0, 0, _saturated(readings.yaw_rate_radps / GYRO_RADPS_PER_COUNT)) * samples,
            digital_in=0xF,  # idle inputs float high
            analog_in=(4095,) * 4,
            **answers,
        )
        return encode(feedback)


def _saturated(value: float) -> int:
    return max(-32768, min(32767, round(value)))
