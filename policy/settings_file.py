"""Reads the TOML settings of the robot and of the trainer."""

from pathlib import Path
from typing import TypeVar

import msgspec

from policy.errors import InputError

MAX_BYTES = 1 << 20


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base of every settings table: immutable, and a misspelt key is an error."""


Table = TypeVar("Table", bound=Settings)


def read_settings(path: Path | None, table: type[Table]) -> Table:
    """The settings in `path`, or the defaults when there is no path."""
    if path is None:
        return table()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a settings file may hold 1 MiB at most")
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=table)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply") from error
    except msgspec.MsgspecError as error:
        raise InputError(f"{path}: {str(error).replace('$.', '')}") from error
