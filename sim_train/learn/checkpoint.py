"""A run's checkpoint: one safetensors file with the weights, the optimiser's state, the settings and the progress."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from policy.durable import write_atomically
from policy.errors import InputError
from sim_train.learn.settings import TrainSettings
from sim_train.networks.drqn import Drqn
from sim_train.sim.batch import drawn_by

FORMAT_VERSION = 1
NAME = "checkpoint.safetensors"


class Progress(msgspec.Struct):
    settings: TrainSettings
    frames: int = 0
    minutes: float = 0.0
    device: str = ""
    renderer: str = ""  # what really drew, as `drawn_by` names it; several are joined by +

    def note_renderer(self) -> None:
        """Call at each sitting, since a run may be resumed with another player."""
        self.renderer = "+".join(sorted({*self.renderer.split("+"), drawn_by(self.settings.sim)} - {""}))


class Checkpoint(NamedTuple):
    progress: Progress
    tensors: dict[str, Tensor]

    def under(self, prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): value for name, value in self.tensors.items() if name.startswith(prefix)}

    def network(self) -> Drqn:
        settings = self.progress.settings
        network = Drqn(settings.network, settings.sim.width, settings.sim.height)
        network.load_state_dict(self.under("weights.network."))
        return network

    def restore(self, trained: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        trained.load_state_dict(self.under("weights."))
        for name, parameter in trained.named_parameters():
            # The fused optimiser needs its moments laid out as the parameter is.
            optimiser.state[parameter] = {
                key: value.to(parameter.device) if key == "step" else torch.empty_like(parameter).copy_(value)
                for key, value in self.under(f"optimiser.{name}.").items()
            }


def save_checkpoint(path: Path, progress: msgspec.Struct, trained: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    tensors = {f"weights.{name}": value for name, value in trained.state_dict().items()}
    for name, parameter in trained.named_parameters():
        tensors |= {f"optimiser.{name}.{key}": value for key, value in optimiser.state[parameter].items()}
    metadata = {"format_version": str(FORMAT_VERSION), "progress": msgspec.json.encode(progress).decode()}
    tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def load_checkpoint(path: Path, kind: type = Progress) -> Checkpoint:
    """`path` is a checkpoint, or the folder of a run. A study keeps its own `kind` of progress."""
    path = path / NAME if path.is_dir() else path
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata["format_version"] != str(FORMAT_VERSION):
                raise InputError(f"{path}: format {metadata['format_version']} is newer than this turtleseek; upgrade")
            progress: Progress = msgspec.json.decode(metadata["progress"], type=kind)
            return Checkpoint(progress, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such checkpoint") from error
    except (safetensors.SafetensorError, KeyError, msgspec.MsgspecError) as error:
        raise InputError(f"{path}: not a whole turtleseek checkpoint ({error})") from error


def load_checkpoint_network(path: Path) -> Drqn:
    return load_checkpoint(Path(path)).network()
