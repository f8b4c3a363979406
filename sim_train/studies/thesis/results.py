"""The study's table, and its plots: the three of the thesis's figure 4.1, and the rate of success."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sim_train.studies.markdown import markdown_table
from sim_train.studies.thesis.run import Episode
from sim_train.studies.thesis.settings import PRIZE
from sim_train.studies.thesis.study import Run

# Each column's key, its heading, and its factor and decimals in the table.
COLUMNS = {
    "success": ("Success, %", 100, 1),
    "collision": ("Collisions, %", 100, 1),
    "still": ("Still, %", 100, 0),
    "spinning": ("Spinning, %", 100, 0),
    "frames": ("Frames, thousands", 1e-3, 0),
    "cpu_minutes": ("CPU minutes", 1, 1),
}
ENDINGS = {"success": PRIZE, "collision": -PRIZE, "timeout": 0.0}
# Each plot's title, the episodes in its moving average, and what it shows of an episode.
PLOTS: tuple[tuple[str, int, Callable[[Episode], float]], ...] = (
    ("(a) Return", 100, lambda episode: episode.extrinsic),
    ("(b) Steps", 100, lambda episode: episode.steps),
    ("(c) Return without the step penalty", 400, lambda episode: ENDINGS[episode.outcome]),
    ("(d) Success, %", 400, lambda episode: 100 * (episode.outcome == "success")),
)
LINES = {"no-easy": "--", "no-hindsight": ":"}


def figures_of(run: Run) -> dict[str, Any]:
    report, replays = run.score.report, [episode for episode in run.episodes if episode.hindsight]
    return {
        "success": report.success,
        "success_interval": report.intervals["success"],
        "collision": report.collision,
        "still": run.score.still,
        "spinning": run.score.spinning,
        "frames": run.frames,
        "cpu_minutes": run.cpu_minutes,
        "hindsight_replays": len(replays),
        "hindsight_successes": sum(episode.outcome == "success" for episode in replays),
    }


def summary(runs: dict[str, list[Run]]) -> dict[str, dict[str, Any]]:
    """Each arm's means over its seeds, and under `seeds` each run's own figures."""
    arms = {arm: [figures_of(run) for run in seeds] for arm, seeds in runs.items()}
    return {
        arm: {key: statistics.fmean(seed[key] for seed in seeds) for key in COLUMNS} | {"seeds": seeds}
        for arm, seeds in arms.items()
    }


def table(arms: dict[str, dict[str, Any]]) -> str:
    """In Markdown: the mean, then the lowest and highest seed."""
    rows = []
    for arm, figures in arms.items():
        rows.append([f"`{arm}`", str(len(figures["seeds"]))])
        for key, (_, factor, decimals) in COLUMNS.items():
            values = [seed[key] for seed in figures["seeds"]]
            mean, low, high = (f"{factor * value:,.{decimals}f}" for value in (figures[key], min(values), max(values)))
            rows[-1].append(mean if low == high else f"{mean} ({low} to {high})")
    return markdown_table(["Arm", "Seeds", *(heading for heading, _, _ in COLUMNS.values())], rows)


def moving_average(episodes: list[Episode], span: int, measure: Callable[[Episode], float]) -> np.ndarray:
    """Over the last `span` episodes, less the hindsight replays, whose success is not the agent's own."""
    own = np.array([not episode.hindsight for episode in episodes], float)
    totals = (np.convolve(row, np.ones(span))[: len(own)] for row in (own * [*map(measure, episodes)], own))
    return next(totals) / next(totals).clip(min=1)


def draw(runs: dict[str, list[Run]], path: Path) -> None:
    """The mean over the seeds of each arm in training, and their range. Colours are the thesis's."""
    figure = Figure((11, 6.5), layout="constrained")
    figure.suptitle("Training in the simulated limited preset, while exploring")
    for axes, (title, span, measure) in zip(figure.subplots(2, 2).flat, PLOTS, strict=True):
        for arm, seeds in runs.items():
            common = min(len(run.episodes) for run in seeds)
            curves = np.array([moving_average(run.episodes[:common], span, measure) for run in seeds])
            agent, _, without = arm.partition("-")
            colour = {"drqn": "C0", "curious": "C1"}.get(agent, "C2")
            axes.plot(curves.mean(0), LINES.get(without, "-"), color=colour, label=arm, linewidth=1.2)
            axes.fill_between(range(curves.shape[1]), curves.min(0), curves.max(0), color=colour, alpha=0.08, lw=0)
        axes.set(title=title, xlabel=f"episodes (mean of the last {span})")
        axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=90)
