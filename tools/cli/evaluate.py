"""`eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from policy.progress import progress
from tools.cli.options import AsJson
from tools.cli.world import (
    Map,
    Player,
    Preset,
    Renderer,
    Seed,
    SimConfig,
    compile_simulator,
    first_seed,
    read_sim_settings,
    sim_changes,
)

if TYPE_CHECKING:
    from sim_train.evaluate.agents import Agent
    from sim_train.evaluate.report import Report, Result
    from sim_train.sim.settings import SimSettings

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
    seed: Seed = None,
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

    from sim_train.evaluate.agents import agent_named
    from sim_train.evaluate.report import describe

    changes = sim_changes(preset, floor_plan, renderer, player) | ({"guard": False} if no_guard else {})
    changes |= {"objects": True, "swap": True} if swap else {}
    settings = read_sim_settings(config, changes | ({"world": {"target_share": 0.0}} if no_target else {}))
    with progress(f"loading {name}"):
        agent = agent_named(name, use_float)
    compile_simulator(settings)
    report = evaluate_aloud(agent, settings, first_seed(seed), episodes, failures)
    print(msgspec.json.encode(report).decode() if as_json else describe(report))


def evaluate_aloud(
    agent: "Agent", settings: "SimSettings", seed: int, episodes: int, failures: Path | None = None
) -> "Report":
    from sim_train.evaluate.runner import evaluate

    found = 0
    with progress("playing episodes", episodes) as work:

        def watch(result: "Result") -> None:
            nonlocal found
            found += result.outcome == "success"
            work.doing = f"playing episodes, {found:,} found"
            work.advance()

        return evaluate(agent, settings, seed, episodes, failures=failures, watch=watch)
