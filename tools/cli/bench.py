"""`turtleseek bench`: speed, beside peers in the same run."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer(help="Measure speed beside peers. Needs the bench extra.", no_args_is_help=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]


@app.command("policy")
def policy(
    name: Annotated[str, typer.Argument(metavar="[POLICY]", help="A policy file or a shipped policy.")] = "default",
    steps: Annotated[int, typer.Option(min=10, max=1_000_000, help="Timed steps for each row.")] = 3000,
    as_json: AsJson = False,
) -> None:
    """Time camera frame to wheel command, and inference beside PyTorch and ONNX Runtime."""
    from tools.bench.policy import bench_policy

    report = bench_policy(name, steps)
    if as_json:
        print(json.dumps(report))
        return
    print(f"{report['policy']}: {report['steps']} steps on simulated frames, one thread")
    print(f"{'':18}{'p50 ms':>9}{'p99 ms':>9}")
    for row, timing in report["timings"].items():
        print(f"{row:18}{timing['p50_ms']:9.3f}{timing['p99_ms']:9.3f}")
    print(f"Inference is {report['times_pytorch']:.1f} times as fast as PyTorch eager.")


@app.command("sim")
def sim(
    seconds: Annotated[float, typer.Option(min=0, max=600, help="Timed for each row, at least.")] = 3.0,
    floor_plan: Annotated[Path | None, typer.Option("--map", help="Also time a ROS map's YAML file.")] = None,
    device: Annotated[Literal["cpu", "cuda"], typer.Option(help="With cuda, also time the GPU.")] = "cpu",
    as_json: AsJson = False,
) -> None:
    """Time the simulator beside ViZDoom and MiniWorld, and measure its memory and start-up."""
    from tools.bench.sim import bench_sim, describe

    report = bench_sim(seconds, floor_plan, device == "cuda", lambda row: typer.echo(f"measuring {row}", err=True))
    print(json.dumps(report) if as_json else describe(report))
