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


def lock_port(port: str, reclaiming: bool) -> int:
    """A descriptor that holds both kinds of lock until it is closed.

    The makers' driver takes a record lock and most other programs take `flock`; neither kind sees the other.
    Some take neither, and are looked for, unless the caller is `reclaiming` a port that it held a moment ago.
    """
    if not reclaiming and (holder := _holder(port)):
        raise DeviceError(_busy(port, holder))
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
        raise DeviceError(_busy(port, _holder(port))) from error
    return descriptor


def _why_not_opened(port: str, error: OSError) -> str:
    if error.errno == errno.ENOENT:
        return f"there is no serial port {port}; plug in the Kobuki's USB cable, or name another port with --port"
    if error.errno == errno.EACCES:
        return f"no permission to open {port}; run `sudo usermod -aG dialout $USER` and log in again"
    if error.errno == errno.EBUSY:
        return _busy(port, _holder(port))
    return f"cannot open the serial port {port}: {error.strerror}"


def _busy(port: str, holder: str) -> str:
    return f"{port} is in use by {holder or 'another program'}; stop that first"


def _holder(port: str) -> str:
    """Who has the port open, if anyone. Only root can see the descriptors of other users, but anyone their locks."""
    if not Path(port).is_char_device():
        return ""
    device, found = os.path.realpath(port), os.stat(port)
    file_id = f"{os.major(found.st_dev):02x}:{os.minor(found.st_dev):02x}:{found.st_ino}"
    locks = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
    lockers = {words[words.index(file_id) - 1] for words in locks if file_id in words}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if pid in lockers or (int(pid) != os.getpid() and _has_open(pid, device)):
                return f"{Path(f'/proc/{pid}/comm').read_text().strip()} (process {pid})"
    return ""


def _has_open(pid: str, device: str) -> bool:
    targets = set()
    for name in os.listdir(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):
            targets.add(os.readlink(f"/proc/{pid}/fd/{name}"))
    # Whoever made a pseudo-terminal, as an emulator or a network bridge does, is the far end and not a rival.
    return device in targets and not (device.startswith("/dev/pts/") and targets & {"/dev/ptmx", "/dev/pts/ptmx"})
