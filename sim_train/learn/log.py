"""What a run of training shows as it goes: on stderr, and in TensorBoard."""

import collections
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from policy.progress import Work, progress
from sim_train.learn.checkpoint import Progress

RECENT_ITERATIONS = 20  # over which the logged shares of outcomes are taken


class Log:
    def __init__(self, board: SummaryWriter, work: Work) -> None:
        self._board, self._work = board, work
        self._recent: collections.deque[dict[str, float]] = collections.deque(maxlen=RECENT_ITERATIONS)

    def write(self, run: Progress, figures: dict[str, float]) -> None:
        if "named" in figures:
            news = f"{figures['named']:.1%} of objects matched to their photo"
        else:
            self._recent.append({name: count for name, count in figures.items() if name.startswith("episodes/")})
            ended = max(sum(sum(counts.values()) for counts in self._recent), 1)
            figures |= {name: sum(counts[name] for counts in self._recent) / ended for name in self._recent[-1]}
            news = f"{figures['episodes/success']:.1%} found, {figures['episodes/collision']:.1%} collided"
        for name, value in (figures | {"minutes": run.minutes}).items():
            self._board.add_scalar(name, value, run.frames)
        self._work.doing = f"in simulation, {news}; {figures['frames_per_s']:,.0f} frames a second"
        self._work.done = run.frames


@contextmanager
def open_log(folder: Path, run: Progress) -> Iterator[Log]:
    with (
        SummaryWriter(str(folder), purge_step=run.frames + 1) as board,
        progress("training", run.settings.frames) as work,
    ):
        work.done = run.frames
        yield Log(board, work)
