"""`demo`."""

import json
import signal
import time
from pathlib import Path
from typing import Annotated

import typer

from policy.errors import InputError
from tools.cli.emulate import Carton, Objects, OpenNI, emulated_world
from tools.cli.options import AsJson, PolicyName
from tools.cli.world import FIRST_UNSEEN_SEED, Map, Player, Preset, Renderer, Seed, SimConfig, sim_changes

app = typer.Typer()

FILMED_EPISODES = 5
LOG_S = 5.0  # between lines of progress, where there is no terminal to redraw


@app.command()
def demo(
    episodes: Annotated[int, typer.Option(min=1, max=100_000, help="Each is in a new office.")] = 2,
    seed: Seed = FIRST_UNSEEN_SEED,
    fast: Annotated[bool, typer.Option("--fast", help="Run in one process, faster than real time.")] = False,
    openni: OpenNI = False,
    preset: Preset = None,
    floor_plan: Map = None,
    renderer: Renderer = None,
    player: Player = None,
    config: SimConfig = None,
    policy: PolicyName = None,
    objects: Objects = False,
    photo: Carton = None,
    state_dir: Annotated[Path, typer.Option(help="Where the recordings and the video go.")] = Path("runs/demo"),
    as_json: AsJson = False,
) -> None:
    """Watch the daemon search emulated offices, and save a video of it. Needs no robot."""
    if fast and openni:
        raise InputError("--openni runs in real time; leave out --fast")
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    from policy.episode import RATES, Episode
    from policy.record import read_episode
    from policy.runtime import load_policy
    from robot.settings import RobotSettings
    from robot.status import Status
    from sim_train import video
    from sim_train.sim.batch import drawn_by
    from tools.emulator.demo import Result, play

    named = load_policy(policy) if policy else None
    changes = sim_changes(preset, floor_plan, renderer, player)
    world = emulated_world(config, changes, objects or bool(named and named.takes_goal), photo, named)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.default_int_handler)  # so that it tidies up
    results: list[Result] = []
    filmed: list[tuple[Episode, video.Take]] = []
    columns = SpinnerColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    console = Console(stderr=True, highlight=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("starting", total=episodes)
        logged_s = time.monotonic()

        def watch(status: Status) -> None:
            nonlocal logged_s
            doing = f"searching office {seed + len(results)}, step {status.steps}"
            progress.update(task, description=doing)
            if not console.is_terminal and time.monotonic() - logged_s > LOG_S:
                logged_s = time.monotonic()
                console.print(doing)

        seeds, settings = range(seed, seed + episodes), RobotSettings(policy=policy)
        for result, site, trail in play(seeds, world, settings, state_dir, fast=fast, openni=openni, watch=watch):
            results.append(result)
            title = f"office {result.seed}"
            console.print(f"{title}: {result.verdict.replace('_', ' ')} after {result.steps} steps")
            progress.advance(task)
            if result.recording and len(filmed) < FILMED_EPISODES:
                take = video.Take(title, site.floor_plan(video.PLAN_PX), site.target, trail, result.verdict)
                filmed.append((read_episode(Path(result.recording)), take))
        progress.update(task, description="drawing the video")
        video_path = state_dir / "demo.mp4" if any(episode.steps for episode, _ in filmed) else None
        if video_path:
            video.write_video(video_path, (picture for pair in filmed for picture in video.pictures(*pair)))

    shares = {verdict: sum(result.verdict == verdict for result in results) / episodes for verdict in RATES}
    if as_json:
        about = {"simulated": True, "renderer": drawn_by(world), "video": video_path and str(video_path.absolute())}
        print(json.dumps({"episodes": episodes, **shares, **about, "results": [each._asdict() for each in results]}))
        return
    rates = ", ".join(f"{verdict.replace('_', ' ')} {share:.0%}" for verdict, share in shares.items())
    print(f"{episodes} simulated episode{'s' * (episodes > 1)}, drawn by {drawn_by(world)}: {rates}")
    print(f"recordings: {state_dir / 'episodes'}\nvideo: {video_path or 'none, since nothing was recorded'}")
