"""The hub's SQLite index. A commit is on the disk when it returns, and other processes may use the file meanwhile."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from policy.durable import sync_to_disk
from policy.errors import InputError

FORMAT_VERSION = 1
PATIENCE_S = 60.0

SCHEMA = (
    """CREATE TABLE robots (
        name TEXT PRIMARY KEY,
        token_sha256 TEXT UNIQUE,  -- NULL once revoked
        seen_s REAL
    )""",
    """CREATE TABLE episodes (
        number INTEGER PRIMARY KEY,  -- the order of arrival, since a robot's clock may be wrong
        robot TEXT NOT NULL,
        id TEXT NOT NULL,
        sha256 TEXT NOT NULL,
        started_s REAL NOT NULL,
        policy_name TEXT NOT NULL,
        policy_sha256 TEXT NOT NULL,
        trial TEXT NOT NULL,
        outcome TEXT NOT NULL,
        steps INTEGER NOT NULL,
        set_aside TEXT NOT NULL,
        verdict TEXT,
        withheld INTEGER NOT NULL DEFAULT 0,
        robots_verdict TEXT,  -- the marks as the robot last sent them
        robots_withheld INTEGER NOT NULL DEFAULT 0,
        deleted INTEGER NOT NULL DEFAULT 0,  -- the row stays, so that a repeated upload does not bring it back
        day INTEGER AS (CAST(started_s / 86400 AS INTEGER)) STORED,
        result TEXT AS (CASE
            WHEN set_aside != '' THEN 'set aside'
            WHEN outcome != 'found' THEN outcome
            WHEN verdict = 'right' THEN 'found'
            WHEN verdict = 'wrong' THEN 'false claim'
            ELSE 'claimed' END) STORED,
        rank INTEGER AS (CASE  -- failures first
            WHEN result IN ('false claim', 'bump', 'stall', 'cliff', 'timeout', 'fault') THEN 0
            WHEN result = 'claimed' THEN 2
            WHEN result = 'found' THEN 3
            ELSE 1 END) STORED,
        trainable INTEGER AS (NOT deleted AND NOT withheld AND trial = '' AND set_aside = '' AND steps > 0) STORED,
        UNIQUE (robot, id)
    )""",
    "CREATE INDEX by_contents ON episodes (sha256)",
    "CREATE INDEX by_rank ON episodes (deleted, rank, number DESC, robot, result, policy_sha256)",
    "CREATE INDEX by_policy ON episodes (deleted, policy_sha256, day, result)",
    "CREATE INDEX by_robot ON episodes (deleted, robot)",
    """CREATE TABLE news (
        number INTEGER PRIMARY KEY,
        at_s REAL NOT NULL,
        kind TEXT NOT NULL,
        note TEXT NOT NULL,
        policy_sha256 TEXT,  -- of what was published
        newest_episode INTEGER  -- that a finished run of fine-tuning learned from
    )""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Database:
    """Threads take turns. SQLite's faults, a full disk among them, come out as OSError."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        with self._turn():
            self._connection = sqlite3.connect(path, PATIENCE_S, isolation_level=None, check_same_thread=False)
            self._connection.row_factory = sqlite3.Row
            self._connection.execute("PRAGMA journal_mode = WAL")
            self._connection.execute("PRAGMA synchronous = FULL")
        if not self._version():
            with self.transaction() as connection:
                if not connection.execute("PRAGMA user_version").fetchone()[0]:  # another process may have been first
                    for statement in SCHEMA:
                        connection.execute(statement)
        if (version := self._version()) != FORMAT_VERSION:
            raise InputError(f"{path}: hub format {version}, but this turtleseek reads format {FORMAT_VERSION}")
        sync_to_disk(path.parent)

    def close(self) -> None:
        with self._turn():
            self._connection.close()

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._turn():
            return self._connection.execute(query, values).fetchall()

    def row(self, query: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.rows(query, *values)), None)

    def change(self, statement: str, *values: object) -> int:
        """How many rows it changed."""
        with self.transaction() as connection:
            return connection.execute(statement, values).rowcount

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._turn(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection

    def _version(self) -> int:
        return self.rows("PRAGMA user_version")[0][0]

    @contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            raise OSError(f"{self._path}: {error}") from error
