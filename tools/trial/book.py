"""A trial's plan and rows, under `trials/` in the state folder. NAME.json is the record; the rest is made from it."""

import csv
import io
import random
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from policy.durable import write_atomically
from policy.errors import InputError
from policy.file import read_policy_bytes
from policy.folder_lock import locked_folder
from policy.runtime import policy_path
from policy.stored import read_stored
from policy.sync import NAME, NAME_RULE
from robot.policies import Policies, fit_to_drive
from robot.state_folder import share_folder
from robot.target import KeptTarget, Target, mismatch

ABORTED = "aborted"


class Entrant(msgspec.Struct, frozen=True):
    name: str
    sha256: str


class Row(msgspec.Struct):
    number: int
    round: int
    policy: str
    policy_sha256: str
    began: str  # in UTC, as recordings are named
    verdict: str | None = None  # the operator's; None until it is given
    outcome: str | None = None  # the robot's
    steps: int | None = None
    seconds: float | None = None
    driven_m: float | None = None
    shortest_m: float | None = None
    recording: str | None = None
    note: str = ""


class Plan(msgspec.Struct):
    name: str
    policies: list[Entrant]
    episodes: int  # for each policy
    seed: int
    rows: list[Row] = []
    target: Target | None = None  # the robot's when the trial began; None is the pyramid
    format_version: Literal[1] = 1

    @property
    def judged(self) -> list[Row]:
        return [row for row in self.rows if row.verdict not in (None, ABORTED)]

    def next_turn(self) -> tuple[int, Entrant] | None:
        """Each round has every policy once, in an order of its own. An aborted turn is taken again."""
        rounds, place = divmod(len(self.judged), len(self.policies))
        order = random.Random(f"{self.seed}/{rounds}").sample(self.policies, len(self.policies))
        return (rounds + 1, order[place]) if rounds < self.episodes else None


class Book:
    def __init__(self, state_dir: Path, name: str) -> None:
        if not NAME.match(name):
            raise InputError(f"a trial's name is {NAME_RULE}")
        self.state_dir, self.name, self.folder = state_dir, name, state_dir / "trials"
        self.table = self.folder / f"{name}.csv"

    def alone(self) -> AbstractContextManager[None]:
        """One operator at a time."""
        share_folder(self.folder)
        return locked_folder(self.folder, busy="another `turtleseek trial` is running on this robot")

    def read(self) -> Plan | None:
        return read_stored(self.folder / f"{self.name}.json", Plan)

    def save(self, plan: Plan) -> None:
        write_atomically(self.folder / f"{self.name}.json", msgspec.json.format(msgspec.json.encode(plan)))
        text = io.StringIO()
        csv.writer(text).writerows([Row.__struct_fields__, *map(msgspec.structs.astuple, plan.rows)])
        write_atomically(self.table, text.getvalue().encode())

    def policy_file(self, digest: str) -> Path:
        return self.folder / f"{digest}.tflite"

    def open(self, names: list[str], episodes: int | None) -> Plan:
        """The plan so far, or a new one with copies of its policies and target, which nothing can then change."""
        plan = self.read()
        target = plan.target if plan else KeptTarget(self.state_dir).read()
        files = self._gather(names, target)
        if plan:
            if episodes not in (None, plan.episodes) or (files and set(files) != set(plan.policies)):
                raise InputError(
                    f"the trial {self.name} has other policies or episodes; leave them out to go on with it"
                )
            return plan
        if not files or not episodes:
            raise InputError(f"there is no trial {self.name} yet; begin it with --policies and --episodes")
        for entrant, data in files.items():
            write_atomically(self.policy_file(entrant.sha256), data)
        self.save(plan := Plan(self.name, list(files), episodes, secrets.randbits(32), target=target))
        return plan

    @contextmanager
    def opened(self, names: list[str], episodes: int | None) -> Iterator[Plan]:
        """For one operator. A new trial that is refused before its first episode leaves nothing behind."""
        with self.alone():
            new, before = not self.read(), set(self.folder.iterdir())
            plan = self.open(names, episodes)
            try:
                yield plan
            except (InputError, OSError):
                if new and not plan.rows:
                    Policies(self.state_dir).release(self.name)
                    for path in set(self.folder.iterdir()) - before:
                        path.unlink()
                raise

    def _gather(self, names: list[str], target: Target | None) -> dict[Entrant, bytes]:
        policies, files = Policies(self.state_dir), dict[Entrant, bytes]()
        installed = {each.name: each for each in reversed(policies.index().usable)}
        for name in names:
            try:
                path = policy_path(name)
            except InputError:
                if name not in installed:
                    raise
                path = policies.file(installed[name].sha256)
            data = read_policy_bytes(path)
            policy = fit_to_drive(data, path)
            if mismatch(name, policy.takes_goal, target):
                sought = target.name if target else "the pyramid"
                raise InputError(f"{name} cannot search for {sought}; `turtleseek target` sets a new trial's target")
            if any(each.sha256 == policy.sha256 for each in files):
                raise InputError(f"{name}: that policy is in the trial already")
            label = name if name in installed else policy.name
            label += f"-{policy.sha256[:8]}" * any(each.name == label for each in files)
            files[Entrant(label, policy.sha256)] = data
        return files
