"""Draws recordings as an H.264 video: what the policy saw, beside the robot's path on the floor plan."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from policy.actions import ACTIONS, STEP_S
from policy.body import RADIUS_M
from policy.episode import Episode, Step
from sim_train.world.plan import FloorPlan

PLAN_PX = 600
VIEW_PX = (400, 300)
BAR_PX = 40
SIZE = (VIEW_PX[0] + PLAN_PX, PLAN_PX + BAR_PX)
SPEED_UP = 2
FPS = round(SPEED_UP / STEP_S)
HOLD_S = 2
WHITE, PATH, ODOMETRY, TARGET = (255, 255, 255), (0, 90, 220), (240, 140, 0), (0, 160, 60)


class Take(NamedTuple):
    """What a recording cannot know: where it was made, the true path (time, x, y, yaw), and the verdict."""

    title: str
    plan: FloorPlan  # PLAN_PX square
    target: tuple[float, float]
    trail: np.ndarray
    verdict: str


def write_video(path: Path, frames: Iterable[np.ndarray]) -> None:
    """An MP4 that browsers and ordinary players show."""
    with av.open(str(path), "w", format="mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate=FPS, options={"preset": "veryfast", "crf": "24"})
        (stream.width, stream.height), stream.pix_fmt = SIZE, "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def pictures(episode: Episode, take: Take) -> Iterator[np.ndarray]:
    """One RGB picture a step, and then the last one held with the verdict."""
    if not episode.steps:
        return
    plan, pixel, px_per_m = take.plan, take.plan.to_pixel, take.plan.pixels_per_m
    times_s = [step.time_s for step in episode.steps]
    true_path = np.column_stack([np.interp(times_s, take.trail[:, 0], values) for values in take.trail.T[1:]])
    true_px = np.array([pixel(x, y) for x, y, _ in true_path], np.int32)
    believed_px = np.array([pixel(point.real, point.imag) for point in _odometry(episode, true_path[0])], np.int32)
    for count, step in enumerate(episode.steps, 1):
        drawn, (x, y, yaw) = plan.image.copy(), true_path[count - 1]
        cv2.circle(drawn, pixel(*take.target), round(px_per_m), TARGET, 1, cv2.LINE_AA)
        cv2.polylines(drawn, [believed_px[:count]], False, ODOMETRY, 1, cv2.LINE_AA)
        cv2.polylines(drawn, [true_px[:count]], False, PATH, 2, cv2.LINE_AA)
        cv2.circle(drawn, pixel(x, y), max(round(RADIUS_M * px_per_m), 3), PATH, -1, cv2.LINE_AA)
        nose = pixel(x + RADIUS_M * math.cos(yaw), y + RADIUS_M * math.sin(yaw))
        cv2.line(drawn, pixel(x, y), nose, WHITE, 2, cv2.LINE_AA)
        heading = f"{take.title}    {step.time_s - times_s[0]:.1f} s, shown at {SPEED_UP}x"
        yield _compose(step, drawn, f"{heading}    {_doing(step)}")
    yield from [_compose(step, drawn, f"{heading}    {take.verdict.replace('_', ' ').upper()}")] * (HOLD_S * FPS)


def _odometry(episode: Episode, start: np.ndarray) -> np.ndarray:
    """The recorded path as complex numbers, moved and turned so that it begins at `start`."""
    x, y, yaw = np.array([step.pose for step in episode.steps]).T
    return complex(*start[:2]) + (x - x[0] + 1j * (y - y[0])) * np.exp(1j * (start[2] - yaw[0]))


def _doing(step: Step) -> str:
    if step.found:
        return '"found"'
    return ACTIONS[step.action].name.replace("_", " ") + (" (guarded)" if step.carried_out != step.chosen else "")


def _compose(step: Step, plan: np.ndarray, caption: str) -> np.ndarray:
    canvas = np.full((SIZE[1], SIZE[0], 3), 30, np.uint8)
    nearness = step.image[..., 3]
    depth = cv2.applyColorMap(nearness, cv2.COLORMAP_TURBO)[..., ::-1] * (nearness[..., None] > 0)
    width, height = VIEW_PX
    for row, (name, view) in enumerate((("camera", step.image[..., :3]), ("depth: red is near", depth))):
        top = BAR_PX + row * height
        canvas[top : top + height, :width] = cv2.resize(view, VIEW_PX, interpolation=cv2.INTER_NEAREST)
        _label(canvas, name, 8, top + 20, WHITE)
    canvas[BAR_PX:, width:] = plan
    _label(canvas, caption, 8, 26, WHITE)
    for column, (name, colour) in enumerate((("path", PATH), ("odometry", ODOMETRY), ("target", TARGET))):
        _label(canvas, name, SIZE[0] - 220 + (0, 55, 150)[column], 26, colour)
    return canvas


def _label(canvas: np.ndarray, text: str, left: int, baseline: int, colour: tuple[int, int, int]) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.55, 1)
    cv2.rectangle(canvas, (left - 3, baseline - height - 3), (left + width + 3, baseline + 6), (30, 30, 30), -1)
    cv2.putText(canvas, text, (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)
