"""Keeps the recordings under the state folder: durable, within a quota, and out of the control loop's way."""

import os
import queue
import secrets
import shutil
import struct
import threading
import time
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import BinaryIO

import msgspec

from policy.durable import make_folder, sync_to_disk
from policy.episode import Beginning, Ending, Entry, Judged
from policy.errors import InputError
from policy.record import RecordWriter, mend
from robot import notify
from robot.settings import RecordingSettings
from robot.steward import Steward
from robot.sync.ledger import Ledger

SYNC_S = 0.5
TEND_S = 0.3  # a little over a step, so it comes round only when no steps do
BACKLOG = 400  # entries: 100 s of steps, or 12 MB; with full-size pictures 50 s, or 80 MB
CLOSE_S = 5.0
STEPLESS_BYTES = 1000  # an unreadable part of this size holds no picture
MB = 10**6


class Store:
    """Writes in the caller's thread. A disk fault costs that episode's recording and is reported, never raised."""

    def __init__(self, state_dir: Path, settings: RecordingSettings) -> None:
        self.folder = state_dir / "episodes"
        self.settings = settings
        self.latest: Path | None = None
        self.deleted = 0
        self.lost = 0  # deleted for the quota though no hub had them, by the lines of `lost_list`
        self.lost_list = state_dir / "lost.txt"
        self.news = 0  # counts the recordings and verdicts that a hub should hear of
        self.problem = ""
        self._ledger = Ledger(state_dir)
        self._sizes: dict[Path, int] = {}
        self._listed_ns = 0
        self._open: tuple[Path, BinaryIO, RecordWriter] | None = None
        self._judgeable: Path | None = None  # the last episode, unless its recording failed
        self._synced_s, self._unsynced = 0.0, False
        self.tend()

    @property
    def episodes(self) -> int:
        return len(self._sizes)

    def write(self, entry: Entry) -> None:
        try:
            if isinstance(entry, Beginning):
                self._begin(entry)
            elif isinstance(entry, Judged):
                self._mark(entry)
            elif self._open:
                part, file, writer = self._open
                writer.add(entry)
                self._unsynced = True
                if isinstance(entry, Ending):
                    self._finish(part, file)
                elif time.monotonic() - self._synced_s > SYNC_S:
                    self._sync_open()
        except OSError as error:
            self.abandon(error.strerror or str(error))
        except struct.error:
            self.abandon("the computer's clock is outside the years 1970 to 2037, which ROS messages can hold")

    def tend(self) -> None:
        """For when nothing is being written: syncs the last steps, and notices what the user has removed."""
        try:
            self._sync_open()
        except OSError as error:
            self.abandon(error.strerror or str(error))
        with suppress(OSError):
            self.lost = len(set(self.lost_list.read_bytes().split())) if self.lost_list.exists() else 0
            if self.folder.stat().st_mtime_ns != self._listed_ns:
                self._list()

    def abandon(self, reason: str) -> None:
        """Leaves the open recording as it is, for `recover`."""
        self.problem = f"not recording: {reason}"
        notify.log("not recording", reason=reason)
        self._judgeable = None
        if self._open:
            with suppress(OSError):
                self._open[1].close()
            self._open = None

    def recover(self) -> None:
        """Turns what a crash or a power cut left unfinished into whole files that ordinary MCAP readers open."""
        for part in sorted(self.folder.glob("*.part")):
            try:
                self._mend(part)
            except (InputError, OSError) as error:
                notify.log("recording left unfinished", reason=str(error))
        self.tend()

    def _mend(self, part: Path) -> None:
        mending, finished = part.with_suffix(".mending"), part.with_suffix(".mcap")
        try:
            if not finished.exists():
                with mending.open("wb") as file:
                    mend(part, file)
                    _sync(file)
                mending.rename(finished)
                sync_to_disk(self.folder)
                self.news += 1
        except InputError:
            if part.stat().st_size > STEPLESS_BYTES:
                raise
        finally:
            mending.unlink(missing_ok=True)
        part.unlink()

    def _begin(self, beginning: Beginning) -> None:
        self._judgeable = None
        make_folder(self.folder)
        if shutil.disk_usage(self.folder).free < self.settings.keep_free_mb * MB:
            raise OSError(f"under {self.settings.keep_free_mb} MB are free at {self.folder}")
        started_ns = time.time_ns()
        started = datetime.fromtimestamp(started_ns / 1e9, timezone.utc)
        part = self.folder / f"{started:%Y%m%dT%H%M%S.%f}Z-{secrets.token_hex(4)}.part"
        file = part.open("xb")
        self._open = part, file, RecordWriter(file, beginning, started_ns)
        sync_to_disk(self.folder)
        self.problem = ""

    def _sync_open(self) -> None:
        if self._open and self._unsynced:
            _sync(self._open[1])
            self._synced_s, self._unsynced = time.monotonic(), False

    def _finish(self, part: Path, file: BinaryIO) -> None:
        _sync(file)
        file.close()
        self._open = None
        finished = part.rename(part.with_suffix(".mcap"))
        sync_to_disk(self.folder)
        self._list()
        self.latest = self._judgeable = finished
        self.news += 1
        self._trim()

    def _mark(self, judged: Judged) -> None:
        if self._judgeable:
            episode = self._judgeable.stem
            self._ledger.set_marks(
                episode, msgspec.structs.replace(self._ledger.marks(episode), verdict=judged.verdict)
            )
            self.news += 1

    def _list(self) -> None:
        self._listed_ns, sizes = self.folder.stat().st_mtime_ns, {}
        for path in self.folder.glob("*.mcap"):
            with suppress(FileNotFoundError):
                sizes[path] = self._sizes.get(path) or path.stat().st_size
        self._sizes = sizes

    def _trim(self) -> None:
        """Uploaded recordings go first, and among equals the oldest. The newest always stays."""
        if (over := sum(self._sizes.values()) - self.settings.quota_mb * MB) <= 0:
            return
        older = sorted((not self._ledger.is_uploaded(path.stem), path) for path in self._sizes if path != self.latest)
        for lost, path in older:
            if over <= 0:
                break
            if lost:  # noted first, so that a power cut cannot hide the loss
                with self.lost_list.open("ab") as file:
                    file.write(f"{path.stem}\n".encode())
                    _sync(file)
                sync_to_disk(self.lost_list.parent)
            path.unlink(missing_ok=True)
            self._ledger.forget(path.stem)
            over -= self._sizes.pop(path)
            self.deleted, self.lost = self.deleted + 1, self.lost + lost
            notify.log("deleted to stay within recording.quota_mb", file=path.name, uploaded=not lost)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


class Recorder:
    """Feeds a `Store` and a `Steward` from a thread of its own. `write` never waits, however slow the disk."""

    def __init__(self, store: Store, steward: Steward) -> None:
        self._store, self._steward = store, steward
        self._queue: queue.SimpleQueue[Entry | str | None] = queue.SimpleQueue()
        self._skipping = False
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def write(self, entry: Entry) -> None:
        self._skipping &= not isinstance(entry, Beginning)
        if self._queue.qsize() < BACKLOG and not self._skipping:
            self._queue.put(entry)
        elif not self._skipping:
            # A recording with a hole in it would replay wrongly, so the rest of this episode is left out.
            self._skipping = True
            self._store.problem = "not recording: the disk is too slow"
            self._queue.put("the disk is too slow")

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(CLOSE_S)

    def _run(self) -> None:
        self._store.recover()
        while True:
            try:
                item = self._queue.get(timeout=TEND_S)
            except queue.Empty:
                self._store.tend()
                self._steward.refresh()
                continue
            if item is None:
                return
            if isinstance(item, str):
                self._store.abandon(item)
            else:
                self._store.write(item)
                self._steward.follow(item)
                if self._queue.empty():  # so that a target set during an episode is ready for a start right after it
                    self._steward.refresh()
