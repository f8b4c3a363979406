"""The policies installed on a robot: `policies/` in the state folder, with a file for each and one index.

A file is durable before the index names it, and the index is replaced whole, so a power cut leaves the old choice or
the new. The daemon and the commands share the folder under a lock.

Policies that take a goal and those that find the pyramid are two lines of descent, and neither displaces the other.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from drivers.xtion import HEIGHT, WIDTH
from policy.durable import write_atomically
from policy.errors import InputError
from policy.file import read_policy_bytes, sha256
from policy.folder_lock import locked_folder
from policy.runtime import Policy
from policy.stored import read_stored
from robot import probation
from robot.probation import Tally
from robot.state_folder import share_folder
from robot.target import Target

KEPT = 5  # files of each kind to fall back on, besides the newest proven one
SHIPPED = {False: "default", True: "photo"}  # by whether it takes a goal


class Installed(msgspec.Struct):
    name: str
    sha256: str
    installed_unix_s: float
    state: Literal["probation", "proven", "rolled_back", "retired", "shipped"] = "probation"
    reason: str = ""  # for which it was rolled back
    tally: Tally = Tally()
    takes_goal: bool = False


class Hold(msgspec.Struct, frozen=True):
    """An open trial, and the policy and the target for its next episode."""

    trial: str
    number: int
    name: str
    sha256: str
    target: Target | None = None

    @property
    def label(self) -> str:
        return f"{self.trial}/{self.number}"


class Index(msgspec.Struct):
    format_version: Literal[1] = 1
    installed: list[Installed] = []  # oldest first
    shipped: Tally = Tally()
    hold: Hold | None = None
    from_hub: str = ""  # the SHA-256 last taken from a hub, which must not displace a later choice by hand
    shipped_photo: Tally = Tally()  # these two are the same for policies that take a goal
    photo_from_hub: str = ""

    @property
    def usable(self) -> list[Installed]:
        """Newest first. The shipped policy comes after them all."""
        return [each for each in reversed(self.installed) if each.state in ("probation", "proven")]

    @property
    def taken_from_hub(self) -> set[str]:
        return {self.from_hub, self.photo_from_hub}

    def line(self, takes_goal: bool) -> list[Installed]:
        return [each for each in self.usable if each.takes_goal == takes_goal]

    def newest_proven(self, takes_goal: bool) -> Installed | None:
        return next((each for each in self.line(takes_goal) if each.state == "proven"), None)

    def shipped_tally(self, takes_goal: bool) -> Tally:
        return self.shipped_photo if takes_goal else self.shipped

    def find(self, digest: str) -> Installed | None:
        return next((each for each in self.installed if each.sha256 == digest), None)

    def count(self, digest: str, tally: Tally, takes_goal: bool) -> None:
        if not (entry := self.find(digest)):
            if takes_goal:
                self.shipped_photo += tally
            else:
                self.shipped += tally
            return
        entry.tally += tally
        if entry.state == "probation":
            proven = self.newest_proven(entry.takes_goal)
            before = proven.tally if proven else self.shipped_tally(entry.takes_goal)
            entry.reason = probation.complaint(entry.tally, before)
            if entry.reason or entry.tally.is_enough:
                entry.state = "rolled_back" if entry.reason else "proven"


def fit_to_drive(data: bytes, path: Path) -> Policy:
    """Checks the checksum, the known answers, and that the policy suits this robot and its camera."""
    policy = Policy(data, path)
    if WIDTH % policy.width or policy.width * HEIGHT != policy.height * WIDTH:
        raise InputError(
            f"{path}: the camera's {WIDTH}x{HEIGHT} is no whole multiple of {policy.width}x{policy.height}"
        )
    policy.name = re.sub(r"[^\w.+-]", "_", policy.name)[:64]
    return policy


class Policies:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "policies"
        self._refused: set[str] = set()  # until a restart, which may bring a runtime that can run them
        self._unsaved: list[tuple[str, Tally, bool]] = []

    def index(self) -> Index:
        index = read_stored(self.folder / "index.json", Index) or Index()
        for episode in self._unsaved:
            index.count(*episode)
        return index

    def wants(self, digest: str) -> bool:
        """Whether to fetch a hub's policy. It may be an earlier one, or the shipped one: so a hub recalls its last."""
        index = self.index()
        rolled_back = (known := index.find(digest)) and known.state == "rolled_back"
        return not (index.hold or rolled_back or digest in index.taken_from_hub or digest in self._refused)

    def take_from_hub(self, path: Path) -> Installed:
        return self.offer(path, from_hub=True)

    def offer(self, path: Path, again: bool = False, from_hub: bool = False) -> Installed:
        """Copies a policy in, to drive from the next episode on. Only `again` takes one that was rolled back."""
        data = read_policy_bytes(path)
        try:
            policy = fit_to_drive(data, path)
        except InputError:
            self._refused.add(sha256(data))
            raise
        with self._changing() as index:
            refuse_in_a_trial(index)
            entry = Installed(policy.name, policy.sha256, time.time(), takes_goal=policy.takes_goal)
            if known := index.find(policy.sha256):
                if known.state == "rolled_back" and not again:
                    raise InputError(f"{path}: was rolled back, as {known.reason}; `policy install --again` retries it")
                if known in index.usable:
                    entry.state, entry.tally = known.state, known.tally
                index.installed.remove(known)
            write_atomically(self.file(policy.sha256), data)
            index.installed.append(entry)
            if from_hub and entry.takes_goal:
                index.photo_from_hub = entry.sha256
            elif from_hub:
                index.from_hub = entry.sha256
            proven = index.newest_proven(entry.takes_goal)
            for old in index.line(entry.takes_goal)[KEPT:]:
                old.state = old.state if old is proven else "retired"
        return entry

    def roll_back(self, takes_goal: bool = False, name: str | None = None) -> Installed:
        """The newest of that kind, or the newest of either with that `name`."""
        with self._changing() as index:
            refuse_in_a_trial(index)
            meant = [each for each in index.usable if each.name == name] if name else index.line(takes_goal)
            if not meant:
                why = f"no policy {name} is in use" if name else "the shipped policy is the only one for this target"
                raise InputError(f"nothing to roll back: {why}")
            entry = meant[0]
            entry.state, entry.reason = "rolled_back", "its user chose"
        return entry

    def count(self, digest: str, tally: Tally, takes_goal: bool = False) -> None:
        """Adds an episode, which may end a probation. On a full disk this raises OSError, but `index` has it."""
        self._unsaved.append((digest, tally, takes_goal))
        with self._changing():
            pass

    def hold(self, hold: Hold, data: bytes) -> None:
        """Freezes updates, and has the daemon take up this policy, whose file is `data`."""
        with self._changing() as index:
            if index.hold and index.hold.trial != hold.trial:
                refuse_in_a_trial(index)
            write_atomically(self.file(hold.sha256), data)
            index.hold = hold

    def release(self, trial: str) -> None:
        with self._changing() as index:
            if index.hold and index.hold.trial == trial:
                index.hold = None

    def load(self, entry: Installed | Hold) -> Policy:
        path = self.file(entry.sha256)
        policy = fit_to_drive(read_policy_bytes(path), path)
        if policy.sha256 != entry.sha256:
            raise InputError(f"{path}: is not the file that was installed")
        policy.name = entry.name
        return policy

    def file(self, digest: str) -> Path:
        return self.folder / f"{digest}.tflite"

    @contextmanager
    def _changing(self) -> Iterator[Index]:
        share_folder(self.folder)
        with locked_folder(self.folder, wait=True):
            index = self.index()
            yield index
            write_atomically(self.folder / "index.json", msgspec.json.format(msgspec.json.encode(index)))
            self._unsaved = []
            needed = {self.file(each.sha256) for each in (*index.usable, index.hold) if each}
            for path in {*self.folder.glob("*.tflite"), *self.folder.glob(".*.partial")} - needed:
                with suppress(OSError):
                    path.unlink()


def refuse_in_a_trial(index: Index) -> None:
    if index.hold:
        raise InputError(
            f"a trial has frozen policy and target; finish it, or run `turtleseek trial {index.hold.trial} --end`"
        )
