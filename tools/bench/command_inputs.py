"""Inputs of any size for timing the commands. Each is made in the folder that it is given."""

import functools
import itertools
import math
import os
import tempfile
from pathlib import Path

import cv2
import msgspec
import numpy as np

from policy.actions import STEP_S
from policy.episode import Episode
from policy.marks import Marks
from robot.policies import Index, Installed, Policies
from robot.sync.ledger import Ledger
from tools.bench.hub import drive, write_copy
from tools.trial.book import Book, Entrant, Plan, Row

TRIAL = "long"
CELL_M, ROOM_CELLS, DOOR_CELLS = 0.05, 90, 20
RAGGED_SHARE, SPECKLE_SHARE = 0.1, 0.0002
MAP = "image: plan.png\nresolution: {}\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"


@functools.cache
def _search() -> Episode:
    with tempfile.TemporaryDirectory() as folder:
        return drive(Path(folder), 1)[0]


def recording(folder: Path, steps: int) -> Path:
    """One emulated search, over and over."""
    episode, path = _search(), folder / "long.mcap"
    times_s = [episode.beginning.time_s + STEP_S * number for number in range(steps)]
    taken = [step._replace(time_s=at_s, captured_s=at_s) for at_s, step in zip(times_s, itertools.cycle(episode.steps))]
    write_copy(episode._replace(steps=taken, ending=episode.ending._replace(time_s=times_s[-1])), 0, path)
    return path


def backlog(state_dir: Path, recordings: int) -> Path:
    for serial in range(recordings):
        write_copy(_search(), serial, state_dir / "episodes" / f"{serial:08}.mcap")
    return state_dir


def archive(state_dir: Path, recordings: int) -> Path:
    """Links to one recording, which has been judged and uploaded."""
    ledger, first, marks = Ledger(backlog(state_dir, 1)), f"{0:08}", Marks("right")
    ledger.set_marks(first, marks)
    ledger.confirm(first, marks)
    for path in [*state_dir.glob(f"*/{first}.*")]:
        for serial in range(1, recordings):
            os.link(path, path.with_stem(f"{serial:08}"))
    return state_dir


def policies(state_dir: Path, count: int) -> Path:
    index = Index(installed=[Installed(f"hub-{number}", f"{number:064x}", 0, "retired") for number in range(count)])
    (folder := Policies(state_dir).folder).mkdir()
    (folder / "index.json").write_bytes(msgspec.json.encode(index))
    return state_dir


def trial(state_dir: Path, episodes: int) -> Path:
    plan, book = Plan(TRIAL, [Entrant("a", "a" * 64), Entrant("b", "b" * 64)], episodes // 2, 0), Book(state_dir, TRIAL)
    while turn := plan.next_turn():
        number, (round_, entrant) = len(plan.rows) + 1, turn
        verdict = "success" if number % 7 else "timeout"
        plan.rows.append(Row(number, round_, entrant.name, entrant.sha256, "", verdict, "found", 90, 22.5, 6.0, 4.5))
    book.folder.mkdir()
    book.save(plan)
    return state_dir


def floor_plan(folder: Path, area_m2: int) -> Path:
    """A square of rooms with a door in every wall, ragged and speckled as a laser leaves them."""
    side, chance = round(math.sqrt(area_m2) / CELL_M), np.random.default_rng(0)
    along = np.arange(side) % ROOM_CELLS
    across = (along < 3)[:, None] & (abs(along - ROOM_CELLS / 2) > DOOR_CELLS / 2)
    walls = across | across.T
    solid = walls | np.roll(walls, (1, 1), (0, 1)) & (chance.random(walls.shape) < RAGGED_SHARE)
    solid |= chance.random(walls.shape) < SPECKLE_SHARE
    cv2.imwrite(str(folder / "plan.png"), np.where(solid, 0, 254).astype(np.uint8))
    (path := folder / "plan.yaml").write_text(MAP.format(CELL_M))
    return path


def pictures(folder: Path) -> tuple[Path, Path]:
    """Colour and depth at 640x480."""
    step, paths = _search().steps[-1], (folder / "rgb.png", folder / "depth.png")
    for path, picture in zip(paths, (step.image[..., 2::-1], step.depth_mm), strict=True):
        cv2.imwrite(str(path), cv2.resize(picture, (640, 480)))
    return paths
