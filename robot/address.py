"""Where a daemon's control socket is. `stop` is sent from here, so this imports next to nothing, not even pathlib."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

SOCKET = "control.sock"
UNIT = "/etc/systemd/system/turtleseek.service"
STATE_DIR = "/var/lib/turtleseek"


def service_is_installed() -> bool:
    """The unit decides, since the settings and the recordings outlive an uninstalled service."""
    return os.path.exists(UNIT)


def default_folder() -> str:
    return STATE_DIR if service_is_installed() else os.path.expanduser("~/.local/state/turtleseek")


@contextmanager
def socket_address(state_dir: str | os.PathLike[str]) -> Iterator[str]:
    """A short name for the control socket, since an address may hold only 107 bytes."""
    folder = os.open(state_dir, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)


def hurry_stop(state_dir: str) -> None:
    """Asks for a stop and awaits no answer. Whatever is wrong is left for the ordinary request to report."""
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client, socket_address(state_dir) as to:
        client.sendto(b'["stop",0]', socket.MSG_DONTWAIT, to)
