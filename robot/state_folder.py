"""The folder that holds a daemon's recordings and its control socket, and where an installed service keeps things."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from policy.errors import InputError
from robot import address

SERVICE_UNIT = Path(address.UNIT)
SERVICE_SETTINGS = Path("/etc/turtleseek/robot.toml")
SERVICE_STATE_DIR = Path(address.STATE_DIR)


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
