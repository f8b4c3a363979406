"""What a run of training shows as it goes."""

import collections
import sys
import time
from pathlib import Path

from rich import progress as bars
from rich.console import Console
from torch.utils.tensorboard import SummaryWriter

from sim_train.learn import checkpoint as cp

RECENT_ITERATIONS = 20  # over which the logged shares of outcomes are taken
PLAIN_LOG_S = 20  # between lines of progress where there is no terminal


class Log:
    """TensorBoard, and a progress bar or, without a terminal, a line now and then."""

    def __init__(self, folder: Path, progress: cp.Progress) -> None:
        self._board = SummaryWriter(str(folder), purge_step=progress.frames + 1)
        self._bar = bars.Progress(
            *bars.Progress.get_default_columns(), bars.TimeElapsedColumn(), console=Console(stderr=True), transient=True
        )
        self._task = self._bar.add_task("training", total=progress.settings.frames, completed=progress.frames)
        self._recent: collections.deque[dict[str, float]] = collections.deque(maxlen=RECENT_ITERATIONS)
        self._printed_s = 0.0
        self._bar.start()

    def write(self, progress: cp.Progress, figures: dict[str, float]) -> None:
        if "named" in figures:
            news = f"{figures['named']:.1%} of objects matched to their photo"
        else:
            self._recent.append({name: count for name, count in figures.items() if name.startswith("episodes/")})
            ended = max(sum(sum(counts.values()) for counts in self._recent), 1)
            figures |= {name: sum(counts[name] for counts in self._recent) / ended for name in self._recent[-1]}
            news = f"{figures['episodes/success']:.1%} found, {figures['episodes/collision']:.1%} collided"
        for name, value in (figures | {"minutes": progress.minutes}).items():
            self._board.add_scalar(name, value, progress.frames)
        line = f"{progress.frames / 1e6:.1f} M frames, {figures['frames_per_s']:,.0f} a second; in simulation, {news}"
        self._bar.update(self._task, completed=progress.frames, description=line)
        if not self._bar.console.is_terminal and time.monotonic() - self._printed_s > PLAIN_LOG_S:
            self._printed_s = time.monotonic()
            print(line, file=sys.stderr, flush=True)

    def close(self) -> None:
        self._bar.stop()
        self._board.close()
