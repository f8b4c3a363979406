"""Where fine-tuning keeps its work, so that a run that was cut short resumes and any other begins afresh."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from policy.durable import make_folder, write_atomically
from policy.errors import InputError
from policy.file import sha256
from policy.folder_lock import locked_folder
from sim_train.adapt.settings import FinetuneSettings
from sim_train.learn import checkpoint

REPORT_NAME = "finetune.json"  # written last
ASKED_NAME, LAST_NAME = "asked.json", "last-episode"
NAME_LENGTH = 12


@contextmanager
def hub_run_folder(hub_folder: Path, settings: FinetuneSettings) -> Iterator[Path]:
    """Earlier runs go only once this one has finished: it may start from their files, or fail on a mistake."""
    runs = hub_folder / "finetune"
    with locked_folder(runs, busy=f"another fine-tuning is running for {hub_folder}"):
        folder = runs / sha256(msgspec.json.encode(settings))[:NAME_LENGTH]
        if (folder / REPORT_NAME).exists():
            shutil.rmtree(folder)
        yield folder
        for run in set(runs.glob("[0-9a-f]" * NAME_LENGTH)) - {folder}:
            shutil.rmtree(run)


def claim_run(folder: Path, source: Path | None, settings: FinetuneSettings, last: str) -> str:
    """Refuses to go on with another run, in what a checkpoint does not keep. A control has no `source` of episodes.

    `last` names the newest episode now. It gives the newest that this run learns from: later ones are for the next.
    A run that an earlier turtleseek began has no note of that, and learns from them all.
    """
    if (folder / REPORT_NAME).exists():
        raise InputError(f"{folder} holds a finished run; give a new --out")
    kept = {key: getattr(settings, key) for key in ("policy", "site_share", "teacher", "replay")}
    asked, path = msgspec.json.encode(kept | {"episodes": source and source.resolve().as_uri()}), folder / ASKED_NAME
    if not (folder / checkpoint.NAME).exists():
        make_folder(folder, 0o700)  # it will hold pictures of an office
        write_atomically(folder / LAST_NAME, os.fsencode(last))
        write_atomically(path, asked)
    elif not path.exists() or path.read_bytes() != asked:
        raise InputError(f"{folder} holds a run with other episodes or settings; give a new --out to start afresh")
    return os.fsdecode((folder / LAST_NAME).read_bytes()) if (folder / LAST_NAME).exists() else last
