"""`demo` and `emulate`."""

import json
import signal
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from policy.errors import InputError
from tools.cli.options import AsJson, PolicyName
from tools.cli.world import (
    FIRST_UNSEEN_SEED,
    Map,
    Player,
    Preset,
    Renderer,
    Seed,
    SimConfig,
    compile_simulator,
    read_sim_settings,
    sim_changes,
)

if TYPE_CHECKING:
    from policy.runtime import Policy
    from sim_train.sim.settings import SimSettings

app = typer.Typer()

FILMED_EPISODES = 5
LOG_S = 5.0  # between lines of progress, where there is no terminal to redraw

OpenNI = Annotated[bool, typer.Option("--openni", help="Pass the pictures through the real OpenNI2 library.")]
Objects = Annotated[bool, typer.Option("--objects", help="Generated objects for pyramids; one is sought by its photo.")]
Carton = Annotated[
    Path | None, typer.Option("--target", metavar="PHOTO", help="Search for a carton that wears this photo's middle.")
]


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
    world = _world(config, changes, objects or bool(named and named.takes_goal), photo, named)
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


@app.command()
def emulate(
    seed: Seed = FIRST_UNSEEN_SEED,
    openni: OpenNI = False,
    preset: Preset = None,
    floor_plan: Map = None,
    renderer: Renderer = None,
    player: Player = None,
    config: SimConfig = None,
    objects: Objects = False,
    photo: Carton = None,
    facing: Annotated[
        bool, typer.Option("--facing", help="Stand before the target until Enter, to try `target --from-camera`.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run the emulated robot alone until Ctrl-C, and print the command that attaches a daemon to it."""
    import select
    import shlex

    from robot.settings import RobotSettings
    from sim_train.sim.site import Site
    from tools.emulator.demo import facing_pose, settings_for, target_in
    from tools.emulator.real_time import Emulator
    from tools.emulator.turtlebot import TurtleBot

    world = _world(config, sim_changes(preset, floor_plan, renderer, player), objects or facing, photo)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())
    with ExitStack() as stack:
        site = stack.enter_context(closing(Site(seed, world)))
        emulator = Emulator(TurtleBot(site), openni, stack)
        emulator.write_settings(settings_for(site, RobotSettings()))
        words = [*(f"{name}={value}" for name, value in emulator.environment.items()), "turtleseek", "run"]
        found_at = {"port": emulator.port, "camera": emulator.camera_uri, "environment": emulator.environment}
        words += ["--config", str(emulator.config)]
        if facing:
            emulator.turtlebot.body.pose = facing_pose(site)
        elif target := target_in(site, seed, world):
            (picture := emulator.config.with_name(f"office-{seed}.png")).write_bytes(target.png())
            words += ["--target", str(picture)]
        command = shlex.join(words)
        print(
            json.dumps({**found_at, "config": str(emulator.config), "command": command})
            if as_json
            else command + " --start" * (not facing),
            flush=True,
        )
        if facing:
            print("Then run `turtleseek target --from-camera`. Enter carries the robot to its start.", file=sys.stderr)
            while not select.select([sys.stdin], [], [], 0)[0]:
                emulator.run(0.2)
            if sys.stdin.readline():
                emulator.turtlebot.lift()
                emulator.run(0.2)
                emulator.turtlebot.set_down(site)
                print("Now run `turtleseek start`.", file=sys.stderr)
        while not emulator.turtlebot.verdict:
            emulator.run(0.2)
        print(f"office {seed}: {emulator.turtlebot.verdict.replace('_', ' ')} (simulated)", file=sys.stderr)
        emulator.run(float("inf"))


def _world(
    config: Path | None, changes: dict, objects: bool, photo: Path | None, policy: "Policy | None" = None
) -> "SimSettings":
    from policy.goal import read_goal

    if photo:
        read_goal(photo)  # a bad one is refused before anything is compiled
        changes |= {"target": str(photo.absolute())}
    world = read_sim_settings(config, changes | ({"objects": True} if objects or photo else {}))
    if world.objects and policy and not policy.takes_goal:
        raise InputError(
            f"policy {policy.name} finds only the pyramid, not a photo's object; name no policy, or `photo`"
        )
    if world.preset == "limited" and not world.map:
        raise InputError("in `limited` touching the target is success, but the daemon takes any touch for a collision")
    compile_simulator(world)
    return world
