"""An emulated Xtion behind the real OpenNI2 library.

`OpenNICamera` makes a private library folder whose only camera is the one it feeds. A program selects it as it
would any private OpenNI2: by the `library_dir` of `drivers.xtion.Xtion`, or by the variable OPENNI2_REDIST.
"""

import fcntl
import hashlib
import os
import platform
import shutil
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from drivers.errors import DeviceError
from drivers.xtion import LIBRARY, SYSTEM_LIBRARY, system_library_dirs

SOURCE = Path(__file__).with_name("openni_driver.cpp")
HEADERS = Path("/usr/include/openni2")
FEED_HEADER = struct.Struct("=QII")  # microseconds, width, height


def build_driver() -> Path:
    """The compiled driver, kept in the user's cache folder under a hash of its source."""
    digest = hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "turtleseek"
    built = cache.absolute() / f"openni-driver-{platform.machine()}-{digest}.so"
    if built.exists():
        return built
    if not shutil.which("g++"):
        raise DeviceError("the emulated OpenNI2 camera needs a compiler: `sudo apt install g++`")
    if not HEADERS.is_dir():
        raise DeviceError("the emulated OpenNI2 camera needs the library's headers: `sudo apt install libopenni2-dev`")
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:  # another process may be building it too
        output = Path(scratch) / built.name
        command = ["g++", "-O2", "-shared", "-fPIC", "-pthread", f"-I{HEADERS}", str(SOURCE), "-ldl", f"-o{output}"]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            cause = next((line for line in result.stderr.splitlines() if "error" in line), "g++ failed")
            raise DeviceError(f"cannot build the emulated OpenNI2 camera: {cause}")
        output.replace(built)
    return built


class OpenNICamera:
    """Starts plugged in. Feeding never waits for a reader, and a reader sees only the newest pair."""

    def __init__(self) -> None:
        driver = build_driver()
        installed = system_library_dirs()
        if not installed:
            raise DeviceError("the emulated OpenNI2 camera needs the library: `sudo apt install libopenni2-0`")
        self._folder = tempfile.TemporaryDirectory(prefix="turtleseek-openni-")
        self.library_dir = Path(self._folder.name)
        drivers = self.library_dir / "OpenNI2" / "Drivers"
        drivers.mkdir(parents=True)
        (self.library_dir / LIBRARY).symlink_to(installed[0] / SYSTEM_LIBRARY)
        shutil.copy(driver, drivers / "libEmulatedXtion.so.0")  # not a link: it looks for the feed beside itself
        self._feed = drivers / "feed"
        self._started_s = time.monotonic()
        self.plug_in()

    def __enter__(self) -> "OpenNICamera":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def feed(self, rgb: np.ndarray, depth_mm: np.ndarray) -> None:
        """Shows a registered, unmirrored pair (uint8 and uint16) of any size; it is resampled to the reader's mode."""
        if not self._streaming:
            return
        height, width = depth_mm.shape
        with self._feed.open("r+b") as feed:  # closing it wakes the driver
            fcntl.flock(feed, fcntl.LOCK_EX)
            feed.write(FEED_HEADER.pack(round((time.monotonic() - self._started_s) * 1e6), width, height))
            feed.write(np.ascontiguousarray(depth_mm, np.uint16).data)
            feed.write(np.ascontiguousarray(rgb, np.uint8).data)
            feed.flush()
            fcntl.flock(feed, fcntl.LOCK_UN)  # closing would release it only after waking the driver

    def stall(self) -> None:
        """The camera stays listed, but sends nothing until `plug_in`."""
        self._streaming = False

    def unplug(self) -> None:
        """The camera is gone. After `plug_in` it has to be opened anew, as a real one has."""
        self.stall()
        self._feed.unlink(missing_ok=True)

    def plug_in(self) -> None:
        self._feed.touch()
        self._streaming = True

    def close(self) -> None:
        self.stall()
        self._folder.cleanup()
