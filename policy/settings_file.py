"""Reads the TOML settings of the robot and of the trainer."""

import re
from pathlib import Path
from typing import TypeVar

import msgspec

from policy.errors import InputError

MAX_BYTES = 1 << 20


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base of every settings table: immutable, and a misspelt key is an error."""


Table = TypeVar("Table", bound=Settings)


def read_settings(path: Path | None, table: type[Table]) -> Table:
    """The settings in `path`, or the defaults when there is no path. `1e6` and `2.0` serve as whole numbers."""
    if path is None:
        return table()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a settings file may hold 1 MiB at most")
        text = path.read_text(encoding="utf-8-sig")
        return msgspec.toml.decode(text, type=table, strict=False)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply") from error
    except msgspec.MsgspecError as error:
        raise InputError(f"{path}: {str(error).replace('$.', '')}{_line_at_fault(text, str(error))}") from error


def _line_at_fault(text: str, message: str) -> str:
    """Quoted so that what an editor hides, such as a no-break space, shows."""
    place = re.search(r"\(at line (\d+), column \d+\)$", message)
    return ": " + repr(text.split("\n")[int(place[1]) - 1][:120]) if place else ""
