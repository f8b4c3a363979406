"""Lets a policy through only if it is shown to be no worse than another on the benchmark."""

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from policy.intervals import paired_interval
from sim_train.evaluate.agents import policy_agent
from sim_train.evaluate.report import Result
from sim_train.evaluate.runner import evaluate
from sim_train.sim.settings import SimSettings
from sim_train.world.generate import MAX_SEED
from sim_train.world.presets import FIRST_UNSEEN_SEED

FIRST_FRESH_SEED = 2 * FIRST_UNSEEN_SEED  # past those of the published figures
BENCHMARK = SimSettings()
MARGINS = {"success": -0.02, "collision": 0.01, "false_claim": 0.01}  # the changes that must be ruled out


class Change(msgspec.Struct, frozen=True):
    """Shares of episodes, from 0 to 1."""

    before: float
    after: float
    interval: tuple[float, float]  # 95%, of the difference
    passed: bool


class Gate(msgspec.Struct, frozen=True):
    passed: bool
    against: str
    seed: int
    episodes: int
    changes: dict[str, Change]
    renderer: str = BENCHMARK.renderer  # whichever one trained the policy
    simulated: bool = True


def paired_change(before: Sequence[bool], after: Sequence[bool], margin: float) -> Change:
    low, high = paired_interval(before, after)
    passed = low > margin if margin < 0 else high < margin
    return Change(sum(before) / len(before), sum(after) / len(after), (low, high), passed)


def judge(against: str, before: Sequence[Result], after: Sequence[Result]) -> Gate:
    changes = {
        name: paired_change([r.outcome == name for r in before], [r.outcome == name for r in after], margin)
        for name, margin in MARGINS.items()
    }
    return Gate(all(change.passed for change in changes.values()), against, before[0].seed, len(before), changes)


def run_gate(candidate: Path, against: str, episodes: int, watch: Callable[[Result], None]) -> Gate:
    """Both play the same offices, which are drawn anew each time so that no run of candidates can suit them."""
    seed = FIRST_FRESH_SEED + secrets.randbelow(MAX_SEED - FIRST_FRESH_SEED - episodes)
    before, after = (
        evaluate(policy_agent(policy), BENCHMARK, seed, episodes, watch=watch) for policy in (against, candidate)
    )
    return judge(before.policy, before.results, after.results)


def explain(gate: Gate) -> str:
    lines = [
        f"The gate {'passed' if gate.passed else 'refused'} it, against {gate.against} "
        f"in {gate.episodes:,} paired simulated episodes of office from seed {gate.seed}, drawn by {gate.renderer}."
    ]
    for name, change in gate.changes.items():
        low, high = (100 * bound for bound in change.interval)
        harm = f"a {'loss' if MARGINS[name] < 0 else 'gain'} of {100 * abs(MARGINS[name]):.0f}"
        lines.append(
            f"{name.replace('_', ' ').capitalize()}: {change.before:.1%} to {change.after:.1%}, a change of "
            f"{low:+.1f} to {high:+.1f} points, which {'rules' if change.passed else 'does not rule'} out {harm}."
        )
    return "\n".join(lines)
