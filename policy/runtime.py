"""Loads a policy file, proves that it computes here what it did at export, and runs it a step at a time."""

import math
import os
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from policy.actions import ACTIONS, FORWARD_MPS, REVERSE_MPS, STEP_S, TURN_RADPS
from policy.claim import claims
from policy.errors import InputError
from policy.file import Manifest, PolicyFile, TensorSpec, read_policy_bytes, sha256, unpack
from policy.goal import GOAL_SHAPE
from policy.interpreter import Model, next_name
from policy.observation import MOTION_SIZE

SHIPPED = Path(__file__).parent / "shipped"
# A policy's outputs, by the one that says how to move.
OUTPUTS = {
    name: {name: TensorSpec("float32", (size,)), "found": TensorSpec("float32", (1,))}
    for name, size in (("q", len(ACTIONS)), ("speeds", 2))
}
GOAL = TensorSpec("uint8", GOAL_SHAPE)
NO_ACTION = -1

Memory = tuple[np.ndarray, ...]  # the manifest's state tensors, in its order, each float32 (1, size)


class Decision(NamedTuple):
    q: np.ndarray  # float32 (9,), or empty from a continuous policy
    action: int  # an index into ACTIONS, or NO_ACTION from a continuous policy
    v_mps: float
    w_radps: float
    found_logit: float
    found: bool


class Policy:
    """Holds no episode's state, so one serves any number of episodes, but only one thread at a time."""

    def __init__(self, data: bytes, path: Path) -> None:
        """`data` is the file's bytes, and `path` only names it."""
        contents = unpack(data, path)
        self.name, self.sha256, self.manifest = path.stem, sha256(data), contents.manifest
        if mismatch := _mismatch(self.manifest):
            raise InputError(f"{path}: does not fit this robot: {mismatch}")
        model = _proven_model(contents, path)
        self.height, self.width, planes = self.manifest.inputs["image"].shape
        self.uses_depth = planes == 4
        self.takes_goal = "goal" in self.manifest.inputs
        self._goal = model.index["goal"] if self.takes_goal else None
        self._interpreter = model.interpreter
        self.continuous = "speeds" in self.manifest.outputs
        self._move = _limited_speeds if self.continuous else _best_action
        self._image, self._motion, self._found = (model.index[name] for name in ("image", "motion", "found"))
        self._answer = model.index["speeds" if self.continuous else "q"]
        self._state = [model.index[name] for name in self.manifest.state]
        self._next_state = [model.index[next_name(name)] for name in self.manifest.state]

    def blank_memory(self) -> Memory:
        return tuple(np.zeros((1, *spec.shape), np.float32) for spec in self.manifest.state.values())

    def step(
        self, image: np.ndarray, motion: np.ndarray, memory: Memory, goal: np.ndarray | None = None
    ) -> tuple[Decision, Memory]:
        """Decides from `image`, uint8 (height, width, 4), and `motion` (4,), as policy.observation defines them.

        `goal` is uint8 `GOAL_SHAPE`, and is used only by a policy that `takes_goal`.
        """
        put, get = self._interpreter.set_tensor, self._interpreter.get_tensor
        if self.takes_goal:
            if goal is None:
                raise InputError(f"policy {self.name} looks for the object in a photo, and was given none")
            put(self._goal, goal[None])
        motion = np.asarray(motion, np.float32)[None]
        put(self._image, (image if self.uses_depth else _colour(image))[None])
        put(self._motion, motion)
        for index, value in zip(self._state, memory, strict=True):
            put(index, value)
        self._interpreter.invoke()
        answer, found_logit, next_memory = get(self._answer), get(self._found).item(), tuple(map(get, self._next_state))
        # Quantizing turns NaN into a number, so finite outputs say nothing of the motion or the state.
        numbers = np.concatenate((answer, motion, *memory, *next_memory), 1)[0]
        if not math.isfinite(found_logit + float(numbers.dot(numbers))):
            raise InputError(f"policy {self.name}: its motion input, outputs or state are not finite")
        return Decision(*self._move(answer[0]), found_logit, claims(found_logit)), next_memory


def _best_action(q: np.ndarray) -> tuple[np.ndarray, int, float, float]:
    action = int(q.argmax())
    return q, action, ACTIONS[action].v_mps, ACTIONS[action].w_radps


def _limited_speeds(speeds: np.ndarray) -> tuple[np.ndarray, int, float, float]:
    v_mps, w_radps = speeds.tolist()
    return speeds[:0], NO_ACTION, min(max(v_mps, -REVERSE_MPS), FORWARD_MPS), min(max(w_radps, -TURN_RADPS), TURN_RADPS)


def _colour(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGBA2RGB)  # many times faster than numpy's copy of a slice


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.tflite"))


def policy_path(name_or_path: str | Path | None = None) -> Path:
    """The file of a shipped policy's name, or the path itself. None is the shipped `default`."""
    given = "default" if name_or_path is None else str(name_or_path)
    if given in shipped_names():
        return SHIPPED / f"{given}.tflite"
    if not os.path.exists(given):
        raise InputError(f"{given}: no such policy file; the shipped policies are: {', '.join(shipped_names())}")
    return Path(given)


def load_policy(name_or_path: str | Path | None = None) -> Policy:
    path = policy_path(name_or_path)
    return Policy(read_policy_bytes(path), path)


def _mismatch(manifest: Manifest) -> str | None:
    if manifest.actions != ACTIONS:
        return "it was trained with other actions or speeds"
    if manifest.step_s != STEP_S:
        return f"it decides every {manifest.step_s} s, not every {STEP_S} s"
    if manifest.inputs.keys() - {"goal"} != {"image", "motion"}:
        return f"its inputs are {list(manifest.inputs)}, not image and motion, with or without goal"
    if manifest.inputs.get("goal", GOAL) != GOAL:
        return f"its goal input is not uint8 {GOAL_SHAPE}"
    image = manifest.inputs["image"]
    if image.dtype != "uint8" or image.shape[2:] not in ((3,), (4,)):
        return f"its image input is {image.dtype} {image.shape}, not uint8 with 3 or 4 planes"
    if manifest.inputs["motion"] != TensorSpec("float32", (MOTION_SIZE,)):
        return f"its motion input is not {MOTION_SIZE} floats"
    if manifest.outputs not in OUTPUTS.values():
        return f"its outputs are not q ({len(ACTIONS)} floats) or speeds (two), and found (one)"
    return None


def _proven_model(contents: PolicyFile, path: Path) -> Model:
    """A runtime can load a model and still compute it wrongly, without any error, so it is tried first."""
    manifest, known = contents.manifest, contents.known_answers
    outputs = manifest.outputs | {next_name(name): spec for name, spec in manifest.state.items()}
    try:
        model = Model(contents.model)
        if (model.inputs, model.outputs) != (manifest.inputs | manifest.state, outputs):
            raise InputError(f"{path}: the model's tensors are not those of its manifest")
        answers = model.run_sequence({name: known[name] for name in manifest.inputs}, list(manifest.state))
        for name, answer in answers.items():
            miss, allowed = np.abs(answer - known[name]).max(), manifest.tolerances[name]
            if not miss <= allowed:
                raise InputError(
                    f"{path}: fails its known-answer check in this TFLite runtime: "
                    f"{name} is off by {miss:.3g}, and {allowed:.3g} is allowed"
                )
    except KeyError as error:
        raise InputError(f"{path}: its known-answer check lacks {error}") from error
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{path}: this TFLite runtime cannot run it: {' '.join(str(error).split())}") from error
    return model
