"""Leads the operator through a trial. A row is durable before its episode starts, so none can go unreported."""

import itertools
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from policy.episode import COLLISIONS, Outcome, driven_m
from policy.errors import InputError
from policy.file import read_policy_bytes
from policy.record import read_beginning, read_episode
from robot.modes import MOVING, Mode
from robot.policies import Hold, Policies
from robot.processes.control_socket import Word
from robot.status import Status
from tools.trial.book import ABORTED, Book, Entrant, Plan, Row

POLL_S = 0.2
PATIENCE_S = 30.0
MAX_PATH_M = 200
# What the operator may say after each of the robot's own outcomes. Only a claim can be a success.
VERDICTS = {
    Outcome.FOUND: ("success", "false_claim", "collision", ABORTED),
    **dict.fromkeys(COLLISIONS, ("collision", ABORTED)),
}
OTHERWISE = ("timeout", "collision", ABORTED)


@dataclass
class Conductor:
    book: Book
    plan: Plan
    daemon: Callable[[Word], Status]
    sleep: Callable[[float], object]
    say: Callable[[str], None]
    ask: Callable[[str], str]  # raises EOFError when the operator has left

    def run(self) -> None:
        if self.plan.rows and not self.plan.rows[-1].verdict:
            self._see_through(self.plan.rows[-1])
        while turn := self.plan.next_turn():
            self._see_through(self._start(*turn))
        Policies(self.book.state_dir).release(self.plan.name)

    def _start(self, round_: int, entrant: Entrant) -> Row:
        if self.daemon("status").state in MOVING:
            raise InputError("the robot is driving; run `turtleseek stop` first")
        hold = Hold(self.plan.name, len(self.plan.rows) + 1, entrant.name, entrant.sha256, self.plan.target)
        Policies(self.book.state_dir).hold(hold, read_policy_bytes(self.book.policy_file(entrant.sha256)))
        # The operator is not told which policy it is, lest that sway the placing or the verdict.
        same = any(row.round == round_ for row in self.plan.rows)
        place = "Put robot and target back as before" if same else "Choose new places for robot and target"
        self.say(f"\nEpisode {hold.number}, round {round_} of {self.plan.episodes}. {place}.")
        if self.plan.target:
            self.say(f"The target is the object in {self.plan.target.name}.")
        while True:
            while self.ask("Stand clear, and type go: ").lower() != "go":  # a stray Enter must not move the robot
                pass
            status = self._await(lambda status: (status.trial, status.policy_sha256) == (hold.label, hold.sha256))
            if (status.trial, status.policy_sha256) != (hold.label, hold.sha256):
                raise InputError(f"the daemon did not take up the trial's policy: {status.policy_note}")
            row = Row(hold.number, round_, entrant.name, entrant.sha256, f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S}")
            self.plan.rows.append(row)
            self.book.save(self.plan)
            try:
                self.daemon("trial")
                return row
            except InputError as error:
                if not str(error).startswith("cannot start"):  # it may have started, for all that is known
                    raise
                self.plan.rows.pop()
                self.book.save(self.plan)
                self.say(str(error))

    def _await(self, done: Callable[[Status], object], patience_s: float = PATIENCE_S) -> Status:
        for polls in itertools.count():
            if done(status := self.daemon("attend")) or polls * POLL_S > patience_s:
                break
            self.sleep(POLL_S)
        return status

    def _see_through(self, row: Row) -> None:
        self.say("Searching. Ctrl-C or any button stops it.")
        try:
            self._await(lambda status: status.state != Mode.SEARCHING, math.inf)
        except KeyboardInterrupt:
            self.daemon("stop")
        status = self._await(lambda status: self._recording(row) or status.recording_problem)
        if path := self._recording(row):
            _measure(row, path)
            self.book.save(self.plan)
        if row.outcome in (None, Outcome.CUT):
            row.verdict, row.note = ABORTED, "it was cut short" if row.outcome else status.recording_problem
            row.note = row.note or "there is no recording of it"
            self.say(f"Episode {row.number} is aborted: {row.note}.")
        else:
            self._hear_verdict(row)
        self.book.save(self.plan)

    def _recording(self, row: Row) -> Path | None:
        for path in (self.book.state_dir / "episodes").glob("*.mcap"):
            with suppress(InputError, FileNotFoundError):
                if path.name > row.began and read_beginning(path).trial == f"{self.plan.name}/{row.number}":
                    return path
        return None

    def _hear_verdict(self, row: Row) -> None:
        allowed = VERDICTS.get(Outcome(row.outcome), OTHERWISE)
        self.say(f"Episode {row.number} ended with {row.outcome}, after {row.seconds} s and {row.driven_m} m.")
        meant: list[str] = []
        while len(meant) != 1:
            answer = self.ask(f"Your verdict ({', '.join(allowed)}): ").lower().replace(" ", "_")
            meant = [verdict for verdict in allowed if verdict.startswith(answer)]
        if meant[0] == ABORTED:
            row.note = self.ask("Why? ")
        else:
            row.shortest_m = self._hear_path(
                next((r.shortest_m for r in self.plan.judged if r.round == row.round), None)
            )
        row.verdict = meant[0]

    def _hear_path(self, usual_m: float | None) -> float:
        while True:
            answer = self.ask(
                "Shortest path from start to target, in metres" + (f" [{usual_m}]: " if usual_m else ": ")
            )
            with suppress(ValueError):
                metres = float(answer.removesuffix("m").replace(",", ".") or usual_m or 0)
                if 0 < metres <= MAX_PATH_M:
                    return metres
            self.say(f"Give a number over 0 and up to {MAX_PATH_M}, such as 4.5.")


def _measure(row: Row, path: Path) -> None:
    episode = read_episode(path)
    row.outcome, row.steps, row.recording = episode.ending.outcome.value, len(episode.steps), path.name
    row.seconds = round(episode.ending.time_s - episode.beginning.time_s, 2)
    row.driven_m = round(driven_m(episode.steps), 2)


def end(book: Book, plan: Plan | None) -> None:
    """Lets the robot go back to its usual work. The trial can be taken up again later."""
    if plan and plan.rows and not plan.rows[-1].verdict:
        plan.rows[-1].verdict, plan.rows[-1].note = ABORTED, "the trial was ended before its verdict"
        book.save(plan)
    Policies(book.state_dir).release(book.name)
