"""The result of one check."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    check: str
    result: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    fix: str = ""


def failure(check: str, error: Exception | str, fix: str) -> Finding:
    """The drivers' messages read "cause; remedy". `fix` serves for those that name no remedy."""
    cause, _, remedy = str(error).partition("; ")
    return Finding(check, "failed", cause, remedy or fix)
