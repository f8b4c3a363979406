"""Writes .oni recordings that OpenNI2 plays back byte for byte."""

import struct

FRAME_US = 33_333
INTEGER, GENERAL, REMOVED, DATA_BEGINS, READY, FRAME, END, ADDED = 0x03, 0x06, 0x07, 0x08, 0x09, 0x0A, 0x0B, 0x0D


def _string(text):
    return struct.pack("<I", len(text) + 1) + text.encode() + b"\0"


def write_oni(path, pairs, *, mirrored=False, colour=True):
    """`pairs` are (rgb, depth_mm), stored as they are at 30 a second; `mirrored` only sets the recording's flag."""
    height, width = pairs[0][1].shape
    count, last_us = len(pairs), len(pairs) * FRAME_US
    # Node id, name, kind, pixel format, place in a pair.
    nodes = [(1, "Depth", 2, 100, 1), (2, "Image", 3, 200, 0)][: 1 + colour]
    data = bytearray(b"NI10" + struct.pack("<BBHIQI", 1, 0, 1, 0, last_us, len(nodes)))

    def record(kind, node, fields=b"", payload=b"", supersedes=0):
        data.extend(b"NIR\0" + struct.pack("<IIIIQ", kind, node, 28 + len(fields), len(payload), supersedes))
        data.extend(fields + payload)

    added_at = {}
    for node, name, kind, pixel_format, _ in nodes:
        added_at[node] = len(data)
        record(ADDED, node, _string(name) + struct.pack("<I4sIQQQ", kind, b"NONE", count, FRAME_US, last_us, 0))
        record(GENERAL, node, _string("xnMapOutputMode") + struct.pack("<4I", 12, width, height, 30))
        record(GENERAL, node, _string("xnCropping") + struct.pack("<I12x", 12))
        record(INTEGER, node, _string("oniPixelFormat") + struct.pack("<IQ", 8, pixel_format))
        if mirrored:
            record(INTEGER, node, _string("xnMirror") + struct.pack("<IQ", 8, 1))
    for node in added_at:
        record(READY, node)
        record(DATA_BEGINS, node, struct.pack("<IQ", count, last_us))
    for number, pair in enumerate(pairs, 1):
        for node, *_, place in nodes:
            record(FRAME, node, struct.pack("<QI", number * FRAME_US, number), pair[place].tobytes())
    for node, offset in added_at.items():
        record(REMOVED, node, supersedes=offset)
    record(END, 0)
    path.write_bytes(data)
    return path
