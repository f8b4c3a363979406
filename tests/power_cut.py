"""Plays a kill, a power cut and a full disk at each step that some code takes in the file system.

    for folder, confirmed in crashes(root, lambda: work(root), note=lambda: list(confirmed_so_far)):
        ...  # `folder` is what a restart finds in place of `root`; `confirmed` is what `note` gave at that moment

    for folder in full_disks(root, work):  # `work(copy_of_root)`, with the disk filling up at each step in turn
        ...  # there is room again

It watches every thread of this process: `open`, writes, `os.fsync`, renames, removals and new folders. SQLite writes
from C, so there a commit is one step, which is durable if the connection's `synchronous` setting makes it so;
the work must open the connection itself.
"""

import builtins
import errno
import io
import itertools
import os
import shutil
import sqlite3
import tempfile
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from unittest import mock

_open, _connect = io.open, sqlite3.connect


def crashes(root, work, note=lambda: None):
    """Runs `work` once. All that is in `root` beforehand counts as durable.

    Each moment gives up to three folders: after a kill, with all that was written; after a power cut, with only the
    names and contents that were synced; and with the names but not the contents, as a journalling file system may.
    """
    moments = []

    def before(needs_room):
        noted = note()
        for names_synced, contents_synced in ((False, False), (True, True), (False, True)):
            moment = disk.tree(root, names_synced, contents_synced), noted
            if moment not in moments:
                moments.append(moment)

    disk = _Disk(root, before)
    with disk.watching():
        work()
        disk.step(root, False)
    for tree, noted in moments:
        with tempfile.TemporaryDirectory() as folder:
            _plant(Path(folder), tree)
            yield Path(folder), noted


def full_disks(root, work):
    """From some step on, all that needs room fails. `work` may let the OSError out. The last run has room to finish."""
    for room in itertools.count():
        steps = itertools.count()

        def before(needs_room, steps=steps, room=room):
            if needs_room and next(steps) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with tempfile.TemporaryDirectory() as name:
            folder = shutil.copytree(root, Path(name), dirs_exist_ok=True)
            with _Disk(folder, before).watching(), suppress(OSError):
                work(folder)
            yield folder
        if next(steps) <= room:
            return


def _plant(folder, tree):
    for name, contents in tree.items():
        if isinstance(contents, dict):
            (folder / name).mkdir()
            _plant(folder / name, contents)
        else:
            (folder / name).write_bytes(contents)


class _Disk:
    """Calls `before(needs_room)` ahead of each step under `root`, and remembers what was synced."""

    def __init__(self, root, before):
        self._root, self._before = root.resolve(), before
        self._lock = threading.RLock()
        self._held = {}  # a descriptor for each inode seen, which keeps its number from being used again
        self._synced = {}  # by inode: a file's bytes, or a folder's {name: inode}
        self._committed = {}  # by inode: a database's bytes
        self._shared = {}  # one copy of contents that many moments have

    def step(self, path, needs_room):
        watched = Path(path).resolve().is_relative_to(self._root)
        if watched:
            with self._lock:
                self._before(needs_room)
        return watched

    def tree(self, root, names_synced, contents_synced):
        def within(inode):
            if os.path.isdir(self._held[inode]):
                names = self._synced.get(inode, {}) if names_synced else self._now(inode)
                return {name: within(child) for name, child in names.items()}
            return self._synced.get(inode, b"") if contents_synced else self._now(inode)

        return within(self._inode(root))

    def _inode(self, path):
        inode = os.stat(path).st_ino
        if inode not in self._held:
            self._held[inode] = os.open(path, os.O_PATH)
        return inode

    def _now(self, inode):
        path = f"/proc/self/fd/{self._held[inode]}"
        if os.path.isdir(path):
            entries = [entry for entry in os.scandir(path) if entry.is_file() or entry.is_dir()]
            return {e.name: self._inode(e.path) for e in entries if not e.name.endswith(("-wal", "-shm", "-journal"))}
        with _open(path, "rb") as file:
            contents = self._committed.get(inode) or file.read()
        return self._shared.setdefault(contents, contents)

    def _sync(self, path):
        with self._lock:
            inode = self._inode(path)
            self._synced[inode] = self._now(inode)

    def _commit(self, connection, path):
        with tempfile.TemporaryDirectory() as folder, self._lock:
            with closing(_connect(Path(folder) / "copy")) as copy:
                connection.backup(copy)
            self._committed[self._inode(path)] = (Path(folder) / "copy").read_bytes()
            level, mode = (
                connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("synchronous", "journal_mode")
            )
            if level >= (2 if mode == "wal" else 3):
                self._sync(path)

    @contextmanager
    def watching(self):
        disk = self

        class File(io.FileIO):
            def write(self, data):
                disk.step(self.name, True)
                return super().write(data)

        def opened(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None, *more, **rest):
            if isinstance(file, int) or not set(mode) & set("wxa+") or not self.step(file, not os.path.exists(file)):
                return _open(file, mode, buffering, encoding, errors, newline, *more, **rest)
            raw = File(file, mode.replace("t", ""), *more, **rest)
            binary = raw if buffering == 0 else (io.BufferedRandom if "+" in mode else io.BufferedWriter)(raw)
            return binary if "b" in mode else io.TextIOWrapper(binary, encoding, errors, newline)

        def synced(file):
            link = f"/proc/self/fd/{file if isinstance(file, int) else file.fileno()}"
            if self.step(os.readlink(link), not os.path.isdir(link)):
                self._sync(link)

        def watched(real, needs_room=lambda path: False):
            def call(path, *others, **options):
                with self._lock:
                    self.step(path, needs_room(path))
                    return real(path, *others, **options)

            return call

        class Connection(sqlite3.Connection):
            """Sees the commits of `with connection:`."""

            def __exit__(self, kind, *rest):
                path = self.execute("PRAGMA database_list").fetchone()[2]
                try:
                    committing = self.in_transaction and not kind and disk.step(path, True)
                except OSError as error:
                    self.rollback()
                    raise sqlite3.OperationalError("database or disk is full") from error
                super().__exit__(kind, *rest)
                if committing:
                    disk._commit(self, path)

        patches = [
            (io, "open", opened),
            (builtins, "open", opened),
            (os, "fsync", synced),
            (os, "fdatasync", synced),
            (os, "mkdir", watched(os.mkdir, lambda path: not os.path.exists(path))),
            *((os, name, watched(getattr(os, name))) for name in ("rename", "replace", "unlink", "remove", "rmdir")),
            (sqlite3, "connect", lambda *given, **options: _connect(*given, factory=Connection, **options)),
        ]
        for path in (self._root, *self._root.rglob("*")):
            if path.is_file() or path.is_dir():
                self._sync(path)
        try:
            with ExitStack() as stack:
                for patch in patches:
                    stack.enter_context(mock.patch.object(*patch))
                yield
        finally:
            for descriptor in self._held.values():
                os.close(descriptor)
