"""What the base says every 20 ms: the fields, their encoding, and a parser for the stream."""

import struct
from typing import Any, NamedTuple

from drivers.kobuki.protocol import HEADER, Part, checksum, frame_end, pack_frame, unpack_frame

FRAME_S = 0.02
RIGHT, CENTRE, LEFT = 1, 2, 4  # the bits of `bumper` and `cliff`

Version = tuple[int, int, int]  # major, minor, patch


class Gains(NamedTuple):
    """The wheels' speed controller, each term times 1000. The defaults are the factory's."""

    user_set: int = 0
    proportional: int = 100_000
    integral: int = 100
    derivative: int = 2_000


class Feedback(NamedTuple):
    """One frame, in the wire's own values. Flags are not latched, so a bump may show in a single frame."""

    timestamp_ms: int = 0  # wraps at 65536, as do the encoders
    bumper: int = 0
    wheel_drop: int = 0  # 1 right, 2 left
    cliff: int = 0
    left_encoder: int = 0
    right_encoder: int = 0
    left_pwm: int = 0
    right_pwm: int = 0
    buttons: int = 0  # 1 B0, 2 B1, 4 B2
    charger: int = 0  # 0 on battery; dock 2 full, 6 charging; adapter 18 full, 22 charging
    battery_dv: int = 0  # tenths of a volt
    overcurrent: int = 0  # 1 left, 2 right: the reverse of `wheel_drop`
    angle_cdeg: int = 0  # counter-clockwise, from wherever the base was switched on
    angle_rate_cdeg_s: int = 0
    dock_ir: tuple[int, ...] = (0, 0, 0)  # right, centre, left
    cliff_adc: tuple[int, ...] = (0, 0, 0)  # right, centre, left; lower is farther
    current_10ma: tuple[int, ...] = (0, 0)  # left, right
    gyro_frame_id: int = 0
    gyro_raw: tuple[int, ...] = ()  # x, y, z of each sample in 0.00875 deg/s; the robot's axes are (-y, x, z)
    digital_in: int = 0
    analog_in: tuple[int, ...] = (0, 0, 0, 0)  # 4095 is 3.3 V
    hardware: Version | None = None  # this and the next three come once, when asked for
    firmware: Version | None = None
    unique_id: tuple[int, ...] | None = None
    gains: Gains | None = None
    raw: bytes = b""  # the frame as it arrived


CORE, DOCK_IR, INERTIAL, CLIFF, CURRENT = 0x01, 0x03, 0x04, 0x05, 0x06
HARDWARE, FIRMWARE, GYRO, INPUTS, UNIQUE_ID, GAINS = 0x0A, 0x0B, 0x0D, 0x10, 0x13, 0x15

GAINS_LAYOUT = struct.Struct("<B3I")
_LAYOUTS = {
    CORE: struct.Struct("<H3B2H2b4B"),
    DOCK_IR: struct.Struct("<3B"),
    INERTIAL: struct.Struct("<2h3x"),
    CLIFF: struct.Struct("<3H"),
    CURRENT: struct.Struct("<2B"),
    INPUTS: struct.Struct("<5H6x"),
    UNIQUE_ID: struct.Struct("<3I"),
    GAINS: GAINS_LAYOUT,
}
_CORE_FIELDS = Feedback._fields[:12]
_TUPLE_FIELDS = {DOCK_IR: "dock_ir", CLIFF: "cliff_adc", CURRENT: "current_10ma", UNIQUE_ID: "unique_id"}
_VERSION_FIELDS = {HARDWARE: "hardware", FIRMWARE: "firmware"}
# Firmware before 1.1.2 sends a version as one number, and not by any one rule.
_OLD_VERSIONS = {104: (1, 0, 4), 123: (1, 0, 0), 110: (1, 1, 0), 10100: (1, 1, 0), 111: (1, 1, 1), 10101: (1, 1, 1)}


def _decode_part(part_id: int, data: bytes) -> dict[str, Any]:
    """The fields of one sub-payload; none if its id or its size is unknown."""
    if part_id in _VERSION_FIELDS and len(data) == 4:
        return {_VERSION_FIELDS[part_id]: (data[2], data[1], data[0])}
    if part_id in _VERSION_FIELDS and len(data) == 2:
        return {_VERSION_FIELDS[part_id]: _OLD_VERSIONS.get(int.from_bytes(data, "little"))}
    if part_id == GYRO and len(data) >= 2 and len(data) == 2 + 2 * data[1]:
        return {"gyro_frame_id": data[0], "gyro_raw": struct.unpack_from(f"<{data[1]}h", data, 2)}
    if part_id not in _LAYOUTS or len(data) != _LAYOUTS[part_id].size:
        return {}
    values = _LAYOUTS[part_id].unpack(data)
    if part_id == CORE:
        return dict(zip(_CORE_FIELDS, values, strict=True))
    if part_id == INERTIAL:
        return {"angle_cdeg": values[0], "angle_rate_cdeg_s": values[1]}
    if part_id == INPUTS:
        return {"digital_in": values[0], "analog_in": values[1:]}
    if part_id == GAINS:
        return {"gains": Gains(*values)}
    return {_TUPLE_FIELDS[part_id]: values}


def decode(frame: bytes) -> Feedback | None:
    """None for a damaged frame. The checksum passes 1 in 256 of those, so the structure has to be sound too."""
    if checksum(frame[2:-1]) != frame[-1]:
        return None
    fields: dict[str, Any] = {}
    for part_id, data in unpack_frame(frame):
        fields.update(_decode_part(part_id, data))
    return Feedback(**fields, raw=frame) if "bumper" in fields and "angle_cdeg" in fields else None


def encode(feedback: Feedback) -> bytes:
    """The frame that a base would send, with the sub-payloads in the firmware's order."""

    def part(part_id: int, *values: int) -> Part:
        return part_id, _LAYOUTS[part_id].pack(*values)

    words = len(feedback.gyro_raw)
    parts = [
        part(CORE, *(getattr(feedback, name) for name in _CORE_FIELDS)),
        part(DOCK_IR, *feedback.dock_ir),
        part(INERTIAL, feedback.angle_cdeg, feedback.angle_rate_cdeg_s),
        part(CLIFF, *feedback.cliff_adc),
        part(CURRENT, *feedback.current_10ma),
        (GYRO, struct.pack(f"<2B{words}h", feedback.gyro_frame_id, words, *feedback.gyro_raw)),
    ]
    for part_id, name in _VERSION_FIELDS.items():
        if version := getattr(feedback, name):
            parts.append((part_id, bytes((*reversed(version), 0))))
    parts.append(part(INPUTS, feedback.digital_in, *feedback.analog_in))
    if feedback.unique_id:
        parts.append(part(UNIQUE_ID, *feedback.unique_id))
    if feedback.gains:
        parts.append(part(GAINS, *feedback.gains))
    return pack_frame(parts)


class Parser:
    """Finds the frames in a stream that is noisy and split anywhere, each as soon as its last byte arrives.

    No length byte is trusted to skip anything: every header is tried. So a false header cannot hold back the
    frames behind it, and a cut frame that passes its checksum by luck cannot swallow the next one.
    """

    def __init__(self) -> None:
        self._buffer = b""

    def feed(self, data: bytes) -> list[Feedback]:
        buffer = self._buffer + data
        found = []
        keep_from = last_byte = max(len(buffer) - 1, 0)  # it may be half a header
        start = buffer.find(HEADER)
        while start >= 0:
            end = frame_end(buffer, start)
            if end is None:
                keep_from = min(keep_from, start)
            elif feedback := decode(buffer[start:end]):
                found.append(feedback)
                keep_from = last_byte  # unfinished frames before this one were false
            start = buffer.find(HEADER, start + 2)
        self._buffer = buffer[keep_from:]
        return found
