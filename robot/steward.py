"""Says which policy should drive, to which target, and judges it. It reads the disk, off the control loop."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from policy.episode import Beginning, Ending, Entry, Event, Step
from policy.errors import InputError
from policy.runtime import Policy, load_policy
from robot import notify
from robot.policies import SHIPPED, Hold, Index, Installed, Policies
from robot.probation import Ended, Watch
from robot.target import KeptTarget, Target, mismatch

PINNED = "fixed by the `policy` setting, so no update is taken"


class Choice(NamedTuple):
    policy: Policy
    trial: str = ""  # the label of the trial's next episode
    target: Target | None = None  # None is the pyramid
    refusal: str = ""  # why this policy must not drive


class Steward:
    """An open trial decides first. Then comes `own` if it is `pinned`, the newest installed policy for the target,
    and last `own`, or for a photo the shipped policy that takes one.
    """

    def __init__(self, state_dir: Path, own: Policy, pinned: bool) -> None:
        self.policies = Policies(state_dir)
        self.kept = KeptTarget(state_dir)
        self.choice = Choice(own)
        self.note = ""  # what a user should know of the choice
        self._own, self._pinned = own, pinned
        self._own_photo: Policy | None = None
        self._index = Index()
        self._seen: object = None
        self._watch: Watch | None = None
        self._ended: Ended | None = None
        self._goal: bytes | None = None  # of the last episode
        self.refresh()

    def wants(self, digest: str) -> bool:
        return not self._pinned and self.policies.wants(digest)

    def follow(self, entry: Entry) -> None:
        if isinstance(entry, Beginning):
            goal = None if entry.goal is None else entry.goal.tobytes()
            if goal != self._goal:  # where it stood before says nothing of another target
                self._goal, self._ended = goal, None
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
        target, index_trouble, target_trouble = None, "", ""
        try:
            self._index = self.policies.index()
        except (InputError, OSError) as error:
            index_trouble = str(error)
        try:
            target = self.kept.read()
        except InputError as error:
            target_trouble = str(error)
        if (seen := (self._index, target, index_trouble, target_trouble)) != self._seen:
            choice, note = self._choose(target)
            if target_trouble and not choice.trial:  # to search for the pyramid instead would be a guess
                choice = choice._replace(refusal=target_trouble)
            self._seen, self.choice, self.note = seen, choice, index_trouble or note

    def _judge(self, watch: Watch, ending: Ending) -> None:
        digest = watch.beginning.policy_sha256
        try:
            entry = self.policies.index().find(digest)
            # A copy, since the control loop may be running the one that it has.
            tried = (
                self.policies.load(entry) if entry and entry.state == "probation" and watch.is_quick(ending) else None
            )
            self.policies.count(digest, watch.tally(ending.outcome, tried), watch.beginning.goal is not None)
        except (InputError, OSError) as error:
            notify.log("could not keep the policy's tally", reason=str(error))

    def choice_for(self, target: Target | None) -> Choice:
        """What would drive outside a trial."""
        return self._first_sound([] if self._pinned else self._index.line(bool(target)), target)[0]

    def _choose(self, target: Target | None) -> tuple[Choice, str]:
        index = self._index
        if index.hold:
            choice, trouble = self._first_sound([index.hold], index.hold.target)
            frozen = f"updates are frozen by the trial {index.hold.trial}"
            return choice._replace(trial=index.hold.label), trouble or frozen
        choice, trouble = self._first_sound([] if self._pinned else index.line(bool(target)), target)
        return choice, trouble or (PINNED if self._pinned else _note(index, bool(target)))

    def _first_sound(self, candidates: Sequence[Hold | Installed], target: Target | None) -> tuple[Choice, str]:
        """The choice, and why a candidate was passed over."""
        policy, trouble = self._own, ""
        for entry in candidates:
            try:
                same = (entry.name, entry.sha256) == (self.choice.policy.name, self.choice.policy.sha256)
                policy = self.choice.policy if same else self.policies.load(entry)
                break
            except InputError as error:
                trouble = f"cannot load {entry.name}: {error}"
        if target and not (self._pinned or policy.takes_goal):
            try:
                policy = self._own_photo = self._own_photo or load_policy(SHIPPED[True])
            except InputError as error:
                return Choice(policy, "", target, str(error)), trouble
        refusal = mismatch(policy.name, policy.takes_goal, target)
        way_back = ", or run `turtleseek target --pyramid`" if refusal and target else ""
        return Choice(policy, "", target, refusal + way_back), trouble


def steward_for(state_dir: Path, policy: str | None) -> Steward:
    """`policy` is the setting."""
    return Steward(state_dir, load_policy(policy), policy is not None)


def _note(index: Index, takes_goal: bool) -> str:
    if not (newest := next((each for each in reversed(index.installed) if each.takes_goal == takes_goal), None)):
        return ""
    if newest.state == "rolled_back":
        return f"{newest.name} was rolled back, as {newest.reason}"
    return "on probation" if newest.state == "probation" else ""
