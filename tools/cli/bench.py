"""`turtleseek bench`: speed, beside peers in the same run."""

import json
from typing import Annotated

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
