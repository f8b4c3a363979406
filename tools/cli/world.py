"""What the commands that use the simulator share: its options, and its first compilation."""

import signal
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer

from policy.errors import InputError
from policy.progress import progress

if TYPE_CHECKING:
    from sim_train.sim.settings import SimSettings

Seed = Annotated[
    int | None,
    typer.Option(min=0, max=2**31, help="The first office.", show_default="the first that is never trained on"),
]
Preset = Annotated[str | None, typer.Option(help="The kind of office: office (the default), large, people or limited.")]
Map = Annotated[Path | None, typer.Option("--map", help="A ROS map's YAML file, to furnish and search.")]
Renderer = Annotated[str | None, typer.Option(help="What draws the pictures: builtin (the default), mujoco or unity.")]
Player = Annotated[str | None, typer.Option(help="For unity, which it implies: the player's program, or `editor`.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes CUDA if there is one.")]
SimConfig = Annotated[Path | None, typer.Option("--config", help="Simulator settings in TOML. Options override them.")]


def first_seed(given: int | None) -> int:
    """The default is looked up late, since `--help` must not load the simulator."""
    from sim_train.world.presets import FIRST_UNSEEN_SEED

    return FIRST_UNSEEN_SEED if given is None else given


def sim_changes(
    preset: str | None, floor_plan: Path | None, renderer: str | None, player: str | None = None
) -> dict[str, Any]:
    """The keys of `SimSettings` that the options set."""
    from sim_train.sim.settings import EDITOR, RendererName
    from sim_train.world.presets import PresetName

    if preset and floor_plan:
        raise InputError("--map takes the place of --preset; give only one")
    changes: dict[str, Any] = {"map": floor_plan and str(floor_plan.absolute())} if preset or floor_plan else {}
    for option, given, choices in (("preset", preset, PresetName), ("renderer", renderer, RendererName)):
        if given is not None:
            if given not in get_args(choices):
                raise InputError(f"--{option} {given}: choose from {', '.join(get_args(choices))}")
            changes[option] = given
    if player is not None:
        if changes.setdefault("renderer", "unity") != "unity":
            raise InputError(f"--player is for --renderer unity, not {renderer}")
        changes["unity"] = {"player": player if player == EDITOR else str(Path(player).expanduser().absolute())}
    return changes


def read_sim_settings(config: Path | None, changes: dict[str, Any]) -> "SimSettings":
    from policy.settings_file import read_settings
    from sim_train.overrides import overridden
    from sim_train.sim.settings import SimSettings

    return overridden(read_settings(config, SimSettings), changes)


def compile_simulator(settings: "SimSettings") -> None:
    """numba's compiler swallows or garbles a KeyboardInterrupt. Nothing needs tidying yet, so Ctrl-C simply kills."""
    usual = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        with progress("loading the simulator; compiling it takes a minute, once"):
            from sim_train.overrides import overridden
            from sim_train.sim.batch import renderer_of
            from sim_train.sim.site import Site

            with closing(Site(0, overridden(settings, {"renderer": "builtin"}))) as site:
                site.contact(*site.start[:2])
                site.walk(0.0, *site.start[:2])
    finally:
        signal.signal(signal.SIGINT, usual)
    if renderer := renderer_of(settings):  # one that cannot start says so before any work is done
        renderer.close()


def load_torch() -> None:
    with progress("loading PyTorch"):
        import torch  # noqa: F401
