"""Claims a serial port before anything is set on it or written to it."""

import errno
import fcntl
import os
import struct
from contextlib import suppress
from pathlib import Path

from drivers.errors import DeviceError

# A `struct flock` for the whole file: all but its first field is zero, whatever the machine's word size.
_WRITE_LOCK = struct.pack("h62x", fcntl.F_WRLCK)


def lock_port(port: str) -> int:
    """A descriptor that holds both kinds of lock until it is closed.

    The makers' driver takes a record lock and most other programs take `flock`; neither kind sees the other.
    """
    try:
        descriptor = os.open(port, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
    except OSError as error:
        raise DeviceError(_why_not_opened(port, error)) from error
    if not os.isatty(descriptor):
        os.close(descriptor)
        raise DeviceError(f"{port} is not a serial port")
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Unlike `lockf`, this record lock survives the closing of other descriptors of the same port.
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _WRITE_LOCK)
    except OSError as error:
        os.close(descriptor)
        raise DeviceError(_busy(port)) from error
    return descriptor


def _why_not_opened(port: str, error: OSError) -> str:
    if error.errno == errno.ENOENT:
        return f"there is no serial port {port}; plug in the Kobuki's USB cable, or name another port with --port"
    if error.errno == errno.EACCES:
        return f"no permission to open {port}; run `sudo usermod -aG dialout $USER` and log in again"
    if error.errno == errno.EBUSY:
        return _busy(port)
    return f"cannot open the serial port {port}: {error.strerror}"


def _busy(port: str) -> str:
    return f"{port} is in use by {_holder(port)}; stop that first"


def _holder(port: str) -> str:
    """The process that has the port locked. Those of other users cannot be seen."""
    device = os.path.realpath(port)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in (process / "fd").iterdir():
                if os.readlink(link) == device and "lock:" in (process / "fdinfo" / link.name).read_text():
                    return f"{(process / 'comm').read_text().strip()} (process {process.name})"
    return "another program"
