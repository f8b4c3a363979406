"""What the host says to the base. Each function returns one whole frame."""

import math
import struct
from enum import IntEnum, IntFlag

from drivers.kobuki.feedback import GAINS_LAYOUT, Gains
from drivers.kobuki.protocol import pack_frame

HALF_TRACK_MM = 115.0
TOP_SPEED_MMPS = 700
DEAD_BAND = 1e-4  # m/s or rad/s; rounding noise in v would otherwise choose the direction of a spin
ALL_POWER = 0b1111  # from bit 0: 3.3 V, 5 V, 12 V/5 A, 12 V/1.5 A
TONE_TICK_S = 2.75e-6


class Command(IntEnum):
    DRIVE = 0x01
    TONE = 0x03
    TUNE = 0x04
    REQUEST = 0x09
    OUTPUTS = 0x0C
    SET_GAINS = 0x0D
    GET_GAINS = 0x0E


LAYOUTS = {
    Command.DRIVE: struct.Struct("<hh"),
    Command.TONE: struct.Struct("<HB"),
    Command.TUNE: struct.Struct("<B"),
    Command.REQUEST: struct.Struct("<H"),
    Command.OUTPUTS: struct.Struct("<H"),
    Command.SET_GAINS: GAINS_LAYOUT,
    Command.GET_GAINS: struct.Struct("<B"),
}


class Tune(IntEnum):
    ON = 0
    OFF = 1
    RECHARGE = 2
    BUTTON = 3
    ERROR = 4
    CLEANING_START = 5
    CLEANING_END = 6


class Led(IntEnum):
    OFF = 0
    RED = 1
    GREEN = 2
    ORANGE = 3


class Request(IntFlag):
    HARDWARE = 0x01
    FIRMWARE = 0x02
    UNIQUE_ID = 0x08
    ALL = HARDWARE | FIRMWARE | UNIQUE_ID


def _frame(command: Command, *values: int) -> bytes:
    return pack_frame([(command, LAYOUTS[command].pack(*values))])


def _clamp(value: float, lowest: int, highest: int) -> int:
    return int(max(lowest, min(highest, value)))


def drive(v_mps: float, w_radps: float) -> bytes:
    """Forward and counter-clockwise are positive. Too fast a motion is slowed along the same arc; NaN is a stop."""
    # The wire carries the outer wheel's speed and a radius, of which 0 means straight and 1 means spin.
    if not (math.isfinite(v_mps) and math.isfinite(w_radps)):
        speed_mmps, radius_mm = 0.0, 0.0
    elif abs(w_radps) < DEAD_BAND:
        speed_mmps, radius_mm = 1000 * v_mps, 0.0
    elif abs(v_mps) < DEAD_BAND or abs(radius_mm := 1000 * v_mps / w_radps) <= 1:
        speed_mmps, radius_mm = HALF_TRACK_MM * w_radps, 1.0
    else:
        speed_mmps = (radius_mm + math.copysign(HALF_TRACK_MM, radius_mm)) * w_radps
    return _frame(Command.DRIVE, _clamp(speed_mmps, -TOP_SPEED_MMPS, TOP_SPEED_MMPS), _clamp(radius_mm, -32768, 32767))


STOP = drive(0.0, 0.0)
# A cut-off command swallows up to 256 of the bytes that follow it, so only the 27th stop is sure to be read.
STOP_BURST = STOP * 27


def tone(frequency_hz: float, duration_ms: int) -> bytes:
    """A beep of 6 Hz or more, for 255 ms at most."""
    return _frame(Command.TONE, round(1 / (frequency_hz * TONE_TICK_S)), duration_ms)


def tune(which: Tune) -> bytes:
    return _frame(Command.TUNE, which)


def outputs(led1: Led = Led.OFF, led2: Led = Led.OFF, *, digital: int = 0, power: int = ALL_POWER) -> bytes:
    """Sets both LEDs, the four digital pins and the four power sockets, which share one word. Power stays on."""
    return _frame(Command.OUTPUTS, digital & 0xF | (power & 0xF) << 4 | led1 << 8 | led2 << 10)


def request(what: Request = Request.ALL) -> bytes:
    """Asks for versions or the unique id; the answer rides once in the next feedback frame."""
    return _frame(Command.REQUEST, what)


def set_gains(gains: Gains) -> bytes:
    """Needs firmware 1.2.0, as does `get_gains`."""
    return _frame(Command.SET_GAINS, *gains)


def get_gains() -> bytes:
    return _frame(Command.GET_GAINS, 0)
