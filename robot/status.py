"""What a daemon says of itself. Importing this is quick, so that `stop` is."""

from typing import TYPE_CHECKING

import msgspec

from robot.sync.runner import SyncStatus

if TYPE_CHECKING:
    from robot.control import State
    from robot.recorder import Store
    from robot.steward import Steward


class Status(msgspec.Struct, frozen=True):
    state: str
    reason: str
    collecting: bool
    target: str  # "pyramid", or the name of the photo; of the present episode, or else the next
    target_sha256: str  # of the picture as the policy gets it
    target_picture: str | None
    policy: str
    policy_sha256: str
    policy_takes_goal: bool
    episodes: int  # finished recordings in the state folder
    steps: int  # of the present episode, or the last
    last_outcome: str | None
    last_recording: str | None
    battery_v: float
    recording_problem: str
    recordings_deleted: int  # for the quota, since the daemon started
    recordings_lost: int  # deleted for the quota, ever, though no hub had them
    warning: str
    policy_note: str
    trial: str  # NAME/NUMBER of the episode that an open trial is at
    verdict: str | None  # the user's, on the claim that it is showing
    sync: SyncStatus


class Senses(msgspec.Struct, frozen=True):
    """A daemon's answer to `senses`. `robot.snapshot` makes it usable."""

    status: Status
    feedback: bytes
    hardware: tuple[int, int, int] | None
    firmware: tuple[int, int, int] | None
    base_fault: str
    camera_fault: str
    port: str  # these two are the daemon's own settings
    camera: str | None


def describe(state: "State", store: "Store", steward: "Steward", sync: SyncStatus) -> Status:
    from robot.target import name_of, sha256_of

    kept = state.target and state.target == steward.choice.target and not state.trial
    lost = f"recordings that were never uploaded have been deleted for the quota; {store.lost_list} names them"
    return Status(
        state=state.mode.mode.value,
        reason=state.mode.reason,
        collecting=state.collecting,
        target=name_of(state.target),
        target_sha256=sha256_of(state.target),
        target_picture=str(steward.kept.picture) if kept else None,
        policy=state.policy.name,
        policy_sha256=state.policy.sha256,
        policy_takes_goal=state.policy.takes_goal,
        episodes=store.episodes,
        steps=state.steps,
        last_outcome=state.outcome.value if state.outcome else None,
        last_recording=str(store.latest) if store.latest else None,
        battery_v=round(state.report.battery_v, 1),
        recording_problem=store.problem,
        recordings_deleted=store.deleted,
        recordings_lost=store.lost,
        warning=lost if store.lost else "",
        policy_note=steward.note,
        trial=state.trial,
        verdict=state.mode.verdict,
        sync=sync,
    )
