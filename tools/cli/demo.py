"""`demo`."""

import json
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from policy.errors import InputError
from policy.progress import progress
from tools.cli.emulate import Carton, Objects, OpenNI, emulated_world
from tools.cli.options import AsJson, PolicyName
from tools.cli.world import Map, Player, Preset, Renderer, Seed, SimConfig, first_seed, sim_changes

app = typer.Typer()

FILMED_EPISODES = 5


@app.command()
def demo(
    episodes: Annotated[int, typer.Option(min=1, max=100_000, help="Each is in a new office.")] = 2,
    seed: Seed = None,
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
    seed, settings = first_seed(seed), RobotSettings(policy=policy)
    seeds = range(seed, seed + episodes)
    with progress("starting the daemon", episodes) as work:

        def watch(status: Status) -> None:
            work.doing = f"searching office {seed + len(results)}, step {status.steps}"

        played = play(seeds, world, settings, state_dir, fast=fast, openni=openni, watch=watch)
        for result, site, trail in work.counting(played):
            results.append(result)
            title = f"office {result.seed}"
            print(f"{title}: {result.verdict.replace('_', ' ')} after {result.steps} steps", file=sys.stderr)
            if result.recording and len(filmed) < FILMED_EPISODES:
                take = video.Take(title, site.floor_plan(video.PLAN_PX), site.target, trail, result.verdict)
                filmed.append((read_episode(Path(result.recording)), take))
    frames = sum(video.length(episode) for episode, _ in filmed)
    if video_path := state_dir / "demo.mp4" if frames else None:
        with progress("drawing the video", frames) as work:
            video.write_video(video_path, work.counting(each for pair in filmed for each in video.pictures(*pair)))

    shares = {verdict: sum(result.verdict == verdict for result in results) / episodes for verdict in RATES}
    if as_json:
        about = {"simulated": True, "renderer": drawn_by(world), "video": video_path and str(video_path.absolute())}
        print(json.dumps({"episodes": episodes, **shares, **about, "results": [each._asdict() for each in results]}))
        return
    rates = ", ".join(f"{verdict.replace('_', ' ')} {share:.0%}" for verdict, share in shares.items())
    print(f"{episodes} simulated episode{'s' * (episodes > 1)}, drawn by {drawn_by(world)}: {rates}")
    print(f"recordings: {state_dir / 'episodes'}\nvideo: {video_path or 'none, since nothing was recorded'}")
