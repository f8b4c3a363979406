"""A trial's figures, by the benchmark's rules, with 95% intervals that hold for a few dozen episodes."""

import math
import statistics
from typing import Any

from policy.claim import spl
from policy.episode import RATES
from policy.intervals import Interval, mean_interval, paired_interval, rate_interval, student_95
from robot.target import name_of
from tools.trial.book import ABORTED, Plan, Row


def summarise(plan: Plan) -> dict[str, Any]:
    first, *others = names = [entrant.name for entrant in plan.policies]
    judged = {name: [row for row in plan.judged if row.policy == name] for name in names}
    aborted = [row.policy for row in plan.rows if row.verdict == ABORTED]
    return {
        "trial": plan.name,
        "target": name_of(plan.target),
        "complete": not plan.next_turn(),
        "planned_episodes": plan.episodes,
        "policies": [
            {"policy": each.name, "sha256": each.sha256} | _figures(judged[each.name], aborted.count(each.name))
            for each in plan.policies
        ],
        "differences": [{"policy": name, "against": first} | _paired(judged[name], judged[first]) for name in others],
    }


def _spl(row: Row) -> float:
    return spl(row.verdict == "success", row.shortest_m or 0, row.driven_m or 0)


def _figures(rows: list[Row], aborted: int) -> dict[str, Any]:
    counts = {rate: (sum(row.verdict == rate for row in rows), len(rows)) for rate in RATES}
    # Aborting the runs that go badly would flatter a policy, so the other extreme is given too.
    counts["success_if_aborted_fail"] = counts["success"][0], len(rows) + aborted
    seconds = [row.seconds or 0 for row in rows if row.verdict == "success"]
    figures: dict[str, Any] = {"episodes": len(rows), "aborted": aborted}
    intervals: dict[str, Interval | None] = {}
    for name, (count, total) in counts.items():
        figures[name], intervals[name] = (count / total, rate_interval(count, total)) if total else (None, None)
    for name, values, most in (("spl", [*map(_spl, rows)], 1.0), ("seconds_to_find", seconds, math.inf)):
        figures[name] = statistics.fmean(values) if values else None
        intervals[name] = mean_interval(values, student_95(max(len(values) - 1, 1)), most)
    return figures | {"intervals": intervals}


def _paired(rows: list[Row], against: list[Row]) -> dict[str, Any]:
    """The gain in success over the rounds that both have run."""
    if not (rounds := min(len(rows), len(against))):
        return {"rounds": 0, "success": None, "interval": None}
    before, after = ([row.verdict == "success" for row in each[:rounds]] for each in (against, rows))
    return {
        "rounds": rounds,
        "success": (sum(after) - sum(before)) / rounds,
        "interval": paired_interval(before, after),
    }


def describe(summary: dict[str, Any]) -> str:
    def line(name: str, value: float | None, interval: Interval | None, style: str) -> str:
        bounds = f"  ({interval[0]:{style}} to {interval[1]:{style}})" if interval else ""
        return f"  {name.replace('_', ' '):26}{'none' if value is None else format(value, style):>6}{bounds}"

    state = "complete" if summary["complete"] else "unfinished"
    lines = [f"Trial {summary['trial']}, {state}. Target: {summary['target']}. Brackets hold 95% intervals."]
    for each in summary["policies"]:
        done = f"{each['episodes']} of {summary['planned_episodes']} episodes, and {each['aborted']} aborted"
        lines.append(f"{each['policy']} ({each['sha256'][:12]}): {done}")
        for name, interval in each["intervals"].items():
            lines.append(line(name, each[name], interval, {"spl": ".2f", "seconds_to_find": ".1f"}.get(name, ".0%")))
    for each in summary["differences"]:
        lines.append(f"{each['policy']} against {each['against']}, over {each['rounds']} paired rounds")
        lines.append(line("success", each["success"], each["interval"], "+.0%"))
    return "\n".join(lines)
