"""What the page and `episodes list` ask of the index. Each question is answered from an SQL index, and so is quick."""

import math
import sqlite3
from collections import Counter, defaultdict
from typing import NamedTuple

from sim_train.hub.store import Store

# From good to bad, which is the order of a bar's parts.
RESULTS = (
    *("found", "claimed", "stopped", "lifted", "cut", "set aside"),
    *("timeout", "fault", "stall", "cliff", "bump", "false claim"),
)
POLICIES_SHOWN, BARS, NEWS_SHOWN = 12, 40, 8


class Choice(NamedTuple):
    """Which episodes. An empty field allows all."""

    robot: str = ""
    policy_sha256: str = ""
    result: str = ""


class History(NamedTuple):
    name: str
    sha256: str
    totals: Counter[str]
    bars: list[tuple[int, Counter[str]]]  # the first day of each since 1970, and its results
    days_a_bar: int


def episodes(store: Store, choice: Choice, offset: int, limit: int) -> tuple[int, list[sqlite3.Row]]:
    """How many there are, and some of them: failures first, and then the latest arrivals."""
    chosen = {column: value for column, value in choice._asdict().items() if value}
    those = "FROM episodes INDEXED BY by_rank WHERE deleted = 0" + "".join(f" AND {column} = ?" for column in chosen)
    total = store.database.rows(f"SELECT count(*) {those}", *chosen.values())[0][0]
    query = f"SELECT * {those} ORDER BY rank, number DESC LIMIT ? OFFSET ?"
    return total, store.database.rows(query, *chosen.values(), limit, min(offset, total))


def histories(store: Store) -> list[History]:
    """Outcomes over time for each policy, beginning with the one that was heard of last."""
    counts: dict[str, list[sqlite3.Row]] = defaultdict(list)
    for row in store.database.rows(
        """SELECT policy_sha256, day, result, count(*) AS episodes, max(number) AS latest FROM episodes
        WHERE deleted = 0 AND policy_sha256 != '' GROUP BY policy_sha256, day, result"""
    ):
        counts[row["policy_sha256"]].append(row)
    latest = {sha256: max(row["latest"] for row in rows) for sha256, rows in counts.items()}
    shown = sorted(counts, key=latest.__getitem__, reverse=True)[:POLICIES_SHOWN]
    return [_history(store, sha256, latest[sha256], counts[sha256]) for sha256 in shown]


def _history(store: Store, sha256: str, latest: int, rows: list[sqlite3.Row]) -> History:
    # Only days with episodes get room, or one robot with a wrong clock would squeeze all else into a single bar.
    days = {day: place for place, day in enumerate(sorted({row["day"] for row in rows}))}
    days_a_bar = math.ceil(len(days) / BARS)
    bars = [(day, Counter[str]()) for day in list(days)[::days_a_bar]]
    for row in rows:
        bars[days[row["day"]] // days_a_bar][1][row["result"]] += row["episodes"]
    name = store.database.rows("SELECT policy_name FROM episodes WHERE number = ?", latest)[0][0]
    return History(name, sha256, sum((results for _, results in bars), Counter[str]()), bars, days_a_bar)


def news(store: Store) -> list[sqlite3.Row]:
    return store.database.rows("SELECT * FROM news ORDER BY number DESC LIMIT ?", NEWS_SHOWN)
