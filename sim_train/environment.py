"""The simulator as Gymnasium environments, single and batched.

Observation: `image`, uint8 (height, width, 4), and `motion`, float32 (4,), as `policy.observation` defines them.
With `objects=True` there is also `goal`, uint8 (48, 48, 3): the photo of the object to find, for the whole episode.
Action: 0 to 8 are `policy.actions.ACTIONS`, and 9 claims that the target is found.
Reward: the sum of the terms in `sim_train.sim.rewards`.
Ending: success, collision and false claim terminate; running out of steps truncates. `info["outcome"]` says which.
"""

import os
from collections.abc import Sequence
from typing import Any

import cv2
import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from policy.actions import ACTIONS, STEP_S
from policy.body import RADIUS_M
from policy.errors import InputError
from policy.goal import GOAL_SHAPE
from policy.observation import MOTION_SIZE
from sim_train.overrides import overridden
from sim_train.sim import state as st
from sim_train.sim.batch import Batch
from sim_train.sim.photos import Photographer
from sim_train.sim.settings import SimSettings
from sim_train.world.plan import floor_plan
from sim_train.world.presets import FIRST_UNSEEN_SEED
from sim_train.world.scene import offset

CLAIM = len(ACTIONS)
COMMANDS = np.array([*((action.v_mps, action.w_radps, 0) for action in ACTIONS), (0, 0, 1)], np.float32)
OUTCOME_NAMES = np.array(st.OUTCOME_NAMES, object)
MOTION_LIMIT = 2.0
PICTURE_PX = 360
METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": round(1 / STEP_S)}

Observation = dict[str, np.ndarray]


def _batch(envs: int, threads: int | None, render_mode: str | None, keywords: dict[str, Any]) -> Batch:
    if render_mode not in (None, *METADATA["render_modes"]):
        raise InputError(f"render_mode is rgb_array or None, not {render_mode!r}")
    if envs < 1 or (threads is not None and threads < 1):
        raise InputError("num_envs and threads are at least 1")
    changes = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in keywords.items()}
    return Batch(overridden(SimSettings(), changes), envs, threads=threads)


class _Observer:
    """Gives a batch's observations as its own arrays, which the next step overwrites."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._photographer = Photographer(batch.settings) if batch.settings.objects else None
        self._goal = np.zeros((batch.envs if self._photographer else 0, *GOAL_SHAPE), np.uint8)
        self._goal_seeds = np.full(batch.envs, -1)
        self.space = spaces.Dict(
            image=spaces.Box(0, 255, batch.image.shape[1:], np.uint8),
            motion=spaces.Box(-MOTION_LIMIT, MOTION_LIMIT, (MOTION_SIZE,), np.float32),
        )
        if self._photographer:
            self.space["goal"] = spaces.Box(0, 255, GOAL_SHAPE, np.uint8)

    def observe(self) -> Observation:
        seen = {"image": self._batch.image, "motion": self._batch.signals.motion}
        if self._photographer:
            seeds = self._batch.state.views.scenes.info["seed"]
            for env in np.flatnonzero(seeds != self._goal_seeds):
                self._goal[env], self._goal_seeds[env] = self._photographer.goal(int(seeds[env])), seeds[env]
            seen["goal"] = self._goal
        return seen

    def close(self) -> None:
        if self._photographer:
            self._photographer.close()


def _office(seed: int | None, generator: np.random.Generator) -> int:
    """A given seed is the office's own. A drawn one is never the benchmark's."""
    return int(generator.integers(FIRST_UNSEEN_SEED) if seed is None else seed)


def _refuse_options(options: dict[str, Any] | None) -> None:
    if options:
        raise InputError(f"reset takes no options, but was given {', '.join(options)}")


def _picture(batch: Batch, env: int) -> np.ndarray:
    """The camera's colour picture beside the robot on the floor plan."""
    robot, plan = batch.state.robots[env], floor_plan(batch.scene(env), PICTURE_PX)
    pose = robot["x"], robot["y"], robot["yaw"]
    centre, nose = (plan.to_pixel(*offset(pose, ahead_m, 0.0)[:2]) for ahead_m in (0.0, 2 * RADIUS_M))
    cv2.circle(plan.image, centre, round(RADIUS_M * plan.pixels_per_m), (40, 110, 230), -1, cv2.LINE_AA)
    cv2.line(plan.image, centre, nose, (40, 110, 230), 2, cv2.LINE_AA)
    size = PICTURE_PX * batch.settings.width // batch.settings.height, PICTURE_PX
    return np.hstack((cv2.resize(batch.image[env], size, interpolation=cv2.INTER_NEAREST)[..., :3], plan.image))


class OfficeEnv(gymnasium.Env):
    """One robot. The keywords are those of `SimSettings`, with a dict for each table within it."""

    metadata = METADATA

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self.render_mode, self.batch = render_mode, _batch(1, 1, render_mode, settings)
        self._observer = _Observer(self.batch)
        self.observation_space, self.action_space = self._observer.space, spaces.Discrete(len(COMMANDS))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        _refuse_options(options)
        super().reset(seed=seed)
        office = _office(seed, self.np_random)
        self.batch.seeds = iter((office,))
        self.batch.restart()
        return self._observation(), {"seed": office}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict]:
        if action not in range(len(COMMANDS)) if type(action) is int else action not in self.action_space:
            raise InputError(f"an action is a whole number from 0 to {CLAIM}, not {action!r}")
        signals, reward = self.batch.signals, 0.0
        if signals.outcome[0] == st.RUNNING:
            signals.command[0] = COMMANDS[int(action)]
            self.batch.step()
            reward = signals.reward.item()
        else:
            gymnasium.logger.warn("the episode has ended, so this step does nothing; call reset")
        outcome = signals.outcome.item()
        info = {"outcome": st.OUTCOME_NAMES[outcome]} if outcome != st.RUNNING else {}
        return self._observation(), reward, outcome not in (st.RUNNING, st.TIMEOUT), outcome == st.TIMEOUT, info

    def render(self) -> Any:
        return _picture(self.batch, 0) if self.render_mode else None

    def close(self) -> None:
        self._observer.close()
        self.batch.close()

    def _observation(self) -> Observation:
        return {key: array[0].copy() for key, array in self._observer.observe().items()}


class OfficeVectorEnv(VectorEnv):
    """Many robots, stepped by compiled threads. Each behaves as an `OfficeEnv` that is reset on the step after its end.

    With `copy=False` the observations are the simulator's own arrays, which the next step overwrites.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        threads: int | None = None,
        copy: bool = True,
        **settings: Any,
    ) -> None:
        self.num_envs, self.render_mode, self._copy = num_envs, render_mode, copy
        self.batch = _batch(num_envs, threads, render_mode, settings)
        self._observer = _Observer(self.batch)
        self.single_observation_space = self._observer.space
        self.single_action_space = spaces.Discrete(len(COMMANDS))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._generators: list[np.random.Generator] = []  # one each, so that no robot's offices depend on another's

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict]:
        """One seed S gives the environments S, S + 1 and so on."""
        _refuse_options(options)
        if not isinstance(seed, Sequence):
            super().reset(seed=seed)
            seed = [None if seed is None else seed + env for env in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise InputError(f"{self.num_envs} environments need as many seeds, not {len(seed)}")
        self._generators = [
            self._generators[env] if given is None and self._generators else seeding.np_random(given)[0]
            for env, given in enumerate(seed)
        ]
        offices = list(map(_office, seed, self._generators))
        self.batch.seeds = iter(offices)
        self.batch.restart()
        return self._observation(), {"seed": np.array(offices), "_seed": np.ones(self.num_envs, bool)}

    def step(self, actions: np.ndarray) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict]:
        if not self._generators:
            raise gymnasium.error.ResetNeeded("call reset before the first step")
        actions, signals, info = np.asarray(actions), self.batch.signals, {}
        whole = actions.shape == (self.num_envs,) and actions.dtype.kind in "iu"
        if not (whole and 0 <= actions.min() <= actions.max() <= CLAIM):
            raise InputError(f"the actions are {self.num_envs} whole numbers from 0 to {CLAIM}")
        signals.command[:] = COMMANDS[actions]
        beginning = signals.outcome != st.RUNNING
        if beginning.any():
            offices = np.zeros(self.num_envs, np.int64)
            offices[beginning] = [_office(None, self._generators[env]) for env in np.flatnonzero(beginning)]
            self.batch.seeds, info = iter(offices[beginning].tolist()), {"seed": offices, "_seed": beginning}
        self.batch.step()
        ended, truncated = signals.outcome != st.RUNNING, signals.outcome == st.TIMEOUT
        if ended.any():
            info |= {"outcome": OUTCOME_NAMES[signals.outcome], "_outcome": ended}
        return self._observation(), signals.reward.astype(np.float64), ended & ~truncated, truncated, info

    def render(self) -> Any:
        return tuple(_picture(self.batch, env) for env in range(self.num_envs)) if self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        self._observer.close()
        self.batch.close()

    def _observation(self) -> Observation:
        return {key: array.copy() if self._copy else array for key, array in self._observer.observe().items()}
