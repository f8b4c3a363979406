"""`turtleseek bench`: speed, beside peers in the same run."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from tools.cli.options import AsJson
from tools.cli.output import show
from tools.cli.world import Player, SimConfig, compile_simulator, read_sim_settings, sim_changes

app = typer.Typer(help="Measure speed beside peers (needs the bench extra), stops and endurance.", no_args_is_help=True)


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


@app.command("commands")
def commands(
    only: Annotated[list[str] | None, typer.Option(help="Only rows whose name holds this; may be repeated.")] = None,
    as_json: AsJson = False,
) -> None:
    """Time the commands at a usual size and at ten times it. Fails if one grows faster than that, or --help is slow."""
    from tools.bench.commands import bench_commands, describe
    from tools.cli.main import app as whole

    compile_simulator(read_sim_settings(None, {}))
    report = bench_commands(typer.main.get_command(whole), only or [""])
    print(json.dumps(report) if as_json else describe(report))
    raise typer.Exit(not report["passed"])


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


@app.command("train")
def train(
    device: Annotated[Literal["cpu", "cuda"], typer.Option(help="The peer runs on the CPU only.")] = "cpu",
    iterations: Annotated[int, typer.Option(min=1, max=10_000, help="Timed rollouts, each with its update.")] = 4,
    as_json: AsJson = False,
) -> None:
    """Time training beside sb3-contrib's RecurrentPPO, where that is installed."""
    from tools.bench.train import bench_train

    typer.echo("measuring training", err=True)
    show(bench_train(device, iterations), as_json)


@app.command("guard")
def guard(
    episodes: Annotated[int, typer.Option(min=1, max=4096, help="For each row.")] = 500, as_json: AsJson = False
) -> None:
    """Count simulated collisions and falls with and without the guard, and passes through a 0.75 m doorway."""
    from tools.bench.guard import bench_guard

    typer.echo(f"driving {episodes} simulated episodes a row", err=True)
    show(bench_guard(episodes), as_json)


@app.command("frames")
def frames(
    folder: Annotated[Path, typer.Argument(help="Real pairs, named NAME_rgb.png and NAME_depth.png, with no target.")],
    name: Annotated[str, typer.Option("--policy", help="A policy file or a shipped policy.")] = "default",
    pastes: Annotated[int, typer.Option(min=1, max=1000, help="Pyramids pasted into each frame, in turn.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Compare real frames with the simulated sensor (5th, 50th, 95th percentiles), and count claims on them."""
    from policy.runtime import load_policy
    from tools.bench.frames import bench_frames

    typer.echo("pasting pyramids", err=True)
    show(bench_frames(folder, load_policy(name), pastes), as_json)


@app.command("unity")
def unity(
    player: Player = None,
    config: SimConfig = None,
    rounds: Annotated[int, typer.Option(min=1, max=1000, help="Batches of offices to load.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Time a player's transport, its drawing and its loading of offices."""
    from tools.bench.unity import bench_unity

    settings = read_sim_settings(config, sim_changes(None, None, "unity", player))
    compile_simulator(settings)
    typer.echo("timing the player", err=True)
    show(bench_unity(settings, rounds), as_json)


@app.command("safety")
def safety(
    trials: Annotated[int, typer.Option(min=1, max=10_000, help="For each of the four kinds of event.")] = 100,
    rigs: Annotated[int, typer.Option(min=1, max=16, help="Daemons under test at once.")] = 3,
    name: Annotated[str | None, typer.Option("--policy", help="A policy file or a shipped policy.")] = None,
    as_json: AsJson = False,
) -> None:
    """Time the daemon's stops on an emulated serial line, with every core busy. Fails if one is late."""
    from functools import partial

    from policy.runtime import load_policy
    from tools.bench.safety import bench_safety, describe

    load_policy(name)
    report = bench_safety(trials, rigs, name, partial(typer.echo, err=True))
    print(json.dumps(report) if as_json else describe(report))
    raise typer.Exit(not report["passed"])


@app.command("soak")
def soak(
    hours: Annotated[float | None, typer.Option(min=0.001, max=1000, show_default="24, or 0.5 in real time")] = None,
    real_time: Annotated[bool, typer.Option("--real-time", help="Real processes, and what they use.")] = False,
    openni: Annotated[bool, typer.Option("--openni", help="Real time, through the real OpenNI2 library.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Of the offices and the faults.")] = 0,
    name: Annotated[str | None, typer.Option("--policy", help="A policy file or a shipped policy.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run the daemon for hours with random faults. Fails if it misses a stop, stays down or grows."""
    from tools.bench.soak import bench_soak

    real_time |= openni
    seconds = 3600 * (hours or (0.5 if real_time else 24))
    report = bench_soak(seconds, real_time, openni, seed, name, lambda line: typer.echo(line, err=True))
    print(json.dumps(report) if as_json else "\n".join(f"{key:20}{value}" for key, value in report.items()))
    raise typer.Exit(not report["passed"])


@app.command()
def probation(
    name: Annotated[str, typer.Argument(metavar="[POLICY]", help="A policy file or a shipped policy.")] = "default",
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Of the first office.")] = 0,
    full_size: Annotated[bool, typer.Option("--full-size", help="Record full-size pictures too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Install a policy on an emulated robot, and collect until it is proven or rolled back."""
    from tools.bench.probation import bench_probation

    show(bench_probation(name, seed, full_size, lambda line: typer.echo(line, err=True)), as_json)


@app.command("hub")
def hub(
    robots: Annotated[int, typer.Option(min=1, max=300, help="They all sync at once.")] = 100,
    each: Annotated[int, typer.Option(min=1, max=100, help="Episodes that each robot sends.")] = 2,
    indexed: Annotated[int, typer.Option(min=1, max=1_000_000, help="Episodes behind the timed page.")] = 100_000,
    finetune: Annotated[bool, typer.Option(help="Compare fine-tuning's memory on the two archives.")] = True,
    as_json: AsJson = False,
) -> None:
    """Load a hub with a fleet and a large archive. Fails on a loss, a page over 1 s, or memory that grows."""
    from tools.bench.hub import bench_hub

    report = bench_hub(robots, each, indexed, finetune, lambda line: typer.echo(line, err=True))
    show(report, as_json)
    raise typer.Exit(not report["passed"])


@app.command("loop")
def loop(
    out: Annotated[Path, typer.Option(help="For the robot, the hub and the results. It resumes.")] = Path("runs/loop"),
    minutes: Annotated[float, typer.Option(min=0.1, max=1440, help="Of simulated driving.")] = 60,
    episodes: Annotated[int, typer.Option(min=1, max=100_000, help="Unseen ones, for each policy.")] = 400,
    config: Annotated[Path | None, typer.Option(help="Passed to `finetune`.")] = None,
    as_json: AsJson = False,
) -> None:
    """Collect at a strange emulated site, fine-tune, and compare with a control. Fails unless failures are halved."""
    from tools.bench.loop import Plan, bench_loop

    compile_simulator(read_sim_settings(None, {}))
    plan = Plan(minutes, episodes, ["--config", str(config.absolute())] if config else [])
    report = bench_loop(out.absolute(), plan, lambda line: typer.echo(line, err=True))
    show(report, as_json)
    raise typer.Exit(not report["passed"])
