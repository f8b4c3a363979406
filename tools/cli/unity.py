"""`build-player` and `calibrate`."""

import json
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Literal

import typer

from policy.errors import InputError
from tools.cli.options import AsJson
from tools.cli.world import Player, Renderer, SimConfig, compile_simulator, read_sim_settings, sim_changes

app = typer.Typer()

PICTURE_COLUMNS = 8
PICTURE_ZOOM = 2


@app.command("build-player")
def build_player(
    editor: Annotated[Path | None, typer.Argument(help="The Unity Editor's program.")] = None,
    out: Annotated[Path | None, typer.Option(help="By default ~/.local/share/turtleseek/unity.")] = None,
    target: Annotated[Literal["linux", "windows"], typer.Option(help="Where the player will run.")] = "linux",
    stand_in: Annotated[bool, typer.Option("--stand-in", help="Build the player that needs only Mono.")] = False,
) -> None:
    """Build the player for --renderer unity, and print its path."""
    from sim_train.unity import build

    if stand_in == bool(editor):
        raise InputError("give either the Unity Editor's program or --stand-in")
    out = out or build.HOME
    print(build.build_player(editor, out, target) if editor else build.build_stand_in(out / "stand-in"))


@app.command()
def calibrate(
    renderer: Renderer = None,
    player: Player = None,
    config: SimConfig = None,
    picture: Annotated[Path | None, typer.Option(help="Save some offices, below the built-in renderer's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check a renderer against known geometry, and time it. Fails if any check does."""
    import msgspec
    import numpy as np
    from PIL import Image

    from sim_train.render import calibration
    from sim_train.render.interface import Renderer as AnyRenderer
    from sim_train.render.studio import Studio
    from sim_train.render.unity.player import Player as UnityPlayer
    from sim_train.render.unity.renderer import UnityRenderer
    from sim_train.sim.batch import renderer_of
    from sim_train.sim.settings import SimSettings

    asked = read_sim_settings(config, sim_changes(None, None, renderer, player))
    if picture and picture.suffix != ".png":
        raise InputError(f"--picture {picture}: name a file that ends in .png")
    compile_simulator(SimSettings())
    drawer: AnyRenderer | None
    if asked.renderer == "unity":
        drawer = UnityRenderer(started := UnityPlayer(asked.unity))
        name, about = started.name, started.description
    else:
        drawer, name, about = renderer_of(SimSettings(renderer=asked.renderer)), asked.renderer, None
    with ExitStack() as stack:
        if drawer:
            stack.callback(drawer.close)
        studio, checks = stack.enter_context(closing(Studio(drawer))), []
        for check in (calibration.run_check(each, studio) for each in calibration.CHECKS):
            checks.append(check)
            typer.echo(f"{'ok' if check.passed else 'FAILED':8}{check.name:15}{check.seen}", err=as_json)
        speed = calibration.frames_per_s(studio)
        if picture:
            envs = range(PICTURE_COLUMNS)
            rows = [np.hstack([each.rgb for each in draw(envs)]) for draw in (studio.draw_builtin, studio.draw)]
            Image.fromarray(np.vstack(rows).repeat(PICTURE_ZOOM, 0).repeat(PICTURE_ZOOM, 1)).save(picture)
    passed = all(check.passed for check in checks)
    report = {"passed": passed, "renderer": name, "player": about, "frames_per_s": speed, "simulated": True}
    summary = f"{name}{f' ({about})' * bool(about)} {'passes' if passed else 'FAILS'}, at {speed:,.0f} frames a second"
    print(json.dumps(report | {"checks": msgspec.to_builtins(checks)}) if as_json else summary)
    raise typer.Exit(not passed)
