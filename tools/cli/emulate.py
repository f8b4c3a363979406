"""`emulate`, and the options for an emulated world, which `demo` shares."""

import json
import signal
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from policy.errors import InputError
from tools.cli.options import AsJson
from tools.cli.world import (
    Map,
    Player,
    Preset,
    Renderer,
    Seed,
    SimConfig,
    compile_simulator,
    first_seed,
    read_sim_settings,
    sim_changes,
)

if TYPE_CHECKING:
    from policy.runtime import Policy
    from sim_train.sim.settings import SimSettings

app = typer.Typer()

OpenNI = Annotated[bool, typer.Option("--openni", help="Pass the pictures through the real OpenNI2 library.")]
Objects = Annotated[bool, typer.Option("--objects", help="Generated objects for pyramids; one is sought by its photo.")]
Carton = Annotated[
    Path | None, typer.Option("--target", metavar="PHOTO", help="Search for a carton that wears this photo's middle.")
]


@app.command()
def emulate(
    seed: Seed = None,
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

    seed = first_seed(seed)
    world = emulated_world(config, sim_changes(preset, floor_plan, renderer, player), objects or facing, photo)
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


def emulated_world(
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
