"""The study's figures: means and spreads over seeds, and whether each kind of memory beats none, or chance."""

import math
import statistics
from typing import Any

from policy.intervals import student_95
from sim_train.studies.markdown import markdown_table
from sim_train.studies.target_driven.study import Result
from sim_train.studies.target_driven.trials import Score

Figures = dict[str, Any]

# A policy that has learnt nothing can beat one that walks surely to the wrong place, so chance is a rival too.
RIVALS = {"against_none": "none", "against_random_walk": "random walk"}

# For each key: its heading, what to multiply it by, and its decimals.
TRAINED = {
    "converged_frames": ("Frames to converge, thousands", 1e-3, 0),
    "converged_share": ("Targets converged, %", 100, 0),
    "trained_median_steps": ("Steps, median target", 1, 1),
    "trained_steps": ("Steps, mean", 1, 1),
    "trained_collisions": ("Collisions", 1, 1),
    "trained_success": ("Success, %", 100, 0),
}
HELD_OUT = {
    "held_out_steps": ("Steps", 1, 0),
    "held_out_collisions": ("Collisions", 1, 0),
    "held_out_reward": ("Reward", 1, 1),
    "held_out_success": ("Success, %", 100, 0),
}
COST = {
    "cpu_minutes": ("CPU minutes a run", 1, 2),
    "steps_per_cpu_s": ("Steps a CPU second", 1, 0),
    "steps_per_wall_s": ("Steps a second of wall clock", 1, 0),
}


def measures(result: Result) -> dict[str, float]:
    """Of one seed, over its targets."""
    figures = {
        f"{group}_{key}": statistics.fmean(getattr(score, key) for score in getattr(result, group))
        for group in ("trained", "held_out")
        for key in Score.__struct_fields__
    }
    figures["trained_median_steps"] = statistics.median(score.steps for score in result.trained)
    if result.frames:
        frames = [count or math.inf for count in result.converged_frames]
        figures["converged_share"] = statistics.fmean(map(math.isfinite, frames))
        if math.isfinite(median := statistics.median(frames)):
            figures["converged_frames"] = median
        figures["cpu_minutes"] = result.cpu_s / 60
        figures["steps_per_cpu_s"] = result.frames / result.cpu_s
        figures["steps_per_wall_s"] = result.frames / result.wall_s
    return figures


def summarise(results: dict[str, list[Result]]) -> dict[str, Figures]:
    """For each row: `seeds`, with each one's measures, and for a network its comparison with each rival."""
    rows: dict[str, Figures] = {name: {"seeds": list(map(measures, seeds))} for name, seeds in results.items()}
    for name, seeds in results.items():
        for key, rival in RIVALS.items():
            if rival in results and name != rival and seeds[0].frames:
                rows[name][key] = compare(seeds, results[rival])
    return rows


def compare(memory: list[Result], rival: list[Result]) -> Figures:
    """Steps to held-out targets. The two runs of a seed hold out the same targets, so seeds are compared in pairs."""
    pairs = list(zip(memory, rival, strict=True))
    more = [measures(one)["held_out_steps"] - measures(other)["held_out_steps"] for one, other in pairs]
    mean, interval, verdict = statistics.fmean(more), None, "one seed cannot tell"
    if len(more) > 1:
        half = student_95(len(more) - 1) * statistics.stdev(more) / math.sqrt(len(more))
        interval = mean - half, mean + half
        verdict = "within the spread" if abs(mean) <= half else "worse" if mean > 0 else "better"
    # The paper's measure, which it gives for each target.
    gains = [
        theirs.steps / score.steps - 1
        for one, other in pairs
        for score, theirs in zip(one.held_out, other.held_out, strict=True)
    ]
    return {"more_steps": mean, "interval": interval, "verdict": verdict, "gains": gains}


def describe(rows: dict[str, Figures]) -> str:
    """In Markdown."""
    parts = ["Simulated. Means over seeds, ± their standard deviation."]
    for title, columns in (("Trained targets", TRAINED), ("Held-out targets", HELD_OUT), ("Training", COST)):
        lines = [
            [name, *(_cell(row["seeds"], key, *how[1:]) for key, how in columns.items())] for name, row in rows.items()
        ]
        filled = [line for line in lines if any(line[1:])]
        parts.append(markdown_table([title, *(how[0] for how in columns.values())], filled))
    for key, rival in RIVALS.items():
        if lines := [[name, *_verdict(**row[key])] for name, row in rows.items() if key in row]:
            headings = ["More steps (95% interval)", "Verdict", "Targets better", "Gain, median (range), %"]
            parts.append(markdown_table([f"Held out, against {rival}", *headings], lines))
    return "\n\n".join(parts)


def _cell(seeds: list[dict[str, float]], key: str, factor: float, decimals: int) -> str:
    values = [factor * seed[key] for seed in seeds if key in seed]
    if not values:
        return "not reached" if "frames" in key and "converged_share" in seeds[0] else ""
    spread = f" ± {statistics.stdev(values):,.{decimals}f}" if len(values) > 1 else ""
    some = f" ({len(values)} of {len(seeds)} seeds)" if len(values) < len(seeds) else ""
    return f"{statistics.fmean(values):,.{decimals}f}{spread}{some}"


def _verdict(more_steps: float, interval: tuple[float, float] | None, verdict: str, gains: list[float]) -> list[str]:
    within = f" ({interval[0]:+,.0f} to {interval[1]:+,.0f})" if interval else ""
    better = f"{sum(gain > 0 for gain in gains)} of {len(gains)}"
    middle, least, most = (f"{100 * pick:+,.0f}" for pick in (statistics.median(gains), min(gains), max(gains)))
    return [f"{more_steps:+,.0f}{within}", verdict, better, f"{middle} ({least} to {most})"]
