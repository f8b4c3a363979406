"""When the robot says "found"."""

from typing import Any

FOUND_M = 1.0  # a claim is right only this near to the target's centre
CLAIM_LOGIT = 3.0  # 95% sure: one more step towards the target costs little, and a false claim ends the search


def claims(logit: Any) -> Any:
    """Whether the network's `found` output, a number or an array of them, is a claim."""
    return logit > CLAIM_LOGIT


def spl(success: bool, shortest_m: float, driven_m: float) -> float:
    """Success weighted by path length. The shortest way ends where a claim is first allowed, not at the target."""
    least_m = max(shortest_m - FOUND_M, 1e-3)
    return success * least_m / max(least_m, driven_m)
