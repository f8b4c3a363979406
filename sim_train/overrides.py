"""Changes settings from a command line or from keywords, with the checks that a settings file gets."""

from typing import Any

import msgspec

from policy.errors import InputError
from policy.settings_file import Table


def overridden(settings: Table, changes: dict[str, Any]) -> Table:
    """A dict among the changes alters some keys of a table within, and leaves the rest."""
    values = msgspec.to_builtins(settings)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(values.get(key), dict)
        values[key] = values[key] | value if nested else value
    try:
        return msgspec.convert(values, type(settings))
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("$.", "")) from error
