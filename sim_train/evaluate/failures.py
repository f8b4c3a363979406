"""A picture of a failed episode: its path on the floor plan, beside the last things that it saw."""

from collections import deque
from pathlib import Path

import cv2
import numpy as np

from policy.body import RADIUS_M
from sim_train.evaluate.report import Result
from sim_train.sim.batch import Batch
from sim_train.sim.judge import FOUND_M
from sim_train.world.plan import floor_plan
from sim_train.world.scene import offset

PLAN_PX = 720
FRAMES = 6
FRAME_PX = 160, PLAN_PX // FRAMES
TITLE_PX = 32
GOAL_PX = 96
PATH, REFUSED, START, END, TARGET = (40, 110, 230), (255, 150, 0), (0, 160, 0), (220, 0, 0), (200, 0, 200)


class Trace:
    """What a batch of one went through in an episode."""

    def __init__(self, batch: Batch, goal: np.ndarray | None = None) -> None:
        self._batch, self._goal = batch, goal
        self._path: list[tuple[float, float, bool]] = []
        self._frames: deque[np.ndarray] = deque(maxlen=FRAMES)
        self.note()

    def note(self) -> None:
        robot = self._batch.state.robots[0]
        self._path.append((robot["x"], robot["y"], robot["blocked"] == 1))
        self._frames.append(self._batch.image[0].copy())

    def save(self, folder: Path, result: Result) -> None:
        picture = np.pad(np.hstack((self._plan(), self._film())), ((TITLE_PX, 0), (0, 0), (0, 0)))
        title = (
            f"seed {result.seed}: {result.outcome.replace('_', ' ')} after {result.steps} steps (simulated); "
            f"drove {result.driven_m:.1f} m, shortest {result.shortest_m:.1f} m"
        )
        cv2.putText(picture, title, (8, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1, cv2.LINE_AA)
        encoded = cv2.imencode(".png", picture[..., ::-1])[1]
        (folder / f"{result.outcome}-{result.seed}.png").write_bytes(encoded.tobytes())

    def _plan(self) -> np.ndarray:
        scene, robot = self._batch.scene(0), self._batch.state.robots[0]
        plan, info = floor_plan(scene, PLAN_PX), scene.info[0]
        points = [plan.to_pixel(x, y) for x, y, _ in self._path]
        cv2.polylines(plan.image, [np.array(points)], False, PATH, 1, cv2.LINE_AA)
        for point, (_, _, refused) in zip(points, self._path, strict=True):
            if refused:
                cv2.circle(plan.image, point, 3, REFUSED, -1, cv2.LINE_AA)
        target = plan.to_pixel(info["target_x"], info["target_y"])
        for centre, radius_m, colour in (
            (points[0], 0.1, START),
            (points[-1], RADIUS_M, END),
            (target, FOUND_M, TARGET),
        ):
            cv2.circle(plan.image, centre, round(radius_m * plan.pixels_per_m), colour, 1, cv2.LINE_AA)
        ahead = plan.to_pixel(*offset((robot["x"], robot["y"], robot["yaw"]), 2 * RADIUS_M, 0.0)[:2])
        cv2.line(plan.image, points[-1], ahead, END, 1, cv2.LINE_AA)
        if self._goal is not None:
            plan.image[:GOAL_PX, -GOAL_PX:] = cv2.resize(
                self._goal, (GOAL_PX, GOAL_PX), interpolation=cv2.INTER_NEAREST
            )
        return plan.image

    def _film(self) -> np.ndarray:
        """Colour beside nearness, with the newest at the bottom."""
        frames = np.vstack([cv2.resize(frame, FRAME_PX, interpolation=cv2.INTER_NEAREST) for frame in self._frames])
        film = np.hstack((frames[..., :3], frames[..., [3, 3, 3]]))
        return np.pad(film, ((PLAN_PX - len(film), 0), (0, 0), (0, 0)))
