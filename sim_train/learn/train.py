"""A run of training in a folder: it starts or resumes, logs, and keeps a checkpoint. Under torchrun, one of several."""

import ctypes
import math
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import msgspec
import torch
from torch import distributed

from policy.errors import InputError
from policy.folder_lock import locked_folder
from policy.observation import HEIGHT, WIDTH
from sim_train.learn import checkpoint as cp
from sim_train.learn.learner import Learner
from sim_train.learn.log import open_log
from sim_train.learn.settings import DEVICE_DEFAULTS, TrainSettings
from sim_train.learn.start import starting_network
from sim_train.networks.export import check_exportable
from sim_train.overrides import overridden


def prepare_device(name: str) -> torch.device:
    """`name` is cpu, cuda or auto."""
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device; use --device cpu")
    if name == "cpu" or not torch.cuda.is_available():
        if sys.platform == "linux":
            # Left alone, glibc hands each large activation back to the kernel, and faults it in again next time.
            for option in (-1, -3):  # M_TRIM_THRESHOLD, M_MMAP_THRESHOLD
                ctypes.CDLL(None).mallopt(option, 2**31 - 1)
        return torch.device("cpu")
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    return torch.device("cuda", torch.cuda.current_device())


def with_defaults(settings: TrainSettings, frames: int | None, envs: int | None) -> TrainSettings:
    return overridden(settings, {"frames": settings.frames or frames, "envs": settings.envs or envs})


def with_device_defaults(settings: TrainSettings, device_type: str) -> TrainSettings:
    """A rollout keeps every picture, so larger ones get fewer robots, and the same memory."""
    frames, envs = DEVICE_DEFAULTS[device_type]
    return with_defaults(
        settings, frames, min(envs, envs * WIDTH * HEIGHT // (settings.sim.width * settings.sim.height))
    )


def check_same_run(asked: TrainSettings, saved: TrainSettings, folder: Path, unchecked: tuple[str, ...]) -> None:
    """A run may be lengthened, or given another Unity player, but no other setting may change under it."""
    saved = overridden(saved, {"sim": {"unity": msgspec.to_builtins(asked.sim.unity)}})
    fixed = (key for key in asked.__struct_fields__ if key not in ("frames", *unchecked))
    if changed := [key for key in fixed if getattr(asked, key) != getattr(saved, key)]:
        raise InputError(f"{folder} holds a run with another {', '.join(changed)}; give a new --out to start afresh")


def train(
    asked: TrainSettings,
    folder: Path,
    device_name: str,
    learner_of: Callable[..., Learner] = Learner,
    unchecked: tuple[str, ...] = (),
) -> bool:
    """Trains until the run in `folder` has all its frames. Returns whether this process is the one that writes.

    The settings named in `unchecked` may differ from the checkpoint's.
    """
    device, path = prepare_device(device_name), folder / cp.NAME
    rank, processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    with ExitStack() as stack:
        if processes > 1:
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            stack.callback(distributed.destroy_process_group)
        saved = cp.load_checkpoint(path) if path.exists() else None
        if saved:
            settings = with_defaults(asked, saved.progress.settings.frames, saved.progress.settings.envs)
            check_same_run(settings, saved.progress.settings, folder, unchecked)
            progress, network = msgspec.structs.replace(saved.progress, settings=settings), saved.network()
        else:
            settings = with_device_defaults(asked, device.type)
            check_exportable(settings.network, settings.sim.width, settings.sim.height)
            progress, network = cp.Progress(settings), starting_network(settings)
        assert settings.frames and settings.envs
        if processes > 1:
            require_same_checkpoint(progress, device, folder)
        if progress.frames >= settings.frames:
            return rank == 0
        progress.device = f"{processes} x {torch.cuda.get_device_name(device) if device.type == 'cuda' else 'CPU'}"
        progress.note_renderer()
        if rank == 0:
            stack.enter_context(locked_folder(folder))
        print(f"Preparing {settings.envs} robots on {progress.device}.", file=sys.stderr)
        learner = learner_of(network, settings, device, (settings.seed, rank, progress.frames))
        stack.callback(learner.close)
        if saved:
            saved.restore(learner.trained, learner.optimiser)
        torch.manual_seed(hash((settings.seed, rank, progress.frames)))
        log = stack.enter_context(open_log(folder, progress)) if rank == 0 else None

        frames, saved_s = processes * settings.envs * settings.steps, time.monotonic()
        while progress.frames < settings.frames:
            began_s = time.monotonic()
            figures = learner.iterate(progress.frames / settings.frames)
            if not math.isfinite(figures["gradient"]):
                raise InputError(f"training diverged at {progress.frames:,} frames; lower the learning rate or rewards")
            now_s = time.monotonic()
            progress.frames, progress.minutes = progress.frames + frames, progress.minutes + (now_s - began_s) / 60
            if log:
                log.write(progress, figures | {"frames_per_s": frames / (now_s - began_s)})
                if now_s - saved_s >= settings.checkpoint_s or progress.frames >= settings.frames:
                    cp.save_checkpoint(path, progress, learner.trained, learner.optimiser)
                    saved_s = now_s
        if processes > 1:
            require_equal_weights(learner)
    return rank == 0


def same_everywhere(values: torch.Tensor) -> bool:
    extremes = torch.stack((values, -values))
    distributed.all_reduce(extremes, distributed.ReduceOp.MAX)
    return bool((extremes[0] == -extremes[1]).all())


def require_same_checkpoint(progress: cp.Progress, device: torch.device, folder: Path) -> None:
    if not same_everywhere(torch.tensor([progress.frames], device=device)):
        raise InputError(f"the machines hold different checkpoints; share {folder}, or copy it from the first machine")


def require_equal_weights(learner: Learner) -> None:
    if not same_everywhere(torch.cat([weight.detach().flatten() for weight in learner.trained.parameters()])):
        raise RuntimeError("the processes' weights have drifted apart")
