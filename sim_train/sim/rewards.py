"""One function for each term of the reward. Its weight has the same name in `RewardSettings`."""

from sim_train.kernels import Record, portable
from sim_train.sim import state as st

COMFORT_M = 0.1


@portable
def crowding(robot: Record) -> float:
    """From 0 with room to spare to 1 at contact."""
    return max(1 - robot["gap_m"] / COMFORT_M, 0.0)


@portable
def blocked(robot: Record) -> float:
    """The share of the speed asked for that the guard refused."""
    return robot["blocked"]


@portable
def new_floor(robot: Record) -> float:
    """Half-metre patches entered for the first time, while the target is still unseen."""
    return 0 if robot["target_seen"] else robot["new_floor"]


@portable
def new_view(robot: Record) -> float:
    """Half-metre patches looked over for the first time, while the target is still unseen."""
    return 0 if robot["target_seen"] else robot["new_view"]


@portable
def first_sight(robot: Record) -> float:
    return robot["just_seen"]


@portable
def progress(robot: Record) -> float:
    """Metres gained along the way to the target, once it has been seen."""
    return robot["progress_m"] if robot["target_seen"] else 0.0


@portable
def reward(robot: Record, outcome: int, weights: Record) -> float:
    if outcome == st.FOUND:
        return weights["found"]
    if outcome == st.COLLISION:
        return weights["collision"]
    if outcome == st.FALSE_CLAIM:
        return weights["false_claim"]
    return (
        weights["step"]
        + weights["crowding"] * crowding(robot)
        + weights["blocked"] * blocked(robot)
        + weights["new_floor"] * new_floor(robot)
        + weights["new_view"] * new_view(robot)
        + weights["first_sight"] * first_sight(robot)
        + weights["progress"] * progress(robot)
    )
