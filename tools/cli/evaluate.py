"""`eval`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from tools.cli.demo import FIRST_UNSEEN_SEED, Map, Seed
from tools.cli.robot import AsJson

app = typer.Typer()


@app.command("eval")
def evaluate_command(
    name: Annotated[
        str,
        typer.Argument(
            metavar="[POLICY]",
            help="A policy file, a shipped policy, a checkpoint (*.safetensors), random or frontier.",
        ),
    ] = "default",
    preset: Annotated[str | None, typer.Option(help="office (the default), large, people or limited.")] = None,
    episodes: Annotated[int, typer.Option(min=1, max=1_000_000, help="Each is in a new office.")] = 500,
    seed: Seed = FIRST_UNSEEN_SEED,
    renderer: Annotated[str | None, typer.Option(help="builtin (the default) or mujoco.")] = None,
    floor_plan: Map = None,
    config: Annotated[Path | None, typer.Option(help="Simulator settings in TOML. Options override them.")] = None,
    no_guard: Annotated[bool, typer.Option("--no-guard", help="Carry out every action as it is.")] = False,
    no_target: Annotated[bool, typer.Option("--no-target", help="Remove the target, to count false claims.")] = False,
    use_float: Annotated[bool, typer.Option("--float", help="Run the file's float weights. Needs torch.")] = False,
    failures: Annotated[Path | None, typer.Option(help="A folder for a picture of each failed episode.")] = None,
    as_json: AsJson = False,
) -> None:
    """Benchmark a policy or a baseline in simulated offices that it has never seen."""
    import msgspec
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from policy.errors import InputError
    from policy.settings_file import read_settings
    from sim_train.evaluate.agents import agent_named
    from sim_train.evaluate.report import Result, describe
    from sim_train.evaluate.runner import evaluate
    from sim_train.overrides import overridden
    from sim_train.sim.settings import SimSettings

    if preset and floor_plan:
        raise InputError("--map takes the place of --preset; give only one")
    options: list[tuple[object, dict]] = [
        (preset is not None, {"preset": preset, "map": None}),
        (floor_plan, {"map": str(floor_plan)}),
        (renderer is not None, {"renderer": renderer}),
        (no_guard, {"guard": False}),
        (no_target, {"world": {"target_share": 0.0}}),
    ]
    changes = {key: value for given, change in options if given for key, value in change.items()}
    settings = overridden(read_settings(config, SimSettings), changes)
    agent, console, counts = agent_named(name, use_float), Console(stderr=True, highlight=False), Counter[str]()
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("starting; the first run compiles the simulator", total=episodes)

        def watch(result: Result) -> None:
            counts[result.outcome] += 1
            progress.update(task, advance=1, description=f"{counts['success']} found")
            if not console.is_terminal and counts.total() % max(episodes // 10, 10) == 0:
                console.print(f"{counts.total()}/{episodes} episodes, {counts['success']} found")

        report = evaluate(agent, settings, seed, episodes, failures=failures, watch=watch)
    print(msgspec.json.encode(report).decode() if as_json else describe(report))
