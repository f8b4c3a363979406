"""Dead reckoning: distance from the encoders, and heading from the gyro, which wheel slip does not fool."""

import math

from drivers.kobuki.feedback import Feedback

METRES_PER_TICK = 0.0852920905e-3
RADIANS_PER_CDEG = math.radians(0.01)
MAX_GAP_MS = 1000  # after a longer gap the base may have been switched off, which restarts all its counters


def wrapped(value: int, period: int) -> int:
    """`value` brought into the period around zero."""
    return (value + period // 2) % period - period // 2


class Odometry:
    """The pose relative to the first frame (x forward, y left, yaw unwrapped), and the speeds last measured."""

    def __init__(self) -> None:
        self.x_m = self.y_m = self.yaw_rad = 0.0
        self.v_mps = self.w_radps = 0.0
        self._last: Feedback | None = None

    def update(self, feedback: Feedback) -> None:
        last, self._last = self._last or feedback, feedback
        self.w_radps = feedback.angle_rate_cdeg_s * RADIANS_PER_CDEG
        elapsed_ms = (feedback.timestamp_ms - last.timestamp_ms) % 65536
        if not 0 < elapsed_ms <= MAX_GAP_MS:
            self.v_mps = 0.0
            return
        left_ticks = wrapped(feedback.left_encoder - last.left_encoder, 65536)
        right_ticks = wrapped(feedback.right_encoder - last.right_encoder, 65536)
        distance_m = (left_ticks + right_ticks) / 2 * METRES_PER_TICK
        turn_rad = wrapped(feedback.angle_cdeg - last.angle_cdeg, 36000) * RADIANS_PER_CDEG
        self.x_m += distance_m * math.cos(self.yaw_rad + turn_rad / 2)
        self.y_m += distance_m * math.sin(self.yaw_rad + turn_rad / 2)
        self.yaw_rad += turn_rad
        self.v_mps = distance_m / (elapsed_ms / 1000)
