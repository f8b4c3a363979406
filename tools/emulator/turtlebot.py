"""The firmware and the body together, and the judge who watches them. Only bytes and pictures leave for the daemon."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from drivers.kobuki.commands import Tune
from tools.emulator.body import Body
from tools.emulator.firmware import Firmware, Readings

if TYPE_CHECKING:
    from sim_train.sim.site import Site

BOTH_WHEELS = 3
TRAIL_FRAMES = 25_000  # 500 s, more than the longest episode


class TurtleBot:
    """`verdict` is the first of success, collision and false_claim since it was set down, by the benchmark's rules."""

    def __init__(self, site: "Site") -> None:
        self.firmware = Firmware()
        self.overrides: dict[str, Any] = {}  # `Readings` that the world forces, such as a button or the charger
        self.filming = True  # a frozen camera sends nothing
        self._readings = Readings()
        self.set_down(site)

    def lift(self) -> None:
        self._lifted = True

    def set_down(self, site: "Site") -> None:
        self.body = Body(site, self._readings)
        self.verdict: str | None = None
        self.trail: deque[tuple[float, float, float, float]] = deque(maxlen=TRAIL_FRAMES)  # time, then the true pose
        self._lifted = False

    def tick(self, from_host: bytes, now_s: float) -> bytes:
        """Lets one frame's time pass, and returns that feedback frame."""
        self.firmware.last_tune = None
        self.firmware.receive(from_host)
        if self._lifted:
            self._readings = Readings(*self._readings[:3], wheel_drop=BOTH_WHEELS)
        else:
            # The robot says "found" aloud, so the claim is judged at the very moment and place at which it is made.
            if self.firmware.last_tune == Tune.CLEANING_END and not self.verdict:
                self.verdict = "success" if self.body.site.claim_is_right(self.body.pose) else "false_claim"
            self._readings = self.body.advance(self.firmware.wheel_targets_mps)
            self.trail.append((now_s, *self.body.pose))
            if self.body.touched and not self.verdict:
                self.verdict = "collision"
        return self.firmware.frame(self._readings._replace(**self.overrides) if self.overrides else self._readings)

    def expose(self) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
        """The camera's view from where it is now, drawn only when called."""
        site, pose, turn_radps = self.body.site, self.body.pose, self.body.w_radps
        return lambda: site.photograph(pose, turn_radps)
