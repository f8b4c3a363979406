"""Says which policy should drive, and judges it by its episodes. It reads the disk, off the control loop."""

from pathlib import Path
from typing import NamedTuple

from policy.episode import Beginning, Ending, Entry, Event, Step
from policy.errors import InputError
from policy.runtime import Policy
from robot import notify
from robot.policies import Hold, Index, Installed, Policies
from robot.probation import Ended, Watch

PINNED = "fixed by the `policy` setting, so no update is taken"


class Choice(NamedTuple):
    policy: Policy
    trial: str = ""  # the label of the trial's next episode


class Steward:
    """An open trial decides first. Then comes `own` if it is `pinned`, the newest installed policy, and last `own`."""

    def __init__(self, state_dir: Path, own: Policy, pinned: bool) -> None:
        self.policies = Policies(state_dir)
        self.choice = Choice(own)
        self.note = ""  # what a user should know of the choice
        self._own, self._pinned = own, pinned
        self._index: Index | None = None
        self._watch: Watch | None = None
        self._ended: Ended | None = None
        self.refresh()

    def wants(self, digest: str) -> bool:
        return not self._pinned and self.policies.wants(digest)

    def follow(self, entry: Entry) -> None:
        if isinstance(entry, Beginning):
            self._watch = None if entry.trial or self._pinned else Watch(entry, self._ended)
        elif not (watch := self._watch):
            return
        elif isinstance(entry, Step):
            watch.add(entry)
        elif isinstance(entry, Event):
            watch.broken |= entry.text.startswith(f"policy {watch.beginning.policy_name}:")
        elif isinstance(entry, Ending):
            self._watch, self._ended = None, Ended(entry.outcome, watch.pose)
            self._judge(watch, entry)
            self.refresh()

    def refresh(self) -> None:
        """Takes up whatever a command or a sync has changed."""
        try:
            index = self.policies.index()
        except (InputError, OSError) as error:
            self._index, self.note = None, str(error)
            return
        if index != self._index:
            self._index = index
            self._choose(index)

    def _judge(self, watch: Watch, ending: Ending) -> None:
        digest = watch.beginning.policy_sha256
        try:
            entry = self.policies.index().find(digest)
            # A copy, since the control loop may be running the one that it has.
            tried = (
                self.policies.load(entry) if entry and entry.state == "probation" and watch.is_quick(ending) else None
            )
            self.policies.count(digest, watch.tally(ending.outcome, tried))
        except (InputError, OSError) as error:
            notify.log("could not keep the policy's tally", reason=str(error))

    def _choose(self, index: Index) -> None:
        candidates: list[Hold | Installed] = [index.hold] if index.hold else [] if self._pinned else [*index.usable]
        choice, note = Choice(self._own, index.hold.label if index.hold else ""), _note(index, self._pinned)
        for entry in candidates:
            try:
                same = (entry.name, entry.sha256) == (self.choice.policy.name, self.choice.policy.sha256)
                choice = choice._replace(policy=self.choice.policy if same else self.policies.load(entry))
                break
            except InputError as error:
                note = f"cannot load {entry.name}: {error}"
        self.choice, self.note = choice, note


def _note(index: Index, pinned: bool) -> str:
    if index.hold:
        return f"updates are frozen by the trial {index.hold.trial}"
    if pinned:
        return PINNED
    if not index.installed:
        return ""
    newest = index.installed[-1]
    if newest.state == "rolled_back":
        return f"{newest.name} was rolled back, as {newest.reason}"
    return "on probation" if newest.state == "probation" else ""
