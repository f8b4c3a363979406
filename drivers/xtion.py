"""The Asus Xtion, or an .oni recording of one, through OpenNI2.

The library is one per process, changes the working directory while it loads, and can hang or crash. So open one
camera at a time, before starting threads, and in a child process if anything has to outlive it.
"""

import fcntl
import math
import mmap
import os
import re
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drivers.errors import DeviceError
from drivers.openni import InitializationError, OpenNIError, openni2

WIDTH = 320
HEIGHT = 240
FPS = 30
LIBRARY = "libOpenNI2.so"
SYSTEM_LIBRARY = "libOpenNI2.so.0"  # the short name comes only with Debian's -dev package
ONI_MAGIC = b"NI10"
END_RECORD = b"NIR\0\x0b\0\0\0"  # how the last record of a whole .oni file begins
MAX_SKEW_S = 0.02  # over half a frame: the two pictures are not of the same moment
MAX_CLOCK_DRIFT = 1e-3  # far more than two crystals differ
WEDGED_S = 2.5  # open for this long without one frame
USB_DEVICES = Path("/dev/bus/usb")
USBDEVFS_RESET = 0x5514


class Frame(NamedTuple):
    rgb: np.ndarray  # uint8 (height, width, 3), red first
    depth_mm: np.ndarray  # uint16 (height, width), registered to `rgb`; 0 is no reading
    captured_s: float  # on time.monotonic


class CaptureClock:
    """Puts a stream's timestamps on the host's clock, so that a frame that waited to be read shows its age.

    The frame that came soonest after its timestamp fixes the offset. The camera's constant delay stays unknown.
    """

    def __init__(self) -> None:
        self._offset_s = math.inf
        self._stamp_s = 0.0

    def captured_s(self, stamp_s: float, now_s: float) -> float:
        elapsed_s, self._stamp_s = stamp_s - self._stamp_s, stamp_s
        drifted_s = self._offset_s + MAX_CLOCK_DRIFT * elapsed_s if elapsed_s >= 0 else math.inf
        self._offset_s = min(drifted_s, now_s - stamp_s)
        return stamp_s + self._offset_s


def system_library_dirs() -> list[Path]:
    return [path.parent for pattern in ("*/", "") for path in Path("/usr/lib").glob(pattern + SYSTEM_LIBRARY)]


def _load_library(library_dir: Path | None) -> None:
    private = library_dir or os.environ.get("OPENNI2_REDIST")
    folders = [os.path.abspath(folder) for folder in ([private] if private else system_library_dirs())]
    if openni2.loaded_dll_directory not in (None, *folders):
        raise DeviceError(f"this process already uses the OpenNI2 in {openni2.loaded_dll_directory}")
    openni2._dll_name = LIBRARY if private else SYSTEM_LIBRARY
    try:
        openni2.initialize(folders)
    except (InitializationError, OpenNIError) as error:
        if private:
            raise DeviceError(f"cannot load OpenNI2 from {private}; it needs {LIBRARY} and OpenNI2/Drivers") from error
        raise DeviceError("cannot load OpenNI2; install it with `sudo apt install libopenni2-0`") from error


class _Stream:
    """One sensor, set up and read as unmirrored arrays."""

    def __init__(self, device: openni2.Device, sensor: object, name: str) -> None:
        if not device.has_sensor(sensor):
            raise DeviceError(f"the camera or recording has no {name} stream; both colour and depth are needed")
        self.handle = device.create_stream(sensor)
        self._is_depth = sensor == openni2.SENSOR_DEPTH
        self._clock = None if device.is_file() else CaptureClock()
        self._flip = False
        pixel_format = openni2.PIXEL_FORMAT_DEPTH_1_MM if self._is_depth else openni2.PIXEL_FORMAT_RGB888
        if device.is_file():  # a recording refuses every setting, and need not say whether it is mirrored
            with suppress(OpenNIError):
                self._flip = self.handle.mirroring_enabled
        else:
            self.handle.configure_mode(WIDTH, HEIGHT, FPS, pixel_format)
            self.handle.mirroring_enabled = False
            if self.handle.mirroring_enabled:
                raise DeviceError(f"the camera's {name} stream stays mirrored, which would swap left and right")
        mode = self.handle.video_mode
        if mode.pixelFormat != pixel_format:
            raise DeviceError(f"the {name} stream is not in {'millimetres' if self._is_depth else 'RGB888'}")
        self.shape = (mode.resolutionY, mode.resolutionX)
        self.fps = mode.fps

    def wait(self, deadline_s: float) -> bool:
        """Whether a frame came in time. Reading without one would block for ever."""
        return openni2.wait_for_any_stream([self.handle], max(deadline_s - time.monotonic(), 0)) is not None

    def read(self) -> "_Picture":
        shape, dtype = (self.shape, np.uint16) if self._is_depth else ((*self.shape, 3), np.uint8)
        with self.handle.read_frame() as frame:  # the buffer is reused once this ends
            if frame.dataSize != math.prod(shape) * np.dtype(dtype).itemsize:
                raise DeviceError("the camera sent an incomplete frame; try another USB port")
            view = np.frombuffer(frame.get_buffer_as_uint8(), dtype).reshape(shape)
            pixels = (view[:, ::-1] if self._flip else view).copy()
            stamp_s = frame.timestamp / 1e6
        now_s = time.monotonic()
        return _Picture(pixels, stamp_s, self._clock.captured_s(stamp_s, now_s) if self._clock else now_s)


class _Picture(NamedTuple):
    pixels: np.ndarray
    stamp_s: float
    captured_s: float


class Xtion:
    """Registered, unmirrored colour and depth. Every failure is a DeviceError.

    `source` is a device URI, an .oni file, or None for whichever camera is plugged in. A camera gives 320x240;
    a recording keeps its size, skips nothing and repeats. `library_dir` holds a private OpenNI2, and defaults to
    OpenNI2's own variable OPENNI2_REDIST, then to the system's library.
    """

    def __init__(self, source: str | None = None, library_dir: Path | None = None) -> None:
        _load_library(library_dir)
        with ExitStack() as undo:
            undo.callback(openni2.unload)  # closes the streams, then the device; the next opening looks afresh
            undo.callback(time.sleep, 0.05)  # closing while a stopped stream's thread is still at work can crash
            is_recording = source and (source.lower().endswith(".oni") or os.path.isfile(source))
            self._device = _open_recording(source, undo) if source and is_recording else _open_camera(source)
            try:
                self._depth = _Stream(self._device, openni2.SENSOR_DEPTH, "depth")
                self._colour = _Stream(self._device, openni2.SENSOR_COLOR, "colour")
                if self._depth.shape != self._colour.shape:
                    raise DeviceError("colour and depth differ in size, so they cannot be registered")
                self._device.set_image_registration_mode(openni2.IMAGE_REGISTRATION_DEPTH_TO_COLOR)
                for stream in (self._depth, self._colour):
                    stream.handle.start()
                    undo.callback(stream.handle.stop)
            except OpenNIError as error:
                raise DeviceError(f"cannot start {source or 'the camera'}: {_reason(error)}") from error
            self._undo = undo.pop_all()
        self._pace_s = 1 / (self._depth.fps or FPS) if is_recording else 0.0
        self._due_s = 0.0
        self._uri, self._opened_s = self._device.get_device_info().uri, time.monotonic()

    def __enter__(self) -> "Xtion":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def read(self, timeout_s: float) -> Frame | None:
        """The newest pair not yet read, or None. An unplugged camera only ever gives None: close it and open anew."""
        now_s = time.monotonic()
        deadline_s = now_s + timeout_s
        if now_s < self._due_s:
            time.sleep(min(self._due_s - now_s, timeout_s))
            if deadline_s < self._due_s:
                return None
        try:
            if not (self._depth.wait(deadline_s) and self._colour.wait(deadline_s)):
                return None
            depth, colour = self._depth.read(), self._colour.read()
            if colour.stamp_s - depth.stamp_s > MAX_SKEW_S and self._depth.wait(deadline_s):
                depth = self._depth.read()
            elif depth.stamp_s - colour.stamp_s > MAX_SKEW_S and self._colour.wait(deadline_s):
                colour = self._colour.read()
        except OpenNIError as error:
            raise DeviceError(f"cannot read the camera: {_reason(error)}") from error
        self._due_s = max(self._due_s, now_s) + self._pace_s
        return Frame(colour.pixels, depth.pixels, min(depth.captured_s, colour.captured_s))

    def close(self) -> None:
        """A camera that opened but never sent a frame is also reset, as replugging it would."""
        self._undo.close()
        if not self._due_s and time.monotonic() - self._opened_s > WEDGED_S:
            reset_usb(self._uri)


def reset_usb(uri: bytes) -> None:
    """A camera's URI ends with its bus and its address, as in 1d27/0601@2/5."""
    if place := re.fullmatch(rb"1d27/\w+@(\d+)/(\d+)", uri):
        node = USB_DEVICES.joinpath(*(f"{int(number):03}" for number in place.groups()))
        with suppress(OSError), node.open("r+b", buffering=0) as device:
            fcntl.ioctl(device, USBDEVFS_RESET)


def _open_camera(uri: str | None) -> openni2.Device:
    if not uri and not openni2.Device.enumerate_uris():
        raise DeviceError("no camera found; plug in the Xtion, in a USB 2 port if there is one")
    if uri and not (uri.isascii() and len(uri) < 256):  # the library would crash
        raise DeviceError(f"{uri} is neither a camera's URI nor an .oni recording")
    try:
        return openni2.Device(uri.encode() if uri else None)
    except OpenNIError as error:
        raise DeviceError(f"cannot open the camera{f' {uri}' if uri else ''}: {_reason(error)}") from error


def _open_recording(path: str, undo: ExitStack) -> openni2.Device:
    if not os.path.isfile(path):
        raise DeviceError(f"there is no recording {path}")
    try:
        file = undo.enter_context(open(path, "rb"))  # noqa: SIM115
    except OSError as error:
        raise DeviceError(f"cannot read {path}: {error.strerror}") from error
    damaged = DeviceError(f"cannot play {path}: it is cut short or not an .oni recording")
    if file.read(len(ONI_MAGIC)) != ONI_MAGIC:
        raise damaged
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        # The library would play up to a cut and fall silent. Its own recorder pads the file after the last record.
        if content.rfind(END_RECORD) < 0:
            raise damaged
    try:
        # By descriptor, because the library crashes on a name that is not ASCII.
        device = openni2.Device(b"/proc/self/fd/%d" % file.fileno())
    except OpenNIError as error:
        raise damaged from error
    # One frame for each request. Left to run by itself, the player mixes up pairs where it starts over.
    device.playback.speed = -1.0
    return device


def _reason(error: OpenNIError) -> str:
    """The library's own words, on one line."""
    message = error.args[1]
    words = (message.decode(errors="replace") if isinstance(message, bytes) else message).split()
    if "USB" in words:
        words.append("(end any other program that uses it, or replug it in a USB 2 port)")
    return " ".join(words) or f"OpenNI2 status {int(error.code)}"
