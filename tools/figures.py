"""Draws the manual's pictures.

python -m tools.figures offices OUT.jpg
python -m tools.figures objects OUT.jpg
python -m tools.figures curves OUT.png RUN_FOLDER...
python -m tools.figures site OUT.png LOOP_FOLDER
"""

import itertools
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import typer

from policy.record import read_episode
from policy.settings_file import read_settings
from sim_train.sim import cpu
from sim_train.sim.batch import Batch
from sim_train.sim.photos import Photographer
from sim_train.sim.settings import SimSettings
from sim_train.world.plan import floor_plan
from sim_train.world.presets import FIRST_UNSEEN_SEED, PresetName

app = typer.Typer(add_completion=False)

TILE_PX = 240
ROWS: tuple[PresetName, ...] = ("office", "people", "large")
COLUMNS = 6


@app.command()
def offices(out: Path) -> None:
    """Consecutive offices: each floor plan over the first observation's colour and nearness."""
    rows, seeds = [], itertools.count(FIRST_UNSEEN_SEED)
    for preset in ROWS:
        with closing(Batch(SimSettings(preset=preset), COLUMNS, seeds)) as batch:
            batch.step()
            tiles = []
            for env, (image, robot) in enumerate(zip(batch.image, batch.state.robots, strict=True)):
                plan, pose = floor_plan(batch.scene(env), TILE_PX), np.array((robot["x"], robot["y"]))
                nose = pose + 0.8 * np.array((np.cos(robot["yaw"]), np.sin(robot["yaw"])))
                cv2.arrowedLine(plan.image, plan.to_pixel(*pose), plan.to_pixel(*nose), (230, 0, 200), 2, tipLength=0.4)
                views = np.vstack((image[..., :3], image[..., (3, 3, 3)]))
                tiles.append(np.vstack((plan.image, views.repeat(TILE_PX // 80, 0).repeat(TILE_PX // 80, 1))))
            rows.append(np.hstack(tiles))
    cv2.imwrite(str(out), np.vstack(rows)[..., ::-1])


@app.command()
def objects(out: Path) -> None:
    """The targets of consecutive episodes: each one's photo, beside the robot's view of it in its office."""
    settings, seeds = SimSettings(objects=True), range(FIRST_UNSEEN_SEED, FIRST_UNSEEN_SEED + 20)
    with closing(Batch(settings, len(seeds))) as batch, closing(Photographer(settings)) as photographer:
        batch.begin(seeds)
        info = batch.state.views.scenes.info
        cpu.face(batch.state, np.array([(one["target_x"], one["target_y"], 1.0, 0.3) for one in info]))
        batch.run(cpu.RENDER | cpu.SENSE)
        photos = [np.pad(photographer.goal(seed), ((6, 6), (6, 2), (0, 0)), constant_values=255) for seed in seeds]
        tiles = np.pad(np.concatenate((photos, batch.image[..., :3]), 2), ((0,), (2,), (0,), (0,)), constant_values=255)
    sheet = np.vstack([np.hstack(list(row)) for row in np.split(tiles, 5)])
    cv2.imwrite(str(out), sheet[..., ::-1].repeat(2, 0).repeat(2, 1))


@app.command()
def curves(out: Path, runs: list[Path]) -> None:
    """Success during training, against frames and against minutes."""
    from matplotlib.figure import Figure
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    figure = Figure((10, 3.6), layout="constrained")
    by_frames, by_minutes = figure.subplots(1, 2, sharey=True)
    for run in runs:
        log = EventAccumulator(str(run), {"scalars": 0}).Reload()
        # Until the first episodes have had time to run out, only the lucky ones have ended.
        first = next(at for at, event in enumerate(log.Scalars("episodes/timeout")) if event.value)
        success = [100 * event.value for event in log.Scalars("episodes/success")[first:]]
        minutes = log.Scalars("minutes")[first:]
        by_frames.plot([event.step / 1e6 for event in minutes], success, label=run.name, linewidth=1)
        by_minutes.plot([event.value for event in minutes], success, linewidth=1)
    by_frames.set(xlabel="million frames", ylabel="simulated success in training, %", xscale="log", ylim=(0, 100))
    by_minutes.set(xlabel="minutes")
    by_frames.legend()
    for axes in (by_frames, by_minutes):
        axes.grid(alpha=0.3)
    figure.savefig(out, dpi=100)


@app.command()
def site(out: Path, loop: Path) -> None:
    """From the folder of `bench loop`: frames that the robot recorded, over first views of the fitted offices."""
    paths = sorted(loop.glob("robot/episodes/*.mcap"))
    episodes = [read_episode(path) for path in paths[:: len(paths) // COLUMNS][:COLUMNS]]
    recorded = [episode.steps[len(episode.steps) // 2].image for episode in episodes]
    with closing(Batch(read_settings(next(loop.glob("hub/finetune/*/site.toml")), SimSettings), COLUMNS)) as batch:
        batch.step()
        sheet = np.vstack([np.hstack(list(row)) for row in (recorded, batch.image)])
    cv2.imwrite(str(out), sheet[..., 2::-1].repeat(2, 0).repeat(2, 1))


if __name__ == "__main__":
    app()
