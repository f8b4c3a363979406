"""Where a hub's fine-tuning keeps its work, so that a run that was cut short resumes and any other begins afresh."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from policy.file import sha256
from sim_train.adapt.settings import FinetuneSettings
from sim_train.learn.train import lock_folder

REPORT_NAME = "finetune.json"  # written last


@contextmanager
def hub_run_folder(hub_folder: Path, settings: FinetuneSettings) -> Iterator[Path]:
    """The run before is deleted. What it published is kept by the hub."""
    runs = hub_folder / "finetune"
    lock = lock_folder(runs)
    try:
        folder = runs / sha256(msgspec.json.encode(settings))[:12]
        for run in runs.iterdir():
            if run != folder or (run / REPORT_NAME).exists():
                shutil.rmtree(run)
        yield folder
    finally:
        os.close(lock)
