"""Gathers the commands, and turns bad input into one line and a non-zero exit status."""

import atexit
import gc
import sys

import typer

from drivers.errors import DeviceError
from policy.cpu import check_cpu
from policy.errors import InputError
from policy.extras import install_command
from tools.cli import (
    base,
    bench,
    demo,
    doctor,
    emulate,
    episodes,
    evaluate,
    finetune,
    hub,
    look,
    pairing,
    policies,
    robot,
    service,
    study,
    target,
    train,
    trial,
    unity,
    view,
)

EXTRAS = {
    "train": ("matplotlib", "tensorboard", "torch"),
    "hub": ("cryptography", "fastapi", "jinja2", "starlette", "uvicorn"),
    "studies": ("h5py", "transformers"),
    "mujoco": ("mujoco",),
    "service": ("systemd",),
    "bench": ("miniworld", "onnx", "onnxruntime", "sb3_contrib", "vizdoom"),
}
EXTRA_OF = {module: extra for extra, modules in EXTRAS.items() for module in modules}

app = typer.Typer(
    help="A TurtleBot 2 searches an office that it has never seen.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(demo.app)
app.add_typer(emulate.app)
app.add_typer(evaluate.app)
app.add_typer(robot.app)
app.add_typer(target.app)
app.add_typer(look.app)
app.add_typer(hub.app)
app.add_typer(pairing.app)
app.add_typer(view.app)
app.add_typer(episodes.app)
app.add_typer(doctor.app)
app.add_typer(service.app)
app.add_typer(train.app)
app.add_typer(finetune.app)
app.add_typer(trial.app)
app.add_typer(unity.app)
app.add_typer(policies.app, name="policy")
app.add_typer(base.app, name="base")
app.add_typer(bench.app, name="bench")
app.add_typer(study.app, name="study")


@app.callback()
def before_any_command(context: typer.Context) -> None:
    if context.invoked_subcommand not in ("base", "stop"):  # these need no numpy, and nothing may hold up a stop
        check_cpu()


def main() -> None:
    atexit.register(gc.freeze)  # collecting what the libraries leave takes a quarter of a short command's time
    try:
        app(prog_name="turtleseek")
    except (InputError, DeviceError, OSError) as error:
        sys.exit(f"turtleseek: {error}")
    except ModuleNotFoundError as error:
        if (name := str(error.name).partition(".")[0]) not in EXTRA_OF:
            raise
        sys.exit(f"turtleseek: this needs {error.name}; run: {install_command(EXTRA_OF[name])}")
