"""Writes a DRQN as an int8 policy file, and reads one back for further training."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.torch
import torch

from policy.actions import ACTIONS, STEP_S
from policy.errors import InputError
from policy.file import (
    FORMAT_VERSION,
    MAX_BYTES,
    Arrays,
    Manifest,
    PolicyFile,
    read_policy_bytes,
    sha256,
    unpack,
    write_policy_file,
)
from policy.goal import goal_input
from policy.interpreter import Model, next_name
from policy.runtime import OUTPUTS, policy_path
from sim_train.networks.actors import SPEEDS
from sim_train.networks.drqn import Drqn
from sim_train.networks.lowering import STATE, lower, measure_ceilings
from sim_train.networks.settings import NetworkSettings

CHECK_STEPS = 6
TOLERANCE_FACTOR = 4  # runtimes round differently, by about as much as int8 differs from float
SMALLEST_TOLERANCE = 0.005
# A softmax hides rounding on most steps and magnifies it on a few, so six steps say little of its size.
EXTRA_TOLERANCE = {"speeds": 0.1}
WORST_SHARE, WORST_ERROR = 0.15, 0.02  # a mean error past these is a different network, not rounding
SPARE_BYTES = 1 << 20  # biases, scales, the float layers and the manifest


def check_exportable(settings: NetworkSettings, width: int, height: int) -> None:
    """Refuses a network that could be trained but not exported, by exporting an untrained one in memory."""
    _check_size(settings, width, height)
    images = np.random.default_rng(0).integers(0, 256, (CHECK_STEPS, height, width, 4), np.uint8)
    _convert(_new_network(settings, width, height), images, None, {})


def _check_size(settings: NetworkSettings, width: int, height: int) -> None:
    patch = settings.patch
    if min(width, height) < patch or width % patch or height % patch:
        raise InputError(f"a {width}x{height} image cannot be exported: each side must be a multiple of {patch}")
    with torch.device("meta"):
        parameters = sum(weight.numel() for weight in Drqn(settings, width, height).parameters())
    size = 3 * parameters + CHECK_STEPS * width * height * 4 + SPARE_BYTES  # each weight as int8 and as float16
    if size > MAX_BYTES:
        raise InputError(
            f"this network would export to {size / 2**20:.0f} MiB, and a policy file may hold {MAX_BYTES >> 20}; "
            "make the image or the layers smaller"
        )


def export_policy(
    network: Drqn, path: Path, calibration_images: np.ndarray, origin: dict[str, Any], goals: np.ndarray | None = None
) -> None:
    """`calibration_images`, uint8 (n, height, width, 4), set the convolutions' ranges: give some hundreds, varied.

    For a network with a goal, `goals` has a picture for each. By default that is the image's own middle.
    """
    _check_size(network.settings, network.width, network.height)
    shape, expected = calibration_images.shape, (network.height, network.width, 4)
    if calibration_images.dtype != np.uint8 or shape[1:] != expected or not shape[0]:
        raise InputError(f"calibration needs uint8 images of shape {expected}, not {calibration_images.dtype} {shape}")
    write_policy_file(path, _convert(network, calibration_images, goals, origin))


@torch.no_grad()
def _convert(network: Drqn, images: np.ndarray, goals: np.ndarray | None, origin: dict[str, Any]) -> PolicyFile:
    goals = np.array([goal_input(image[..., :3]) for image in images]) if goals is None else goals
    weights = {name: weight.cpu().half().contiguous() for name, weight in network.state_dict().items()}
    for name, weight in weights.items():
        if not weight.isfinite().all():
            raise InputError(f"cannot export: {name} is not finite, or too large for float16; training has diverged")
    # Quantizing the rounded weights makes the model exactly the one that the file's own weights export to.
    rounded = _new_network(network.settings, network.width, network.height)
    rounded.load_state_dict(weights)
    flatbuffer = lower(rounded, measure_ceilings(rounded, torch.tensor(images), torch.tensor(goals)))

    model = Model(flatbuffer)
    probe = _probe(rounded, images, goals)
    answers, exact = model.run_sequence(probe, STATE), float_answers(rounded, *probe.values())
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        model_sha256=sha256(flatbuffer),
        inputs={name: model.inputs[name] for name in probe},
        state={name: model.inputs[name] for name in STATE},
        outputs=OUTPUTS[network.actor.output],
        actions=ACTIONS,
        step_s=STEP_S,
        tolerances=_tolerances(answers, exact),
        network=msgspec.to_builtins(network.settings),
        origin=origin,
    )
    return PolicyFile(flatbuffer, manifest, safetensors.torch.save(weights), probe | answers)


def load_network(name_or_path: str | Path | None) -> Drqn:
    """The float network in a policy file or a shipped policy, on the CPU."""
    path = policy_path(name_or_path)
    contents = unpack(read_policy_bytes(path), path)
    try:
        settings = msgspec.convert(contents.manifest.network, NetworkSettings)
        height, width, _ = contents.manifest.inputs["image"].shape
        _check_size(settings, width, height)
        network = _new_network(settings, width, height)
        network.load_state_dict(safetensors.torch.load(contents.weights))
        return network
    except (KeyError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: its weights do not fit this network: {' '.join(str(error).split())}") from error


@torch.no_grad()
def float_answers(network: Drqn, images: np.ndarray, motions: np.ndarray, goals: np.ndarray | None = None) -> Arrays:
    """What the exported model should give, by output name, over one episode: each is (steps, ...)."""
    memory, first, steps = network.blank_memory(1), torch.zeros(1, 1, dtype=torch.bool), []
    pictures = torch.tensor(images)
    matches = network.match(pictures, None if goals is None else torch.tensor(goals))
    for image, motion, match in zip(pictures, torch.tensor(motions), matches, strict=True):
        outputs, memory = network(image[None, None], motion[None, None], first, memory, match[None, None])
        steps.append((network.actor.answer(outputs)[0], network.claim_logit(outputs), *memory))
    names = (network.actor.output, "found", *map(next_name, STATE))
    return {name: torch.cat(values).numpy() for name, values in zip(names, zip(*steps, strict=True), strict=True)}


def _new_network(settings: NetworkSettings, width: int, height: int) -> Drqn:
    with torch.random.fork_rng(devices=[]):  # an export in mid-training must not change the run
        torch.default_generator.manual_seed(0)
        return Drqn(settings, width, height)


def _probe(network: Drqn, images: np.ndarray, goals: np.ndarray) -> Arrays:
    chosen = np.linspace(0, len(images) - 1, CHECK_STEPS).astype(int)
    return {
        "image": np.ascontiguousarray(images[chosen, ..., : network.encoder.planes]),
        "motion": np.hstack((SPEEDS[1 : CHECK_STEPS + 1], SPEEDS[:CHECK_STEPS])),
    } | ({"goal": goals[chosen]} if network.matcher else {})


def _tolerances(answers: Arrays, exact: Arrays) -> dict[str, float]:
    tolerances = {}
    for name, answer in answers.items():
        error, size = np.abs(answer - exact[name]), float(np.abs(exact[name]).mean())
        if not error.mean() <= WORST_SHARE * size + WORST_ERROR:
            raise InputError(
                f"cannot export: the int8 model's {name} is off by {error.mean():.2g} in {size:.2g}; "
                "a change to Drqn needs its counterpart in sim_train/networks/lowering.py"
            )
        tolerances[name] = TOLERANCE_FACTOR * float(error.max()) + SMALLEST_TOLERANCE * (1 + size)
        tolerances[name] += EXTRA_TOLERANCE.get(name, 0)
    return tolerances
