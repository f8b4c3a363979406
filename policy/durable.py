"""Writes files so that a crash or a power cut leaves the old contents or the new, never a part."""

import os
import uuid
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    partial = partial_in(path.parent)
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
    sync_to_disk(path.parent)


def partial_in(folder: Path) -> Path:
    """A new name for a file that is not yet whole. A crash may leave it behind."""
    return folder / f".{uuid.uuid4().hex}.partial"


def sync_to_disk(path: Path) -> None:
    """Makes a file's contents, or the names in a folder, outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path, mode: int = 0o750) -> None:
    """Durably, with any missing parents."""
    if not folder.parent.is_dir():
        make_folder(folder.parent)
    folder.mkdir(mode, exist_ok=True)
    sync_to_disk(folder.parent)
