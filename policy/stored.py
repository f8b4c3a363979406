"""Reads the JSON files that turtleseek writes for itself."""

from pathlib import Path
from typing import TypeVar

import msgspec

from policy.errors import InputError

Stored = TypeVar("Stored")


def read_stored(path: Path, kind: type[Stored]) -> Stored | None:
    """None if there is no such file yet."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return None
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: damaged, or from a newer turtleseek ({error}); move it away") from error
