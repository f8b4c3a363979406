"""The nine actions, in the order of the thesis's table 3.1."""

from typing import NamedTuple

STEP_S = 0.25
FORWARD_MPS = 0.3
REVERSE_MPS = 0.15
TURN_RADPS = 1.2


class Action(NamedTuple):
    name: str
    v_mps: float
    w_radps: float  # counter-clockwise is positive


ACTIONS = (
    Action("stop", 0.0, 0.0),
    Action("forward", FORWARD_MPS, 0.0),
    Action("reverse", -REVERSE_MPS, 0.0),
    Action("left", 0.0, TURN_RADPS),
    Action("right", 0.0, -TURN_RADPS),
    Action("forward_left", FORWARD_MPS, TURN_RADPS),
    Action("forward_right", FORWARD_MPS, -TURN_RADPS),
    Action("reverse_right", -REVERSE_MPS, TURN_RADPS),
    Action("reverse_left", -REVERSE_MPS, -TURN_RADPS),
)
