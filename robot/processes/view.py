"""The newest full-size pictures, in memory that the camera process writes and `look` or `doctor` may be lent."""

import ctypes
import os
import struct
import time

import numpy as np

from drivers.xtion import Frame

HEADER = struct.Struct("=dII")  # captured_s, height, width; all zero while the pictures are being replaced


def create() -> int:
    """By way of libc, since conda-forge's Python, the way out for an old system, lacks `os.memfd_create`."""
    return ctypes.CDLL(None).memfd_create(b"view", 1)  # 1 closes it on exec


def publish(descriptor: int, frame: Frame) -> None:
    os.pwrite(descriptor, bytes(HEADER.size), 0)
    os.pwritev(descriptor, [frame.depth_mm.data, frame.rgb.data], HEADER.size)
    os.pwrite(descriptor, HEADER.pack(frame.captured_s, *frame.depth_mm.shape), 0)


def read(descriptor: int, tries: int = 50) -> Frame | None:
    """Takes no lock, so that no reader can hold the camera up. A pair that changed meanwhile is read again."""
    for _ in range(tries):
        header = os.pread(descriptor, HEADER.size, 0)
        if any(header):
            captured_s, height, width = HEADER.unpack(header)
            pixels = os.pread(descriptor, 5 * height * width, HEADER.size)
            if os.pread(descriptor, HEADER.size, 0) == header:
                depth_mm = np.frombuffer(pixels, np.uint16, height * width).reshape(height, width)
                rgb = np.frombuffer(pixels, np.uint8, offset=depth_mm.nbytes).reshape(height, width, 3)
                return Frame(rgb, depth_mm, captured_s)
        time.sleep(0.002)
    return None
