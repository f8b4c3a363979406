"""Fine-tunes every so often, in a process of its own, if episodes have come in since the last time."""

import fcntl
import logging
import os
import subprocess
import threading
import time
from collections import deque
from contextlib import suppress

from sim_train.hub.store import Store

LOG = "finetune.log"
POLL_S, END_S = 1.0, 10.0
LOOK_S = 60.0
NICENESS = 10  # robots and the page come first

# Episodes stay new until a run that learned from them has got through the gate, whatever that said.
UNLEARNT = """SELECT count(*) FROM episodes WHERE trainable AND number > (
    SELECT coalesce(max(newest_episode), 0) FROM news WHERE kind IN ('published', 'refused'))"""


class Schedule:
    def __init__(self, store: Store, command: list[str], every_s: float) -> None:
        self._store, self._command, self._every_s = store, command, every_s
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._run, name="schedule", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._leaving.set()
        self._thread.join()

    def run_if_due(self, now_s: float, began_s: float) -> None:
        """The first run comes `every_s` after `began_s`, and not on the strength of a first episode alone."""
        rows = self._store.database.rows
        last = rows("SELECT at_s FROM news WHERE kind = 'started' ORDER BY number DESC LIMIT 1")
        # By `abs`, a clock that was set back does not put it off for years.
        if abs(now_s - (last[0][0] if last else began_s)) < self._every_s or not (new := rows(UNLEARNT)[0][0]):
            return
        with (self._store.folder / LOG).open("a+", errors="replace") as log:
            try:
                # The child shares the lock, so a run that outlives a killed hub still keeps out a second.
                fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            log.truncate(0)
            self._store.record("started", f"with {new:,} new episode{'s' * (new > 1)}")
            with subprocess.Popen(self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as child:
                self._see_out(child)
            if child.returncode and rows("SELECT kind FROM news ORDER BY number DESC LIMIT 1")[0][0] != "refused":
                log.seek(0)
                said = "".join(deque(filter(str.strip, log), 1)).strip()[-500:]
                killed = "the hub was stopped" if self._leaving.is_set() else f"ended by signal {-child.returncode}"
                self._store.record("failed", f"{said if said and child.returncode > 0 else killed} (see {LOG})")

    def _see_out(self, child: subprocess.Popen) -> None:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, child.pid, NICENESS)
        while not self._leaving.is_set():
            with suppress(subprocess.TimeoutExpired):
                child.wait(POLL_S)
                return
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(END_S)
        child.kill()

    def _run(self) -> None:
        # The certificate is as old as the hub, so a hub that is restarted daily still gets to its first run.
        began_s = (self._store.folder / "hub.pem").stat().st_mtime
        while not self._leaving.wait(min(LOOK_S, self._every_s)):
            try:
                self.run_if_due(time.time(), began_s)
            except OSError as error:
                logging.warning("cannot fine-tune: %s", error)
