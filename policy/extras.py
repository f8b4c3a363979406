"""How to add one of the optional sets of libraries to this very installation."""

import shlex
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def install_command(extra: str) -> str:
    """It works from any folder, and with the environment not activated, as `make demo` leaves it.

    Outside a checkout the package is installed already, so pip keeps it and fetches only what the extra names.
    """
    package = ["--editable", f"{ROOT}[{extra}]"] if (ROOT / "pyproject.toml").exists() else [f"turtleseek[{extra}]"]
    return shlex.join([sys.executable, "-m", "pip", "install", *package])
