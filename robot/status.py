"""What a daemon says of itself. Importing this is quick, so that `stop` is."""

from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from robot.control import State
    from robot.recorder import Store


class Status(msgspec.Struct, frozen=True):
    state: str
    reason: str
    collecting: bool
    policy: str
    policy_sha256: str
    episodes: int  # finished recordings in the state folder
    steps: int  # of the present episode, or the last
    last_outcome: str | None
    last_recording: str | None
    battery_v: float
    recording_problem: str
    recordings_deleted: int  # for the quota, since the daemon started


class Senses(msgspec.Struct, frozen=True):
    """A daemon's answer to `senses`. `robot.snapshot` makes it usable."""

    status: Status
    feedback: bytes
    hardware: tuple[int, int, int] | None
    firmware: tuple[int, int, int] | None
    base_fault: str
    camera_fault: str


def describe(state: "State", store: "Store") -> Status:
    return Status(
        state=state.mode.mode.value,
        reason=state.mode.reason,
        collecting=state.collecting,
        policy=state.policy.name,
        policy_sha256=state.policy.sha256,
        episodes=store.episodes,
        steps=state.steps,
        last_outcome=state.outcome.value if state.outcome else None,
        last_recording=str(store.latest) if store.latest else None,
        battery_v=round(state.report.battery_v, 1),
        recording_problem=store.problem,
        recordings_deleted=store.deleted,
    )
