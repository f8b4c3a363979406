"""A hub's folder: its episodes and its published policies. Any number of threads and processes may use one at once."""

import math
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from policy.durable import make_folder, sync_to_disk, write_atomically
from policy.episode import Outcome
from policy.errors import InputError
from policy.file import read_policy_bytes
from policy.marks import Marks
from policy.sync import Offer, Published, Receipt
from sim_train.hub.database import Database

INDEX = "hub.sqlite"
ROWS_AT_ONCE = 256

News = Literal["started", "published", "refused", "failed"]


class StoredEpisode(NamedTuple):
    robot: str
    id: str
    path: Path
    marks: Marks
    outcome: Outcome
    steps: int


class Summary(NamedTuple):
    """What the index keeps of a recording. One that could not be read has only `started_s` and `set_aside`."""

    started_s: float
    policy_name: str = ""
    policy_sha256: str = ""
    trial: str = ""
    outcome: str = ""
    steps: int = 0
    set_aside: str = ""


class NotFoundError(InputError):
    pass


class ConflictError(InputError):
    pass


class Store:
    def __init__(self, folder: Path, create: bool = False) -> None:
        if not (folder / INDEX).exists():
            if not create:
                raise InputError(f"{folder} holds no hub; `turtleseek hub --folder {folder}` makes one")
            make_folder(folder, 0o700)
            if any(not path.name.startswith(INDEX) and path.name != "lost+found" for path in folder.iterdir()):
                raise InputError(f"{folder} holds other files; give a new hub an empty folder")
            folder.chmod(0o700)  # it will hold pictures of an office, and the key
        self.folder = folder.absolute()
        self.database = Database(folder / INDEX)

    def close(self) -> None:
        self.database.close()

    def episode_path(self, robot: str, episode: str) -> Path:
        return self.folder / "episodes" / robot / f"{episode}.mcap"

    def poster_path(self, robot: str, episode: str) -> Path:
        return self.episode_path(robot, episode).with_suffix(".jpg")

    def video_path(self, robot: str, episode: str) -> Path:
        return self.folder / "videos" / f"{robot}@{episode}.mp4"

    def policy_path(self, sha256: str) -> Path:
        return self.folder / "policies" / f"{sha256}.tflite"

    def find(self, robot: str, episode: str) -> sqlite3.Row:
        row = self.database.row("SELECT * FROM episodes WHERE robot = ? AND id = ? AND NOT deleted", robot, episode)
        if not row:
            raise NotFoundError(f"the hub has no episode {robot}/{episode}")
        return row

    def receipt(self, robot: str, episode: str, offer: Offer) -> Receipt | None:
        """For an episode that is here already, whose marks it brings up to date."""
        row = self.database.row("SELECT sha256, set_aside FROM episodes WHERE robot = ? AND id = ?", robot, episode)
        if not row:
            return None
        if row["sha256"] != offer.sha256:
            raise ConflictError("it has another recording of that name from this robot")
        self.hear_marks(robot, episode, offer.marks)
        return Receipt(*row)

    def add(self, robot: str, episode: str, offer: Offer, upload: Path, summary: Summary) -> Receipt:
        """Moves in a file that has the offer's hash. The file is durable before the index names it."""
        path, (verdict, withheld) = self.episode_path(robot, episode), (offer.marks.verdict, offer.marks.withheld)
        sync_to_disk(upload)
        make_folder(path.parent.parent)
        make_folder(path.parent)
        with self.database.transaction() as connection:
            if not connection.execute("SELECT 1 FROM episodes WHERE robot = ? AND id = ?", (robot, episode)).fetchone():
                twin = connection.execute("SELECT robot, id FROM episodes WHERE sha256 = ?", (offer.sha256,)).fetchone()
                if twin and not summary.set_aside:
                    summary = Summary(summary.started_s, set_aside=f"a copy of {'/'.join(twin)}")
                upload.replace(path)
                sync_to_disk(path.parent)
                row = {"robot": robot, "id": episode, "sha256": offer.sha256, **summary._asdict()}
                row |= {
                    "verdict": verdict,
                    "withheld": withheld,
                    "robots_verdict": verdict,
                    "robots_withheld": withheld,
                }
                connection.execute(f"INSERT INTO episodes ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
        receipt = self.receipt(robot, episode, offer)
        assert receipt
        return receipt

    def hear_marks(self, robot: str, episode: str, marks: Marks) -> None:
        """Takes over only what changed on the robot, so that a repeated message undoes nothing that the page set."""
        if not self.database.change(
            """UPDATE episodes SET
                verdict = CASE WHEN robots_verdict IS ?1 THEN verdict ELSE ?1 END, robots_verdict = ?1,
                withheld = CASE WHEN robots_withheld IS ?2 THEN withheld ELSE ?2 END, robots_withheld = ?2
            WHERE robot = ?3 AND id = ?4""",
            *(marks.verdict, marks.withheld, robot, episode),
        ):
            raise NotFoundError(f"the hub has no episode {robot}/{episode}")

    def mark(self, robot: str, episode: str, column: Literal["verdict", "withheld", "set_aside"], to: object) -> None:
        number = self.find(robot, episode)["number"]
        self.database.change(f"UPDATE episodes SET {column} = ? WHERE number = ?", to, number)

    def set_aside(self, robot: str, episode: str, reason: str) -> None:
        """Keeps an episode out of training for good. It may have been deleted since the trainer listed it."""
        change = "UPDATE episodes SET set_aside = ? WHERE robot = ? AND id = ?"
        self.database.change(change, reason or "no reason was given", robot, episode)

    def delete(self, robot: str, episode: str) -> None:
        """The pictures go first: that works on a full disk, and after a crash the episode is still listed."""
        number = self.find(robot, episode)["number"]
        for place in (self.video_path, self.poster_path, self.episode_path):
            if (path := place(robot, episode)).exists():
                path.unlink()
                sync_to_disk(path.parent)
        self.database.change("UPDATE episodes SET deleted = 1 WHERE number = ?", number)

    def newest_episode(self) -> int:
        """Episodes are numbered as they arrive."""
        return self.database.rows("SELECT coalesce(max(number), 0) FROM episodes")[0][0]

    def training_episodes(self, newest: float = math.inf) -> Iterator[StoredEpisode]:
        """Latest arrival first, without the withheld, trials and those set aside. The user may delete one meanwhile."""
        query = "SELECT * FROM episodes WHERE trainable AND number < ? ORDER BY number DESC LIMIT ?"
        before = newest + 1
        while rows := self.database.rows(query, before, ROWS_AT_ONCE):
            for row in rows:
                path, marks = self.episode_path(row["robot"], row["id"]), Marks(row["verdict"], bool(row["withheld"]))
                yield StoredEpisode(row["robot"], row["id"], path, marks, Outcome(row["outcome"]), row["steps"])
            before = rows[-1]["number"]

    def publish(self, policy_path: Path, note: str, newest_episode: int | None = None) -> Published:
        """Offers a policy to every robot, if it passes a robot's own checks."""
        from policy.runtime import Policy

        data = read_policy_bytes(policy_path)
        sha256 = (policy := Policy(data, policy_path)).sha256
        make_folder(self.policy_path(sha256).parent)
        write_atomically(self.policy_path(sha256), data)
        if policy.takes_goal:
            write_atomically(self._goal_mark(sha256), b"")
        self.record("published", note, sha256, newest_episode)
        return _published(sha256)

    def record_refusal(self, note: str, newest_episode: int | None = None) -> None:
        self.record("refused", note, None, newest_episode)

    def record(
        self, kind: News, note: str, policy_sha256: str | None = None, newest_episode: int | None = None
    ) -> None:
        """Tells the page of fine-tuning."""
        values = time.time(), kind, note, policy_sha256, newest_episode
        self.database.change("INSERT INTO news VALUES (NULL, ?, ?, ?, ?, ?)", *values)

    def published(self, takes_goal: bool = False) -> Published | None:
        """The newest of that kind. A robot keeps one of each."""
        rows = self.database.rows("SELECT policy_sha256 FROM news WHERE kind = 'published' ORDER BY number DESC")
        return next((_published(row[0]) for row in rows if self._goal_mark(row[0]).exists() == takes_goal), None)

    def latest_policy(self, takes_goal: bool = False) -> Path | None:
        published = self.published(takes_goal)
        return self.policy_path(published.sha256) if published else None

    def _goal_mark(self, sha256: str) -> Path:
        """An empty file beside each policy that takes a goal, so that no robot's hello has to open one."""
        return self.policy_path(sha256).with_suffix(".takes-goal")


def _published(sha256: str) -> Published:
    return Published(f"hub-{sha256[:8]}", sha256)
