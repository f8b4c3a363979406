"""Changes settings from a command line or from keywords, with the checks that a settings file gets."""

from typing import Any

import msgspec

from policy.errors import InputError
from policy.settings_file import Table


def overridden(settings: Table, changes: dict[str, Any]) -> Table:
    """A dict among the changes alters some keys of a table within, and leaves the rest."""
    try:
        return msgspec.convert(_merged(msgspec.to_builtins(settings), changes), type(settings))
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("$.", "")) from error


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
