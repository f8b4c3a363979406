"""Gathers the commands, and turns bad input into one line and a non-zero exit status."""

import sys

import typer

from drivers.errors import DeviceError
from policy.errors import InputError

app = typer.Typer(
    help="A TurtleBot 2 searches an office that it has never seen.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    try:
        app()
    except (InputError, DeviceError, OSError) as error:
        sys.exit(f"turtleseek: {error}")
