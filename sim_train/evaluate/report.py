"""Turns episodes into the benchmark's figures."""

import statistics
from collections.abc import Iterator
from typing import Any

import msgspec

from policy.actions import STEP_S
from policy.claim import spl
from policy.intervals import Z_95, Interval, mean_interval, rate_interval
from sim_train.sim.batch import drawn_by
from sim_train.sim.settings import SimSettings
from sim_train.sim.state import OUTCOME_NAMES
from sim_train.world.presets import FIRST_UNSEEN_SEED

RATES = OUTCOME_NAMES[1:]
FREE = (
    "preset",
    "map",
    "objects",
    "renderer",
    "width",
    "height",
    "rewards",
    "unity",
)  # within the benchmark


class Result(msgspec.Struct, frozen=True):
    seed: int
    outcome: str
    steps: int
    driven_m: float
    shortest_m: float
    other_room: bool

    @property
    def spl(self) -> float:
        return spl(self.outcome == "success", self.shortest_m, self.driven_m)


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """Rates and `other_room` are shares from 0 to 1."""

    policy: str
    kind: str
    preset: str | None
    map: str | None
    renderer: str
    target: str = "pyramid"  # or `object`: one of five, named by its photo
    simulated: bool = True
    changed: dict[str, Any]  # the settings that are not the benchmark's
    seed: int
    episodes: int
    success: float
    collision: float
    false_claim: float
    timeout: float
    spl: float
    seconds_to_find: float | None  # the mean over successes
    mean_shortest_path_m: float
    other_room: float | None  # not known for a swapped target
    intervals: dict[str, Interval | None]  # 95%
    results: list[Result]


def _differences(table: msgspec.Struct, usual: msgspec.Struct, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in msgspec.structs.asdict(table).items():
        if isinstance(value, msgspec.Struct):
            yield from _differences(value, getattr(usual, key), f"{prefix}{key}.")
        elif value != getattr(usual, key):
            yield prefix + key, value


def summarise(policy: str, kind: str, settings: SimSettings, results: list[Result]) -> Report:
    counts = {rate: sum(result.outcome == rate for result in results) for rate in RATES}
    spls = [result.spl for result in results]
    seconds = [result.steps * STEP_S for result in results if result.outcome == "success"]
    free = {key: getattr(settings, key) for key in FREE}
    return Report(
        policy=policy,
        kind=kind,
        preset=None if settings.map else settings.preset,
        map=settings.map,
        renderer=drawn_by(settings),
        target="object" if settings.objects else "pyramid",
        changed=dict(_differences(settings, SimSettings(**free))),
        seed=results[0].seed,
        episodes=len(results),
        success=counts["success"] / len(results),
        collision=counts["collision"] / len(results),
        false_claim=counts["false_claim"] / len(results),
        timeout=counts["timeout"] / len(results),
        spl=statistics.fmean(spls),
        seconds_to_find=statistics.fmean(seconds) if seconds else None,
        mean_shortest_path_m=statistics.fmean(result.shortest_m for result in results),
        other_room=None if settings.swap else statistics.fmean(result.other_room for result in results),
        intervals={
            **{rate: rate_interval(count, len(results)) for rate, count in counts.items()},
            "spl": mean_interval(spls, Z_95, 1.0),
            "seconds_to_find": mean_interval(seconds, Z_95),
        },
        results=results,
    )


def describe(report: Report) -> str:
    """The report as a few lines for a terminal."""
    lines = [
        f"{report.policy} ({report.kind}) in {report.map or report.preset}, drawn by {report.renderer}: "
        f"{report.episodes} simulated episode{'s' * (report.episodes > 1)} from seed {report.seed}",
        f"{'':24}  95% interval",
    ]
    for name, style in (dict.fromkeys(RATES, ".1%") | {"spl": ".3f", "seconds_to_find": ".1f"}).items():
        value, interval = getattr(report, name), report.intervals[name]
        bounds = " to ".join(format(bound, style) for bound in interval or ())
        lines.append(f"{name.replace('_', ' '):16}{'none' if value is None else format(value, style):>8}  {bounds}")
    lines.append(f"The shortest path is {report.mean_shortest_path_m:.1f} m on average.")
    if report.other_room is not None:
        lines[-1] += f" The target is in another room in {report.other_room:.0%} of episodes."
    if report.target == "object":
        lines.append("The target is one of five generated objects, named by a photo.")
    if report.changed:
        lines.append("Not the benchmark's settings: " + ", ".join(f"{k} = {v}" for k, v in report.changed.items()))
    if report.seed < FIRST_UNSEEN_SEED:
        lines.append(f"Seeds below {FIRST_UNSEEN_SEED:,} may have been trained on.")
    return "\n".join(line.rstrip() for line in lines)
