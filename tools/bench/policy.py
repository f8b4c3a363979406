"""Times one control step from camera frame to wheel command, and inference beside PyTorch and ONNX Runtime."""

import itertools
import math
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quant_pre_process, quantize_dynamic
from rich.console import Console
from rich.progress import track
from torch import Tensor

from drivers import xtion
from drivers.kobuki.commands import drive
from policy import body
from policy.actions import FORWARD_MPS, STEP_S
from policy.goal import GOAL_SHAPE
from policy.guard import Guard, GuardSettings, Pose
from policy.observation import image_input, shrink
from policy.runtime import Policy, load_policy
from sim_train.networks.drqn import Drqn
from sim_train.networks.export import load_network

LAP_STEPS = 80
LAP_TURN_RADPS = 2 * math.pi / (LAP_STEPS * STEP_S)
ROOM_HALF_M = 2.0
MOTION = np.array([FORWARD_MPS, LAP_TURN_RADPS] * 2, np.float32)
GOAL = np.random.default_rng(0).integers(0, 256, GOAL_SHAPE, np.uint8)  # for a policy that takes one
ROUNDS = 10  # the contestants take turns, so that a busy moment slows all alike
WARM_UP_STEPS = 10

Frame = tuple[np.ndarray, np.ndarray, Pose]
Steps = Iterator[object]  # each `next` does one step, and carries its own state to the following one


def bench_policy(name_or_path: str | None, steps: int) -> dict[str, Any]:
    """Times in milliseconds, on one thread."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    policy, network = load_policy(name_or_path), OneStep(load_network(name_or_path)).eval()
    frames = [_frame(step) for step in range(LAP_STEPS)]
    images = [image_input(*shrink(rgb, depth_mm, policy.width, policy.height)) for rgb, depth_mm, _ in frames]
    as_float, as_int8 = _onnx_sessions(network, images[0])
    contestants = {
        "frame_to_command": _control_steps(policy, frames),
        "inference": _tflite_steps(policy, images),
        "pytorch_eager": _pytorch_steps(network, images),
        "onnxruntime": _onnx_steps(as_float, images, policy),
        "onnxruntime_int8": _onnx_steps(as_int8, images, policy),
    }
    times_ms: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in track(range(ROUNDS), "Timing", console=Console(stderr=True), auto_refresh=False, transient=True):
        for name, contestant in contestants.items():
            times_ms[name] += [_time_ms(contestant) for _ in range(WARM_UP_STEPS + steps // ROUNDS)][WARM_UP_STEPS:]
    timings = {
        name: {"p50_ms": float(np.median(times)), "p99_ms": float(np.percentile(times, 99))}
        for name, times in times_ms.items()
    }
    speedup = timings["pytorch_eager"]["p50_ms"] / timings["inference"]["p50_ms"]
    return {"policy": policy.name, "steps": len(times_ms["inference"]), "timings": timings, "times_pytorch": speedup}


def _time_ms(steps: Steps) -> float:
    start_s = time.perf_counter()
    next(steps)
    return (time.perf_counter() - start_s) * 1e3


def _frame(step: int) -> Frame:
    """What the camera sees on a lap of a square room, with one depth reading in twenty missing."""
    generator = np.random.default_rng(step)
    yaw, radius_m = step * STEP_S * LAP_TURN_RADPS, FORWARD_MPS / LAP_TURN_RADPS
    x, y = radius_m * math.sin(yaw), -radius_m * math.cos(yaw)
    focal_px = GuardSettings().focal_px(xtion.WIDTH)
    left, up = ((size / 2 - 0.5 - np.arange(size)) / focal_px for size in (xtion.WIDTH, xtion.HEIGHT))
    rays = np.array([math.cos(yaw) - left * math.sin(yaw), math.sin(yaw) + left * math.cos(yaw)])
    wall_m = ((np.copysign(ROOM_HALF_M, rays) - [[x], [y]]) / rays).min(0)
    depth_m = np.minimum(wall_m, np.where(up < 0, -body.CAMERA_HEIGHT_M / up, np.inf)[:, None])
    depth_mm = (1000 * depth_m * (generator.random(depth_m.shape) > 0.05)).astype(np.uint16)
    return generator.integers(0, 256, (*depth_mm.shape, 3), np.uint8), depth_mm, (x, y, yaw)


def _control_steps(policy: Policy, frames: list[Frame]) -> Steps:
    guard, memory = Guard(GuardSettings(), policy.width, policy.height), policy.blank_memory()
    for rgb, depth_mm, pose in itertools.cycle(frames):
        rgb, depth_mm = shrink(rgb, depth_mm, policy.width, policy.height)
        decision, memory = policy.step(image_input(rgb, depth_mm), MOTION, memory, GOAL)
        guard.observe(depth_mm, pose)
        # The guard has nothing to check in a turn on the spot, which would flatter the time.
        yield drive(*guard.limit(decision.v_mps or FORWARD_MPS, decision.w_radps, pose))


def _tflite_steps(policy: Policy, images: list[np.ndarray]) -> Steps:
    memory = policy.blank_memory()
    for image in itertools.cycle(images):
        decision, memory = policy.step(image, MOTION, memory, GOAL)
        yield decision.action


class OneStep(torch.nn.Module):
    """The float network with the exported model's inputs and outputs."""

    def __init__(self, network: Drqn) -> None:
        super().__init__()
        self.network = network.requires_grad_(False)
        self.first = torch.zeros(1, 1, dtype=torch.bool)
        self.goal = torch.from_numpy(GOAL)[None]  # ONNX Runtime encodes it only once, which favours that peer

    def forward(self, image: Tensor, motion: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, ...]:
        match = self.network.match(image[None], self.goal)[None]
        outputs, memory = self.network(image[None, None], motion[None, None], self.first, (h, c), match)
        return self.network.actor.answer(outputs), self.network.claim_logit(outputs), *memory


@torch.inference_mode()
def _pytorch_steps(step: OneStep, images: list[np.ndarray]) -> Steps:
    motion, (h, c) = torch.from_numpy(MOTION), step.network.blank_memory(1)
    for image in itertools.cycle(images):
        q, _, h, c = step(torch.from_numpy(image), motion, h, c)
        yield int(q.argmax())


def _onnx_sessions(step: OneStep, image: np.ndarray) -> list[onnxruntime.InferenceSession]:
    """The network in float, and with int8 matrix products."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    example = torch.from_numpy(image), torch.from_numpy(MOTION), *step.network.blank_memory(1)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns of every shape that it fixes
        as_float, prepared, as_int8 = (str(Path(folder, f"{name}.onnx")) for name in ("float", "prepared", "int8"))
        torch.onnx.export(step, example, as_float, input_names=["image", "motion", "h", "c"], dynamo=False)
        quant_pre_process(as_float, prepared, skip_symbolic_shape=True)
        quantize_dynamic(prepared, as_int8, op_types_to_quantize=["MatMul"])
        return [onnxruntime.InferenceSession(path, options) for path in (as_float, as_int8)]


def _onnx_steps(session: onnxruntime.InferenceSession, images: list[np.ndarray], policy: Policy) -> Steps:
    h, c = policy.blank_memory()
    for image in itertools.cycle(images):
        q, _, h, c = session.run(None, {"image": image, "motion": MOTION, "h": h, "c": c})
        yield int(q.argmax())
