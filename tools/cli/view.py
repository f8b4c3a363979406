"""`view`."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from policy.errors import InputError
from policy.progress import progress
from tools.cli.episodes import Hub, on_hub, on_robot
from tools.cli.hub import open_store
from tools.cli.options import (
    STATE_DIR,
    AsJson,
    StateDir,
)
from tools.cli.output import table

if TYPE_CHECKING:
    from policy.episode import Episode

app = typer.Typer()


@app.command()
def view(
    name: Annotated[str, typer.Argument(metavar="EPISODE", help="An .mcap file, or a name from `episodes list`.")],
    out: Annotated[Path | None, typer.Option(help="The video.  [default: EPISODE.mp4, in this folder]")] = None,
    hub: Hub = None,
    state_dir: StateDir = STATE_DIR,
    as_json: AsJson = False,
) -> None:
    """Make a video of a recording, and sum it up."""
    from policy.record import read_episode
    from sim_train import video

    if hub:
        with open_store(hub) as store:
            path = store.episode_path(*on_hub(store, name))
    else:
        path = Path(name) if Path(name).is_file() else on_robot(state_dir, name)
    out = out or Path(f"{path.stem}.mp4")
    if out.suffix.lower() != ".mp4" or not out.parent.is_dir() or out.resolve() == path.resolve():
        raise InputError(f"{out}: --out takes the name of an .mp4 file, in a folder that exists")
    with progress("reading the recording"):
        episode = read_episode(path)
    if episode.steps:
        with progress("drawing the video", video.length(episode)) as work:
            video.film(episode, out, work.counting)
    report = _summary(episode) | {"video": str(out.absolute()) if episode.steps else None}
    print(json.dumps(report) if as_json else _in_words(report))


def _summary(episode: "Episode") -> dict:
    from policy.episode import driven_m

    about, steps = episode.beginning, episode.steps
    return {
        "outcome": episode.ending.outcome.value,
        "steps": len(steps),
        "seconds": round(episode.ending.time_s - about.time_s, 2),
        "distance_m": round(driven_m(steps), 2),
        "guarded_steps": sum(step.carried_out != step.chosen and not step.found for step in steps),
        "started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(episode.started_unix_ns // 10**9)),
        "target": "pyramid" if about.goal is None else "photo",
        "policy": about.policy_name,
        "policy_sha256": about.policy_sha256,
        "trial": about.trial,
        "events": [{"at_s": round(event.time_s - about.time_s, 2), "text": event.text} for event in episode.events],
    }


def _in_words(report: dict) -> str:
    events = "; ".join(f"{event['text']} at {event['at_s']} s" for event in report["events"])
    lines = [{"": key.replace("_", " "), " ": value} for key, value in (report | {"events": events}).items()]
    return table([line for line in lines if line[" "] not in ("", None)]).lstrip()
