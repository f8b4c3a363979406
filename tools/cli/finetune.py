"""`finetune`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from policy.errors import InputError
from policy.progress import progress
from tools.cli.hub import HUB_FOLDER, open_store
from tools.cli.options import AsJson
from tools.cli.world import Device, Map, Player, Renderer, compile_simulator, load_torch, sim_changes

if TYPE_CHECKING:
    from collections.abc import Iterator

    from sim_train.adapt.archive import Recording
    from sim_train.hub.store import Store

app = typer.Typer()

OUT = Path("runs/finetune")


@app.command("finetune")
def finetune_command(
    hub: Annotated[Path | None, typer.Option(help="A hub's folder, to learn from and publish to.")] = None,
    state_dir: Annotated[Path | None, typer.Option(help="A robot's state folder, in place of a hub.")] = None,
    control: Annotated[bool, typer.Option("--control", help="The same training with no robot data.")] = False,
    out: Annotated[Path | None, typer.Option(help=f"The run's folder. The default is in the hub's, or {OUT}.")] = None,
    config: Annotated[Path | None, typer.Option(help="Fine-tuning settings in TOML. Options override them.")] = None,
    policy: Annotated[str | None, typer.Option(help="To improve on. By default, a shipped one for the target.")] = None,
    frames: Annotated[int | None, typer.Option(help="Simulated frames to train for.")] = None,
    seed: Annotated[int | None, typer.Option(help="For the order of the offices.")] = None,
    device: Device = "auto",
    renderer: Renderer = None,
    player: Player = None,
    floor_plan: Map = None,
    as_json: AsJson = False,
) -> None:
    """Train on from the robots' episodes, and publish the result if it passes the gate. Fails if it does not."""
    if sum(map(bool, (hub, state_dir, control))) > 1:
        raise InputError("give only one of --hub, --state-dir and --control")
    import msgspec

    from policy.durable import write_atomically
    from policy.settings_file import read_settings
    from sim_train.adapt.settings import FinetuneSettings
    from sim_train.overrides import overridden

    options = {"policy": policy, "frames": frames, "seed": seed, "sim": sim_changes(None, floor_plan, renderer, player)}
    settings = overridden(read_settings(config, FinetuneSettings), {k: v for k, v in options.items() if v is not None})
    with ExitStack() as stack:
        store = None if state_dir or control else stack.enter_context(open_store(hub or HUB_FOLDER))
        last = _last_episode(store, state_dir)
        newest = next(_recordings(store, state_dir, last, 1), None)
        if not (newest or control):
            where = store.folder if store else state_dir
            raise InputError(f"{where} holds no episode to learn from; gather some with `turtleseek start --collect`")
        load_torch()  # after the checks, so that a mistake is named at once
        from sim_train.adapt.finetune import finetune, with_policies
        from sim_train.adapt.gate import explain, run_gate
        from sim_train.adapt.hub_run import REPORT_NAME, claim_run, hub_run_folder

        begun_in = out or (None if store else OUT)  # a hub's own folders are named for the settings
        settings = with_policies(settings, newest, store.latest_policy if store else lambda _: None, begun_in)
        out = out or (stack.enter_context(hub_run_folder(store.folder, settings)) if store else OUT)
        last = claim_run(out, store.folder if store else state_dir, settings, last)
        compile_simulator(settings.sim)
        tuned = finetune(settings, _recordings(store, state_dir, last, settings.replay.steps), out, device)
        with progress("playing the gate's episodes", 2 * settings.gate_episodes) as work:
            gate = run_gate(Path(tuned.policy), settings.policy, settings.gate_episodes, work.advance)
        note = f"Trained for {tuned.frames:,} frames drawn by {tuned.renderer}, with {tuned.robot_episodes} episodes "
        note += f"from robots.\n{explain(gate)}"
        published = store.publish(Path(tuned.policy), note, int(last)).name if store and gate.passed else None
        if store and not gate.passed:
            store.record_refusal(note, int(last))
        report = msgspec.json.encode(msgspec.structs.asdict(tuned) | {"gate": gate, "published": published})
        write_atomically(out / REPORT_NAME, report)
    ending = f"Published as {published}." if published else f"Not published. The policy is {tuned.policy}."
    print(report.decode() if as_json else f"{note}\n{ending}")
    raise typer.Exit(not gate.passed)


def _last_episode(store: "Store | None", state_dir: Path | None) -> str:
    """A hub's number for the episode that came last, or a robot's name for it."""
    if store:
        return str(store.newest_episode())
    return max((path.stem for path in state_dir.glob("episodes/*.mcap")), default="") if state_dir else ""


def _recordings(store: "Store | None", state_dir: Path | None, last: str, steps: int) -> "Iterator[Recording]":
    """From `last` backwards. They are the hub's, or else the robot's. A control has none."""
    from robot.sync.ledger import Ledger
    from sim_train.adapt.archive import Listed, newest

    def set_aside(listed: Listed, reason: str) -> None:
        typer.echo(f"Set aside {listed.path}: {reason}", err=True)
        if store:
            store.set_aside(listed.robot, listed.path.stem, reason)

    if store:
        stored = store.training_episodes(int(last))
        return newest((Listed(one.robot, one.path, one.marks) for one in stored), steps, set_aside)
    if not state_dir:
        return iter(())
    ledger = Ledger(state_dir)
    paths = sorted((path for path in ledger.episodes.glob("*.mcap") if path.stem <= last), reverse=True)
    return newest((Listed("robot", path, ledger.marks(path.stem)) for path in paths), steps, set_aside)
