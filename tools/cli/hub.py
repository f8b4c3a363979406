"""`hub`, and the commands that look after one."""

import importlib.util
import json
import shlex
import signal
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from policy.errors import InputError
from policy.extras import install_command
from tools.cli.options import (
    AsJson,
)
from tools.cli.output import show, table
from tools.cli.world import sim_changes

if TYPE_CHECKING:
    from sim_train.hub.store import Store

app = typer.Typer()
hub_app = typer.Typer()
app.add_typer(hub_app, name="hub")

HUB_FOLDER = Path("~/.local/share/turtleseek/hub").expanduser()

HubFolder = Annotated[Path, typer.Option("--folder", "--hub", help="Where the hub keeps everything.")]


@hub_app.callback(invoke_without_command=True)
def hub(
    context: typer.Context,
    folder: HubFolder = HUB_FOLDER,
    listen: Annotated[str | None, typer.Option(help="An IP address.  [default: every network]")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="[default: 8765]")] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file with the hub's limits and schedule.")] = None,
    finetune_config: Annotated[Path | None, typer.Option(help="Passed to `finetune` as its --config.")] = None,
    renderer: Annotated[str | None, typer.Option(help="Passed to `finetune`.")] = None,
) -> None:
    """Run the trainer's server: it takes in episodes, shows them, fine-tunes, and hands out policies."""
    if context.invoked_subcommand:
        if folder != HUB_FOLDER:
            raise InputError(f"put --folder after `{context.invoked_subcommand}`")
        return
    import msgspec

    from policy.settings_file import read_settings
    from sim_train.adapt.settings import FinetuneSettings
    from sim_train.hub.access import page_link
    from sim_train.hub.server import open_hub
    from sim_train.hub.settings import HubSettings

    given = {name: value for name, value in {"listen": listen, "port": port}.items() if value is not None}
    settings = msgspec.structs.replace(read_settings(config, HubSettings), **given)
    finetune = [sys.executable, "-m", "tools.cli", "finetune", "--hub", str(folder.absolute())]
    # A mistake in these would otherwise show only when the first run fails, a day later.
    read_settings(finetune_config, FinetuneSettings)
    sim_changes(None, None, renderer)
    if settings.finetune_every_hours and not importlib.util.find_spec("torch"):
        typer.echo(f"Fine-tuning will fail without torch; run: {install_command('train')}", err=True)
    if finetune_config:
        finetune += ["--config", str(finetune_config.absolute())]
    if renderer:
        finetune += ["--renderer", renderer]
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())  # which uvicorn calls once it has wound down
    with open_hub(folder, settings, finetune) as running:
        where = "" if folder == HUB_FOLDER else f" --hub {shlex.quote(str(folder))}"
        # A log may have more readers than a terminal, so the token stays out of it.
        link = page_link(running.store) if sys.stdout.isatty() else f"`turtleseek hub link{where}` prints its link"
        print(f"the hub in {folder} is listening on port {running.listener.getsockname()[1]}")
        print(f"its page: {link}\nto add a robot: turtleseek pair NAME{where}", flush=True)
        running.serve()


@hub_app.command()
def link(
    folder: HubFolder = HUB_FOLDER,
    new: Annotated[bool, typer.Option("--new", help="End the old link, and sign out every browser.")] = False,
) -> None:
    """Print the link to the hub's page. Whoever has it can see and delete every episode."""
    from sim_train.hub.access import page_link

    with open_store(folder) as store:
        print(page_link(store, new))


@hub_app.command()
def robots(folder: HubFolder = HUB_FOLDER, as_json: AsJson = False) -> None:
    """List the robots that were paired."""
    from sim_train.hub import access

    with open_store(folder) as store:
        rows = [{**row, "revoked": bool(row["revoked"])} for row in access.robots(store)]
    for row in rows:
        seen_s = row.pop("seen_s")
        row["last_heard"] = seen_s and time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seen_s))
    print(json.dumps({"robots": rows}) if as_json else table(rows) or "none yet; add one with `turtleseek pair NAME`")


@hub_app.command()
def revoke(robot: str, folder: HubFolder = HUB_FOLDER) -> None:
    """End a robot's token at once. Its episodes stay."""
    from sim_train.hub import access

    with open_store(folder) as store:
        access.revoke(store, robot)
    print(f"{robot} can no longer send or fetch anything")


@hub_app.command()
def publish(
    policy: Annotated[str, typer.Argument(help="A policy file or a shipped policy.")],
    folder: HubFolder = HUB_FOLDER,
    note: Annotated[str, typer.Option(help="For the page.")] = "",
    as_json: AsJson = False,
) -> None:
    """Offer a policy to every robot, without the gate. Each robot still checks it, and tries it on probation."""
    from policy.runtime import policy_path

    path = policy_path(policy)
    with open_store(folder) as store:
        published = store.publish(path, f"{path.name}, by hand. {note}".strip())
    show({"published": published.name, "sha256": published.sha256}, as_json)


def open_store(folder: Path) -> "closing[Store]":
    from sim_train.hub.store import Store

    return closing(Store(folder))
