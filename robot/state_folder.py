"""The folder that holds a daemon's recordings and its control socket, and where an installed service keeps things."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from policy.errors import InputError

SOCKET = "control.sock"
SERVICE_UNIT = Path("/etc/systemd/system/turtleseek.service")
SERVICE_SETTINGS = Path("/etc/turtleseek/robot.toml")
SERVICE_STATE_DIR = Path("/var/lib/turtleseek")


def default_state_dir() -> Path:
    """The unit decides, since the settings and the recordings outlive an uninstalled service."""
    return SERVICE_STATE_DIR if SERVICE_UNIT.exists() else Path.home() / ".local/state/turtleseek"


def default_settings_file() -> Path | None:
    return SERVICE_SETTINGS if SERVICE_UNIT.exists() else None


@contextmanager
def socket_address(state_dir: Path) -> Iterator[str]:
    """A short name for the control socket, since an address may hold only 107 bytes."""
    folder = os.open(state_dir, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)


def hurry_stop(state_dir: Path) -> None:
    """Asks for a stop and awaits no answer. It is here because the rest of the client is slow to import."""
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client, socket_address(state_dir) as to:
        client.sendto(b'["stop",0]', socket.MSG_DONTWAIT, to)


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
