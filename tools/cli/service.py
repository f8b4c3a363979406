"""`install-service`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def install_service(
    undo: Annotated[bool, typer.Option("--undo", help="Remove it. Changed settings and recordings stay.")] = False,
    root: Annotated[Path, typer.Option(help="Only write the files, under this folder, to be looked at.")] = Path("/"),
) -> None:
    """Run the daemon from boot, as a systemd service. Needs root. Run it again after an upgrade."""
    from tools.service import install

    for line in (install.undo if undo else install.install)(root.resolve()):
        print(line, flush=True)
