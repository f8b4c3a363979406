"""`eval`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from tools.cli.robot import AsJson
from tools.cli.world import (
    FIRST_UNSEEN_SEED,
    Map,
    Player,
    Preset,
    Renderer,
    Seed,
    SimConfig,
    compile_simulator,
    read_sim_settings,
    sim_changes,
)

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
    preset: Preset = None,
    episodes: Annotated[int, typer.Option(min=1, max=1_000_000, help="Each is in a new office.")] = 500,
    seed: Seed = FIRST_UNSEEN_SEED,
    renderer: Renderer = None,
    player: Player = None,
    floor_plan: Map = None,
    config: SimConfig = None,
    no_guard: Annotated[bool, typer.Option("--no-guard", help="Carry out every action as it is.")] = False,
    no_target: Annotated[bool, typer.Option("--no-target", help="Remove the target, to count false claims.")] = False,
    swap: Annotated[bool, typer.Option("--swap", help="Give the photo of another object, and judge by that.")] = False,
    use_float: Annotated[bool, typer.Option("--float", help="Run the file's float weights. Needs torch.")] = False,
    failures: Annotated[Path | None, typer.Option(help="A folder for a picture of each failed episode.")] = None,
    as_json: AsJson = False,
) -> None:
    """Benchmark a policy or a baseline in simulated offices that it has never seen."""
    import msgspec
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from sim_train.evaluate.agents import agent_named
    from sim_train.evaluate.report import Result, describe
    from sim_train.evaluate.runner import evaluate

    changes = sim_changes(preset, floor_plan, renderer, player) | ({"guard": False} if no_guard else {})
    changes |= {"objects": True, "swap": True} if swap else {}
    settings = read_sim_settings(config, changes | ({"world": {"target_share": 0.0}} if no_target else {}))
    agent, console, counts = agent_named(name, use_float), Console(stderr=True, highlight=False), Counter[str]()
    compile_simulator(settings)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("starting", total=episodes)

        def watch(result: Result) -> None:
            counts[result.outcome] += 1
            progress.update(task, advance=1, description=f"{counts['success']} found")
            if not console.is_terminal and counts.total() % max(episodes // 10, 10) == 0:
                console.print(f"{counts.total()}/{episodes} episodes, {counts['success']} found")

        report = evaluate(agent, settings, seed, episodes, failures=failures, watch=watch)
    print(msgspec.json.encode(report).decode() if as_json else describe(report))
