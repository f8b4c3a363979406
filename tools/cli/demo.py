"""`demo` and `emulate`."""

import json
import signal
import sys
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from policy.errors import InputError
from tools.cli.robot import AsJson, PolicyName

if TYPE_CHECKING:
    from sim_train.sim.settings import SimSettings

app = typer.Typer()

FIRST_UNSEEN_SEED = 1_000_000
FILMED_EPISODES = 5
NOTICE_S = 2.0
LOG_S = 5.0  # between lines of progress, where there is no terminal to redraw

Seed = Annotated[int, typer.Option(min=0, max=2**31, help="The first office. None from 1,000,000 up is trained on.")]
Preset = Annotated[str, typer.Option(help="The kind of office: office, large or people.")]
Map = Annotated[Path | None, typer.Option("--map", help="A ROS map's YAML file, to furnish and search.")]
Renderer = Annotated[str, typer.Option(help="What draws the camera's pictures: builtin or mujoco.")]
OpenNI = Annotated[bool, typer.Option("--openni", help="Pass the pictures through the real OpenNI2 library.")]


@app.command()
def demo(
    episodes: Annotated[int, typer.Option(min=1, max=100_000, help="Each is in a new office.")] = 2,
    seed: Seed = FIRST_UNSEEN_SEED,
    fast: Annotated[bool, typer.Option("--fast", help="Run in one process, faster than real time.")] = False,
    openni: OpenNI = False,
    preset: Preset = "office",
    floor_plan: Map = None,
    renderer: Renderer = "builtin",
    policy: PolicyName = None,
    state_dir: Annotated[Path, typer.Option(help="Where the recordings and the video go.")] = Path("runs/demo"),
    as_json: AsJson = False,
) -> None:
    """Watch the daemon search emulated offices, and save a video of it. Needs no robot."""
    if fast and openni:
        raise InputError("--openni runs in real time; leave out --fast")
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    from policy.episode import Episode
    from policy.record import read_episode
    from robot.settings import RobotSettings
    from robot.status import Status
    from tools import video
    from tools.emulator.demo import VERDICTS, Result, play

    world = _world(preset, floor_plan, renderer)
    _compile(seed, world)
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

    shares = {verdict: sum(result.verdict == verdict for result in results) / episodes for verdict in VERDICTS}
    if as_json:
        about = {"simulated": True, "video": video_path and str(video_path.absolute())}
        print(json.dumps({"episodes": episodes, **shares, **about, "results": [each._asdict() for each in results]}))
        return
    rates = ", ".join(f"{verdict.replace('_', ' ')} {share:.0%}" for verdict, share in shares.items())
    print(f"{episodes} simulated episode{'s' * (episodes > 1)}: {rates}")
    print(f"recordings: {state_dir / 'episodes'}\nvideo: {video_path or 'none, since nothing was recorded'}")


@app.command()
def emulate(
    seed: Seed = FIRST_UNSEEN_SEED,
    openni: OpenNI = False,
    preset: Preset = "office",
    floor_plan: Map = None,
    renderer: Renderer = "builtin",
    as_json: AsJson = False,
) -> None:
    """Run the emulated robot alone until Ctrl-C, and print the command that attaches a daemon to it."""
    import shlex

    from robot.settings import RobotSettings
    from sim_train.sim.site import Site
    from tools.emulator.demo import settings_for
    from tools.emulator.real_time import Emulator
    from tools.emulator.turtlebot import TurtleBot

    world = _world(preset, floor_plan, renderer)
    _compile(seed, world)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())
    with ExitStack() as stack:
        site = stack.enter_context(closing(Site(seed, world)))
        emulator = Emulator(TurtleBot(site), openni, stack)
        emulator.write_settings(settings_for(site, RobotSettings()))
        words = [*(f"{name}={value}" for name, value in emulator.environment.items()), "turtleseek", "run"]
        found_at = {"port": emulator.port, "camera": emulator.camera_uri, "environment": emulator.environment}
        command = shlex.join([*words, "--config", str(emulator.config)])
        print(
            json.dumps({**found_at, "config": str(emulator.config), "command": command})
            if as_json
            else f"{command} --start",
            flush=True,
        )
        while not emulator.turtlebot.verdict:
            emulator.run(0.2)
        print(f"office {seed}: {emulator.turtlebot.verdict.replace('_', ' ')} (simulated)", file=sys.stderr)
        emulator.run(float("inf"))


def _compile(seed: int, world: "SimSettings") -> None:
    """numba's compiler swallows or garbles a KeyboardInterrupt. Nothing needs tidying yet, so Ctrl-C simply kills."""
    from sim_train.sim.site import Site

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    notice = threading.Timer(NOTICE_S, typer.echo, ["compiling the simulator; later runs skip this"], {"err": True})
    notice.start()
    try:
        with closing(Site(seed, world)) as site:
            site.photograph(site.start, 0.0)
            site.contact(*site.start[:2])
            site.walk(0.0, *site.start[:2])
    finally:
        notice.cancel()


def _world(preset: str, floor_plan: Path | None, renderer: str) -> "SimSettings":
    import msgspec

    from sim_train.sim.settings import RendererName, SimSettings
    from sim_train.world.presets import PresetName

    # `limited` is left out: there touching the target is success, and the daemon takes any touch for a collision.
    presets = [name for name in get_args(PresetName) if name != "limited"]
    for option, given, choices in (("preset", preset, presets), ("renderer", renderer, get_args(RendererName))):
        if given not in choices:
            raise InputError(f"--{option} {given}: the emulator has {', '.join(choices)}")
    return msgspec.convert({"preset": preset, "map": floor_plan and str(floor_plan), "renderer": renderer}, SimSettings)
