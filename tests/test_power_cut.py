"""The tests of durability are worth only as much as the helper's power to catch code that lacks it."""

import sqlite3
from contextlib import closing

import pytest

from policy.durable import sync_to_disk, write_atomically
from tests.power_cut import crashes, full_disks


def in_place(path, data):
    path.write_bytes(data)


def renamed_unsynced(path, data):
    path.with_name("new").write_bytes(data)
    path.with_name("new").replace(path)
    sync_to_disk(path.parent)


def folder_unsynced(path, data):
    path.with_name("new").write_bytes(data)
    sync_to_disk(path.with_name("new"))
    path.with_name("new").replace(path)


@pytest.mark.parametrize("write", [write_atomically, in_place, renamed_unsynced, folder_unsynced])
def test_only_an_atomic_write_survives_every_crash(tmp_path, write):
    (tmp_path / "file").write_bytes(b"old")
    done = []
    moments = crashes(tmp_path, lambda: done.append(write(tmp_path / "file", b"new")), lambda: bool(done))
    found = {((folder / "file").read_bytes(), confirmed) for folder, confirmed in moments}
    assert (found == {(b"old", False), (b"new", False), (b"new", True)}) == (write is write_atomically)


@pytest.mark.parametrize(("write", "expected"), [(write_atomically, b"old"), (in_place, b"")])
def test_only_an_atomic_write_survives_a_full_disk(tmp_path, write, expected):
    (tmp_path / "file").write_bytes(b"old")
    found = {(each / "file").read_bytes() for each in full_disks(tmp_path, lambda at: write(at / "file", b"new"))}
    assert found == {expected, b"new"}


@pytest.mark.parametrize(("level", "expected"), [("FULL", {1}), ("NORMAL", {0, 1})])
def test_a_commit_is_durable_only_if_sqlite_syncs_it(tmp_path, level, expected):
    def run(folder, *statements):
        with closing(sqlite3.connect(folder / "db")) as connection, connection:
            return [connection.execute(statement).fetchone() for statement in statements][-1]

    run(tmp_path, "PRAGMA journal_mode=WAL", "CREATE TABLE t (x)")
    done = []
    insert = f"PRAGMA synchronous={level}", "INSERT INTO t VALUES (1)"
    moments = crashes(tmp_path, lambda: done.append(run(tmp_path, *insert)), lambda: bool(done))
    assert {run(folder, "SELECT count(*) FROM t")[0] for folder, confirmed in moments if confirmed} == expected
