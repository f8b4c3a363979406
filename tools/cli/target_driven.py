"""`study target-driven` and `study scene`."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from policy.errors import InputError
from tools.cli.options import AsJson
from tools.cli.world import compile_simulator, load_torch, read_sim_settings, sim_changes

app = typer.Typer()

RESNET = "microsoft/resnet-50"
ROOMS = 4

Weights = Annotated[str, typer.Option(help="The ResNet-50 for new scenes: a Hugging Face name, or a folder.")]


@app.command("target-driven")
def target_driven(
    scenes: Annotated[
        list[Path] | None, typer.Argument(help="THOR dumps, or files from `study scene`. By default, four new rooms.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The study's folder. The same command resumes it.")] = Path(
        "runs/target-driven"
    ),
    config: Annotated[Path | None, typer.Option(help="The study's settings in TOML. Options override them.")] = None,
    memory: Annotated[
        list[str] | None, typer.Option(help="Only this memory; may be repeated. none, lstmN, mqn, rmqn or frmqn.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(help="Runs for each memory. Each holds out other targets.")] = None,
    frames: Annotated[int | None, typer.Option(help="To train on in each run.")] = None,
    weights: Weights = RESNET,
    as_json: AsJson = False,
) -> None:
    """Test whether memory helps to reach a pictured target that was never trained on. About 75 CPU minutes."""
    from policy.folder_lock import locked_folder
    from policy.settings_file import read_settings
    from sim_train.overrides import overridden
    from sim_train.studies.target_driven.scene import read_scene
    from sim_train.studies.target_driven.settings import StudySettings

    options = {"memories": memory, "seeds": seeds, "frames": frames}
    settings = read_settings(config, StudySettings)
    settings = overridden(settings, {key: value for key, value in options.items() if value is not None})
    load_torch()  # after the checks, so that a mistake is named at once
    from sim_train.studies.target_driven import report, study
    from sim_train.studies.target_driven.task import make_tasks

    with locked_folder(out):
        if not scenes:
            scenes = [out / "scenes" / f"room_{seed}.h5" for seed in range(ROOMS)]
            if missing := {path: seed for seed, path in enumerate(scenes) if not path.exists()}:
                write_scenes(missing, None, weights)
        read = list(map(read_scene, scenes))
        tasks = make_tasks(read, settings)
        study.claim_folder(out, settings, read)
        for task in tasks:
            typer.echo(f"{task.name}: {len(task.graph)} states, targets {task.targets.tolist()}", err=True)
        rows = report.summarise(study.run_study(out, settings, tasks))
    targets = {task.name: task.targets.tolist() for task in tasks}
    print(json.dumps({"simulated": True, "targets": targets, "rows": rows}) if as_json else report.describe(rows))


@app.command("scene")
def scene(
    out: Annotated[Path, typer.Argument(help="The file to write, such as lab.h5.")],
    seed: Annotated[int, typer.Option(min=0, max=999_999, help="Which office.")] = 0,
    preset: Annotated[str | None, typer.Option(help="A whole office or large floor, in place of one room.")] = None,
    weights: Weights = RESNET,
) -> None:
    """Write a generated office as a scene file in THOR's HDF5 layout, for `study target-driven`."""
    if out.exists():
        raise InputError(f"{out} exists already; name another file")
    write_scenes({out: seed}, preset, weights)


def write_scenes(seeds: dict[Path, int], preset: str | None, weights: str) -> None:
    import h5py  # noqa: F401 (without the extra, say so before the wait for PyTorch)

    load_torch()
    from sim_train.studies.target_driven import offices

    settings = read_sim_settings(None, sim_changes(preset, None, None))
    typer.echo(f"Loading {weights}.", err=True)
    resnet = offices.ResNet(weights)
    compile_simulator(settings)
    for path, seed in seeds.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(offices.open_office(seed, settings.preset if preset else None)) as batch:
            typer.echo(f"Wrote {path}, with {offices.write_scene(path, batch, resnet)} states.", err=True)
