"""The framing that commands and feedback share: `AA 55`, a length, sub-payloads (id, size, data), a checksum."""

from collections.abc import Iterable
from functools import reduce
from operator import xor

HEADER = b"\xaa\x55"

Part = tuple[int, bytes]  # a sub-payload's id and data


def checksum(length_and_payload: bytes) -> int:
    return reduce(xor, length_and_payload, 0)


def pack_frame(parts: Iterable[Part]) -> bytes:
    payload = b"".join(bytes((part_id, len(data))) + data for part_id, data in parts)
    body = bytes((len(payload),)) + payload
    return HEADER + body + bytes((checksum(body),))


def frame_end(buffer: bytes, start: int) -> int | None:
    """Where the frame whose header is at `start` ends, or None if some of it has yet to arrive."""
    if start + 2 >= len(buffer):
        return None
    end = start + 4 + buffer[start + 2]
    return end if end <= len(buffer) else None


def unpack_frame(frame: bytes) -> list[Part]:
    """The sub-payloads of a whole frame, or none unless they fill it exactly. The checksum is not looked at."""
    payload = frame[3:-1]
    parts = []
    at = 0
    while at + 2 <= len(payload):
        end = at + 2 + payload[at + 1]
        parts.append((payload[at], payload[at + 2 : end]))
        at = end
    return parts if at == len(payload) else []
