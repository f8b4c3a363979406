"""What a user says of an episode, on the robot or on the hub's page."""

from typing import Literal

import msgspec

Verdict = Literal["right", "wrong"]


class Marks(msgspec.Struct, frozen=True):
    verdict: Verdict | None = None  # on the robot's claim of "found", which earns nothing without one
    withheld: bool = False  # from training
