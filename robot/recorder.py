"""Keeps the recordings under the state folder: durable, within a quota, and out of the control loop's way."""

import io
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

from policy.durable import write_atomically
from policy.episode import Beginning, Ending, Entry, Event, Step
from policy.errors import InputError
from policy.record import RecordWriter, read_episode
from robot import notify
from robot.settings import RecordingSettings

SYNC_S = 0.5
BACKLOG = 400  # entries: 100 s of steps, or 12 MB
CLOSE_S = 5.0
MB = 10**6


class Store:
    """Writes in the caller's thread. A disk fault costs that episode's recording and is reported, never raised."""

    def __init__(self, state_dir: Path, settings: RecordingSettings) -> None:
        self.folder = state_dir / "episodes"
        self.settings = settings
        self.latest: Path | None = None
        self.deleted = 0
        self.problem = ""
        self._sizes = {path: path.stat().st_size for path in sorted(self.folder.glob("*.mcap"))}
        self._open: tuple[Path, BinaryIO, RecordWriter] | None = None
        self._synced_s = 0.0

    @property
    def episodes(self) -> int:
        return len(self._sizes)

    def write(self, entry: Entry) -> None:
        try:
            if isinstance(entry, Beginning):
                self._begin(entry)
            elif self._open:
                part, file, writer = self._open
                writer.add(entry)
                if isinstance(entry, Ending):
                    self._finish(part, file)
                elif time.monotonic() - self._synced_s > SYNC_S:
                    _sync(file)
                    self._synced_s = time.monotonic()
        except OSError as error:
            self.abandon(error.strerror or str(error))
        except struct.error:
            self.abandon("the computer's clock is outside the years 1970 to 2037, which ROS messages can hold")

    def abandon(self, reason: str) -> None:
        """Leaves the open recording as it is, for `recover`."""
        self.problem = f"not recording: {reason}"
        notify.log("not recording", reason=reason)
        if self._open:
            with suppress(OSError):
                self._open[1].close()
            self._open = None

    def recover(self) -> None:
        """Turns what a crash or a power cut left unfinished into whole files that ordinary MCAP readers open."""
        for part in sorted(self.folder.glob("*.part")):
            try:
                episode, mended = read_episode(part), io.BytesIO()
                writer = RecordWriter(mended, episode.beginning, episode.started_unix_ns)
                entries: list[Step | Event | Ending] = [*episode.steps, *episode.events, episode.ending]
                for entry in entries:
                    writer.add(entry)
                write_atomically(part.with_suffix(".mcap"), mended.getvalue())
                self._count(part.with_suffix(".mcap"))
                part.unlink()
            except (InputError, OSError) as error:
                notify.log("recording left unfinished", reason=str(error))

    def _begin(self, beginning: Beginning) -> None:
        self.folder.mkdir(mode=0o750, exist_ok=True)
        if shutil.disk_usage(self.folder).free < self.settings.keep_free_mb * MB:
            raise OSError(f"under {self.settings.keep_free_mb} MB are free at {self.folder}")
        started_ns = time.time_ns()
        started = datetime.fromtimestamp(started_ns / 1e9, timezone.utc)
        part = self.folder / f"{started:%Y%m%dT%H%M%S.%f}Z-{secrets.token_hex(4)}.part"
        file = part.open("xb")
        self._open = part, file, RecordWriter(file, beginning, started_ns)
        self._sync_folder()
        self.problem = ""

    def _finish(self, part: Path, file: BinaryIO) -> None:
        _sync(file)
        file.close()
        self._open = None
        finished = part.rename(part.with_suffix(".mcap"))
        self._sync_folder()
        self._count(finished)
        self.latest = finished
        self._trim()

    def _count(self, finished: Path) -> None:
        self._sizes[finished] = finished.stat().st_size

    def _trim(self) -> None:
        if sum(self._sizes.values()) <= self.settings.quota_mb * MB:
            return
        # The user may have made room by moving files away, and then nothing more need go.
        self._sizes = {path: size for path, size in self._sizes.items() if path.exists()}
        while len(self._sizes) > 1 and sum(self._sizes.values()) > self.settings.quota_mb * MB:
            oldest = next(path for path in self._sizes if path != self.latest)
            oldest.unlink()
            del self._sizes[oldest]
            self.deleted += 1
            notify.log("deleted to stay within recording.quota_mb", file=oldest.name)

    def _sync_folder(self) -> None:
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


class Recorder:
    """Feeds a `Store` from a thread of its own. `write` never waits, however slow the disk."""

    def __init__(self, store: Store) -> None:
        self._store = store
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
        while (item := self._queue.get()) is not None:
            if isinstance(item, str):
                self._store.abandon(item)
            else:
                self._store.write(item)
