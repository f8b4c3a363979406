"""95% intervals, for the benchmark, the gate, and trials on a robot, which may lack the simulator's libraries."""

import math
import statistics
from collections.abc import Sequence

Z_95 = 1.959964
STUDENT_95 = (12.706, 4.303, 3.182, 2.776)

Interval = tuple[float, float]


def rate_interval(count: int, total: int) -> Interval:
    """Wilson's interval, which still holds near 0 and 1."""
    middle = (count + Z_95**2 / 2) / (total + Z_95**2)
    half = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4) / (total + Z_95**2)
    return (middle - half if count else 0.0), (middle + half if count < total else 1.0)


def paired_interval(before: Sequence[bool], after: Sequence[bool]) -> Interval:
    """Agresti and Min's, of a rate's change. Half a pair in each of four cases keeps it honest for rare events."""
    pairs = list(zip(before, after, strict=True))
    gained, lost, count = pairs.count((False, True)) + 0.5, pairs.count((True, False)) + 0.5, len(pairs) + 2
    middle, half = (gained - lost) / count, Z_95 * math.sqrt(gained + lost - (gained - lost) ** 2 / count) / count
    return max(middle - half, -1.0), min(middle + half, 1.0)


def mean_interval(values: list[float], errors: float, most: float = math.inf) -> Interval | None:
    """Reaches `errors` standard errors each way."""
    if len(values) < 2:
        return None
    mean, half = statistics.fmean(values), errors * statistics.stdev(values) / math.sqrt(len(values))
    return max(mean - half, 0.0), min(mean + half, most)


def student_95(freedom: int) -> float:
    """The standard errors to allow round the mean of few values. Past the table, by a series."""
    if freedom <= len(STUDENT_95):
        return STUDENT_95[freedom - 1]
    return Z_95 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3
