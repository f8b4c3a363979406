"""The real `turtleseek`, whose policy runs as ever but is overruled: the robot always drives straight on.

SIGUSR1 makes the next inference hang, until SIGCONT. SIGUSR2 puts NaN into its state. Either notes when it took effect.
"""

import signal
import sys
import time
from pathlib import Path

import numpy as np

from policy.actions import FORWARD_MPS
from policy.runtime import Decision, Memory, Policy
from tools.cli.main import main

_real_step = Policy.step
_signals: list[int] = []


def _step(
    policy: Policy, image: np.ndarray, motion: np.ndarray, memory: Memory, goal: np.ndarray | None = None
) -> tuple[Decision, Memory]:
    if _signals and _signals[-1] != signal.SIGCONT:
        (Path(sys.argv[-1].removeprefix("--state-dir=")) / "struck_s").write_text(str(time.monotonic()))
        while _signals[-1] == signal.SIGUSR1:
            time.sleep(0.01)
        if _signals[-1] == signal.SIGUSR2:
            memory = tuple(part * np.nan for part in memory)
        _signals.clear()
    decision, memory = _real_step(policy, image, motion, memory, goal)
    return decision._replace(v_mps=FORWARD_MPS, w_radps=0.0, found=False), memory


if __name__ == "__main__":
    for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGCONT):
        signal.signal(number, lambda number, _: _signals.append(number))
    Policy.step = _step  # type: ignore[method-assign, assignment]
    main()
