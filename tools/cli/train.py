"""`train` and `export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from policy.errors import InputError
from policy.progress import progress
from tools.cli.evaluate import evaluate_aloud
from tools.cli.options import AsJson
from tools.cli.world import Device, Map, Player, Renderer, compile_simulator, load_torch, sim_changes

app = typer.Typer()

REPORT_NAME = "eval.json"


@app.command("train")
def train_command(
    out: Annotated[Path, typer.Option(help="The run's folder. A run that is there is resumed.")] = Path("runs/train"),
    config: Annotated[Path | None, typer.Option(help="Training settings in TOML. Options override them.")] = None,
    frames: Annotated[int | None, typer.Option(help="In all. The default depends on the device.")] = None,
    seed: Annotated[int | None, typer.Option(help="For the weights and the order of the offices.")] = None,
    device: Device = "auto",
    renderer: Renderer = None,
    player: Player = None,
    floor_plan: Map = None,
    init: Annotated[str | None, typer.Option(help="Start from this policy file or shipped policy.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train a policy in randomized offices, then export and evaluate it."""
    import msgspec

    from policy.file import POLICY_NAME
    from policy.settings_file import read_settings
    from sim_train.learn.settings import TrainSettings

    settings = read_settings(config, TrainSettings)  # first, so that a mistake is named at once
    changes = sim_changes(None, floor_plan, renderer, player)
    load_torch()
    from sim_train.evaluate.agents import policy_agent
    from sim_train.evaluate.report import describe
    from sim_train.learn import checkpoint
    from sim_train.learn.publish import export_checkpoint
    from sim_train.learn.train import train
    from sim_train.overrides import overridden
    from sim_train.world.presets import FIRST_UNSEEN_SEED

    if config is None and (out / checkpoint.NAME).exists():
        settings = checkpoint.load_checkpoint(out).progress.settings
    options = {"frames": frames, "seed": seed, "init": init, "sim": changes}
    settings = overridden(settings, {key: value for key, value in options.items() if value is not None})
    compile_simulator(settings.sim)
    if not train(settings, out, device):
        return
    with progress("exporting the policy"):
        trained = checkpoint.load_checkpoint(out)
        export_checkpoint(trained, out / POLICY_NAME)
    settings = trained.progress.settings
    print(f"Wrote {out / POLICY_NAME}. Evaluating it in {settings.eval_episodes} unseen offices.", file=sys.stderr)
    report = evaluate_aloud(policy_agent(out / POLICY_NAME), settings.sim, FIRST_UNSEEN_SEED, settings.eval_episodes)
    (out / REPORT_NAME).write_bytes(msgspec.json.encode(report))
    print(msgspec.json.encode(report).decode() if as_json else describe(report))


@app.command("export")
def export_command(
    run: Annotated[Path, typer.Argument(help="A run's folder, or a checkpoint.")] = Path("runs/train"),
    out: Annotated[Path | None, typer.Option(help="By default it goes beside the checkpoint.")] = None,
    boldness: Annotated[float | None, typer.Option(help="With a goal: how readily it claims, in logits.")] = None,
) -> None:
    """Write a checkpoint, finished or not, as an int8 policy file."""
    load_torch()
    from policy.file import POLICY_NAME
    from sim_train.learn.checkpoint import load_checkpoint
    from sim_train.learn.publish import export_checkpoint
    from sim_train.overrides import overridden

    trained, out = load_checkpoint(run), out or (run if run.is_dir() else run.parent) / POLICY_NAME
    if out.is_dir() or out.suffix != ".tflite":
        raise InputError(f"--out {out}: name a file that ends in .tflite")
    if boldness is not None:
        if not trained.progress.settings.network.goal:
            raise InputError(f"--boldness is for a network with a goal picture, which {run} does not hold")
        trained.progress.settings = overridden(trained.progress.settings, {"network": {"boldness": boldness}})
    with progress("exporting the policy"):
        export_checkpoint(trained, out)
    print(f"Wrote {out}, trained for {trained.progress.frames:,} frames.")
