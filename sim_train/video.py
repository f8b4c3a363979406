"""Draws recordings as an H.264 video: what the policy saw, beside the robot's path from above."""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import av
import cv2
import numpy as np

from policy.actions import ACTIONS, STEP_S
from policy.body import RADIUS_M
from policy.durable import partial_in, sync_to_disk
from policy.episode import Episode, Outcome, Step
from policy.errors import InputError

if TYPE_CHECKING:  # it needs numba, which a 32-bit robot lacks
    from sim_train.world.plan import FloorPlan

PLAN_PX = 600
VIEW_PX = (400, 300)
BAR_PX = 40
GOAL_PX, GOAL_MARGIN_PX = 96, 8
SIZE = (VIEW_PX[0] + PLAN_PX, PLAN_PX + BAR_PX)
SPEED_UP = 2
FPS = round(SPEED_UP / STEP_S)
HOLD_S = 2
WHITE, PATH, ODOMETRY, TARGET = (255, 255, 255), (0, 90, 220), (240, 140, 0), (0, 160, 60)
GROUND_LEGEND = ("path", PATH), ("odometry", ODOMETRY), ("target", TARGET)

Legend = tuple[tuple[str, tuple[int, int, int]], ...]


class Take(NamedTuple):
    """What a recording cannot know: where it was made, the true path (time, x, y, yaw), and the verdict."""

    title: str
    plan: "FloorPlan | None"  # PLAN_PX square; without one there is no target either
    target: tuple[float, float]
    trail: np.ndarray
    verdict: str


def write_video(path: Path, frames: Iterable[np.ndarray]) -> None:
    """An MP4 that browsers and ordinary players show."""
    with av.open(str(path), "w", format="mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate=FPS, options={"preset": "veryfast", "crf": "24"})
        (stream.width, stream.height), stream.pix_fmt = SIZE, "yuv420p"
        for frame in frames:
            # Left to the encoder, this conversion adds 40% to its time.
            planes = np.asarray(cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())


def length(episode: Episode) -> int:
    """How many `pictures` it gives."""
    return len(episode.steps) + HOLD_S * FPS if episode.steps else 0


def pictures(episode: Episode, take: Take) -> Iterator[np.ndarray]:
    """One RGB picture a step, and then the last one held with the verdict."""
    if not episode.steps:
        return
    times_s = [step.time_s for step in episode.steps]
    true_path = np.column_stack([np.interp(times_s, take.trail[:, 0], values) for values in take.trail.T[1:]])
    believed = _odometry(episode, true_path[0])
    plan = take.plan
    paper, px_per_m, pixel = (plan.image, plan.pixels_per_m, plan.to_pixel) if plan else _grid(believed)
    true_px = np.array([pixel(x, y) for x, y, _ in true_path], np.int32)
    believed_px = np.array([pixel(point.real, point.imag) for point in believed], np.int32)
    legend = GROUND_LEGEND if plan else (("odometry, on a 1 m grid", WHITE),)
    for count, step in enumerate(episode.steps, 1):
        drawn, (x, y, yaw) = paper.copy(), true_path[count - 1]
        if plan:
            cv2.circle(drawn, pixel(*take.target), round(px_per_m), TARGET, 1, cv2.LINE_AA)
            cv2.polylines(drawn, [believed_px[:count]], False, ODOMETRY, 1, cv2.LINE_AA)
        cv2.polylines(drawn, [true_px[:count]], False, PATH, 2, cv2.LINE_AA)
        cv2.circle(drawn, pixel(x, y), max(round(RADIUS_M * px_per_m), 3), PATH, -1, cv2.LINE_AA)
        nose = pixel(x + RADIUS_M * math.cos(yaw), y + RADIUS_M * math.sin(yaw))
        cv2.line(drawn, pixel(x, y), nose, WHITE, 2, cv2.LINE_AA)
        heading = f"{take.title}    {step.time_s - times_s[0]:.1f} s, shown at {SPEED_UP}x"
        yield _compose(step, episode.beginning.goal, drawn, f"{heading}    {_doing(step)}", legend)
    closing = f"{heading}    {take.verdict.replace('_', ' ').upper()}"
    yield from [_compose(step, episode.beginning.goal, drawn, closing, legend)] * (HOLD_S * FPS)


def film(episode: Episode, path: Path, watch: Callable[[Iterator[np.ndarray]], Iterable[np.ndarray]] = iter) -> None:
    """A video from a recording alone, in which odometry stands in for the truth. `watch` may show progress."""
    if not episode.steps:
        raise InputError("the episode has no steps to show")
    trail = np.array([(step.time_s, *step.pose) for step in episode.steps])
    outcome = episode.ending.outcome
    verdict = 'claims "found"' if outcome is Outcome.FOUND else outcome.value
    take, partial = Take(episode.beginning.policy_name[:24], None, (0, 0), trail, verdict), partial_in(path.parent)
    try:
        write_video(partial, watch(pictures(episode, take)))
        sync_to_disk(partial)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def _grid(points: np.ndarray) -> tuple[np.ndarray, float, Callable[[float, float], tuple[int, int]]]:
    """Squared paper that holds all of `points`, which are complex numbers; its scale; and the pixel of a point."""
    side_m = max(np.ptp(points.real), np.ptp(points.imag), 3.0) + 1.0
    left_m = (points.real.min() + points.real.max() - side_m) / 2
    top_m = (points.imag.min() + points.imag.max() + side_m) / 2
    paper, scale = np.full((PLAN_PX, PLAN_PX, 3), 245, np.uint8), PLAN_PX / side_m
    metres = np.arange(PLAN_PX + 1) / scale
    paper[:, np.diff(np.floor(left_m + metres)) != 0] = paper[np.diff(np.floor(top_m - metres)) != 0] = 210
    return paper, scale, lambda x, y: (round((x - left_m) * scale), round((top_m - y) * scale))


def _odometry(episode: Episode, start: np.ndarray) -> np.ndarray:
    """The recorded path as complex numbers, moved and turned so that it begins at `start`."""
    x, y, yaw = np.array([step.pose for step in episode.steps]).T
    return complex(*start[:2]) + (x - x[0] + 1j * (y - y[0])) * np.exp(1j * (start[2] - yaw[0]))


def _doing(step: Step) -> str:
    if step.found:
        return '"found"'
    name = (
        ACTIONS[step.action].name if 0 <= step.action < len(ACTIONS) else "{:.2f} m/s {:.2f} rad/s".format(*step.chosen)
    )
    return name.replace("_", " ") + (" (guarded)" if step.carried_out != step.chosen else "")


def inset_goal(view: np.ndarray, goal: np.ndarray) -> None:
    """Draws the picture of the target into the view's upper right corner."""
    top, left = GOAL_MARGIN_PX, view.shape[1] - GOAL_PX - GOAL_MARGIN_PX
    view[top - 2 : top + GOAL_PX + 2, left - 2 : left + GOAL_PX + 2] = WHITE
    view[top : top + GOAL_PX, left : left + GOAL_PX] = cv2.resize(goal, (GOAL_PX, GOAL_PX))
    _label(view, "target", left + 1, top + GOAL_PX + 19, WHITE)


def _compose(step: Step, goal: np.ndarray | None, plan: np.ndarray, caption: str, legend: Legend) -> np.ndarray:
    canvas = np.full((SIZE[1], SIZE[0], 3), 30, np.uint8)
    nearness = step.image[..., 3]
    depth = cv2.applyColorMap(nearness, cv2.COLORMAP_TURBO)[..., ::-1] * (nearness[..., None] > 0)
    width, height = VIEW_PX
    for row, (name, view) in enumerate((("camera", step.image[..., :3]), ("depth: red is near", depth))):
        top = BAR_PX + row * height
        canvas[top : top + height, :width] = cv2.resize(view, VIEW_PX, interpolation=cv2.INTER_NEAREST)
        _label(canvas, name, 8, top + 20, WHITE)
    if goal is not None:
        inset_goal(canvas[BAR_PX + height :, :width], goal)  # over the depth, which leaves the colours to compare
    canvas[BAR_PX:, width:] = plan
    _label(canvas, caption, 8, 26, WHITE)
    left = SIZE[0] - 220
    for name, colour in legend:
        left += _label(canvas, name, left, 26, colour) + 14
    return canvas


def _label(canvas: np.ndarray, text: str, left: int, baseline: int, colour: tuple[int, int, int]) -> int:
    """Gives the text's width."""
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.55, 1)
    cv2.rectangle(canvas, (left - 3, baseline - height - 3), (left + width + 3, baseline + 6), (30, 30, 30), -1)
    cv2.putText(canvas, text, (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)
    return width
