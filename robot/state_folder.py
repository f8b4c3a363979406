"""The folder that holds a daemon's recordings and its control socket, and where an installed service keeps things."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from policy.durable import make_folder, sync_to_disk
from policy.errors import InputError
from robot import address

SERVICE_UNIT = Path(address.UNIT)
SERVICE_SETTINGS = Path("/etc/turtleseek/robot.toml")
SERVICE_STATE_DIR = Path(address.STATE_DIR)

Stored = TypeVar("Stored")


def default_state_dir() -> Path:
    return Path(address.default_folder())


def default_settings_file() -> Path | None:
    return SERVICE_SETTINGS if address.service_is_installed() else None


@contextmanager
def claim_state_folder(state_dir: Path) -> Iterator[None]:
    """Makes the folder, closed to other users since it holds pictures of an office, and keeps other daemons out."""
    try:
        state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
        folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise InputError(f"cannot use {state_dir} as the state folder: {error.strerror}") from error
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"another turtleseek is using {state_dir}; end it, or choose another --state-dir"
            ) from error
        yield
    finally:
        os.close(folder)


def share_folder(folder: Path) -> None:
    """Makes a folder within the state folder that its group may write, as those who control a service have to."""
    if folder.is_dir():
        return
    make_folder(folder)
    folder.chmod(0o770)
    owner, made = folder.parent.stat(), folder.stat()
    if os.geteuid() == 0 and (made.st_uid, made.st_gid) != (owner.st_uid, owner.st_gid):  # under sudo
        os.chown(folder, owner.st_uid, owner.st_gid, follow_symlinks=False)
    sync_to_disk(folder)


@contextmanager
def locked_folder(folder: Path, wait: bool = True) -> Iterator[None]:
    share_folder(folder)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def read_stored(path: Path, kind: type[Stored]) -> Stored | None:
    """A JSON file of our own, or None if there is none yet."""
    import msgspec

    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return None
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: damaged, or from a newer turtleseek ({error}); move it away") from error
