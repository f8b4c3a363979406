"""`turtleseek study`: the experiments of the two papers that this project starts from."""

import json
from pathlib import Path
from typing import Annotated

import typer

from tools.cli import target_driven
from tools.cli.options import AsJson
from tools.cli.world import compile_simulator, load_torch

app = typer.Typer(help="Run the papers' experiments in simulation (needs the train extra).", no_args_is_help=True)
app.add_typer(target_driven.app)


@app.command("thesis")
def thesis(
    out: Annotated[Path, typer.Option(help="The study's folder. What is there is resumed.")] = Path("runs/thesis"),
    config: Annotated[Path | None, typer.Option(help="The study's settings in TOML.")] = None,
    arm: Annotated[
        list[str] | None,
        typer.Option(
            help="Only this arm; may be repeated. drqn or curious, either with -no-easy or -no-hindsight after it, "
            "recipe or tuned."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train and score the thesis's agents, with and without its tricks. Takes about 85 minutes of one core."""
    load_torch()
    import torch

    from policy.settings_file import read_settings
    from sim_train.studies.thesis import results
    from sim_train.studies.thesis.settings import SIM, StudySettings
    from sim_train.studies.thesis.study import ARMS, THESIS_ARMS, run_study

    settings = read_settings(config, StudySettings)
    torch.set_num_threads(1)  # more would only add CPU minutes, on tensors this small
    compile_simulator(SIM)
    runs = run_study(settings, out, arm or list(ARMS))
    for name, arms in (("training.png", THESIS_ARMS), ("tuned.png", ("tuned",))):
        if drawn := {key: runs[key] for key in arms if key in runs}:
            results.draw(drawn, out / name)
            typer.echo(f"Drew {out / name}.", err=True)
    figures = results.summary(runs)
    if as_json:
        print(json.dumps({"simulated": True, "episodes": settings.eval_episodes, "arms": figures}))
        return
    print(f"Greedy, in {settings.eval_episodes} unseen simulated episodes: the mean (and range) over seeds.\n")
    print(results.table(figures))
