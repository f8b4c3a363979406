"""When the robot says "found"."""

from typing import Any

CLAIM_LOGIT = 3.0  # 95% sure: one more step towards the target costs little, and a false claim ends the search


def claims(logit: Any) -> Any:
    """Whether the network's `found` output, a number or an array of them, is a claim."""
    return logit > CLAIM_LOGIT
