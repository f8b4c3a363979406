"""Writes a DRQN as an int8 policy file, and reads one back for further training."""

import copy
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
from policy.interpreter import Model, next_name
from policy.observation import MOTION_SIZE
from policy.runtime import OUTPUTS, policy_path
from sim_train.networks.actors import SPEEDS
from sim_train.networks.drqn import ADVANTAGE_SCALE, PIXEL_SCALE, Drqn
from sim_train.networks.flatbuffer import Graph, Op
from sim_train.networks.settings import NetworkSettings

STATE = ("h", "c")
CHECK_STEPS = 6
TOLERANCE_FACTOR = 4  # runtimes round differently, by about as much as int8 differs from float
SMALLEST_TOLERANCE = 0.005
# A softmax hides rounding on most steps and magnifies it on a few, so six steps say little of its size.
EXTRA_TOLERANCE = {"speeds": 0.1}
WORST_SHARE, WORST_ERROR = 0.15, 0.02  # a mean error past these is a different network, not rounding
SMALLEST_CEILING = 0.01  # for a layer that no calibration image excites
CALIBRATION_BATCH = 64
SPARE_BYTES = 1 << 20  # biases, scales, the float layers and the manifest

Layer = tuple[np.ndarray, np.ndarray]  # weight and bias


def check_exportable(settings: NetworkSettings, width: int, height: int) -> None:
    """Refuses a network that could be trained but not exported, by exporting an untrained one in memory."""
    _check_size(settings, width, height)
    images = np.random.default_rng(0).integers(0, 256, (CHECK_STEPS, height, width, 4), np.uint8)
    _convert(_new_network(settings, width, height), images, {})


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


def export_policy(network: Drqn, path: Path, calibration_images: np.ndarray, origin: dict[str, Any]) -> None:
    """`calibration_images`, uint8 (n, height, width, 4), set the convolutions' ranges: give some hundreds, varied."""
    _check_size(network.settings, network.width, network.height)
    shape, expected = calibration_images.shape, (network.height, network.width, 4)
    if calibration_images.dtype != np.uint8 or shape[1:] != expected or not shape[0]:
        raise InputError(f"calibration needs uint8 images of shape {expected}, not {calibration_images.dtype} {shape}")
    write_policy_file(path, _convert(network, calibration_images, origin))


@torch.no_grad()
def _convert(network: Drqn, calibration_images: np.ndarray, origin: dict[str, Any]) -> PolicyFile:
    weights = {name: weight.cpu().half().contiguous() for name, weight in network.state_dict().items()}
    for name, weight in weights.items():
        if not weight.isfinite().all():
            raise InputError(f"cannot export: {name} is not finite, or too large for float16; training has diverged")
    # Quantizing the rounded weights makes the model exactly the one that the file's own weights export to.
    rounded = _new_network(network.settings, network.width, network.height)
    rounded.load_state_dict(weights)
    flatbuffer = _build(rounded, _ceilings(rounded, calibration_images))

    model = Model(flatbuffer)
    probe = _probe(rounded, calibration_images)
    answers, exact = model.run_sequence(probe, STATE), float_answers(rounded, probe["image"], probe["motion"])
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
def float_answers(network: Drqn, images: np.ndarray, motions: np.ndarray) -> Arrays:
    """What the exported model should give, by output name, over one episode: each is (steps, ...)."""
    memory, first, steps = network.blank_memory(1), torch.zeros(1, 1, dtype=torch.bool), []
    for image, motion in zip(torch.tensor(images), torch.tensor(motions), strict=True):
        outputs, memory = network(image[None, None], motion[None, None], first, memory)
        steps.append((network.actor.answer(outputs)[0], outputs.found, *memory))
    names = (network.actor.output, "found", *map(next_name, STATE))
    return {name: torch.cat(values).numpy() for name, values in zip(names, zip(*steps, strict=True), strict=True)}


def _new_network(settings: NetworkSettings, width: int, height: int) -> Drqn:
    with torch.random.fork_rng(devices=[]):  # an export in mid-training must not change the run
        torch.default_generator.manual_seed(0)
        return Drqn(settings, width, height)


def _probe(network: Drqn, images: np.ndarray) -> Arrays:
    chosen = np.linspace(0, len(images) - 1, CHECK_STEPS).astype(int)
    return {
        "image": np.ascontiguousarray(images[chosen, ..., : network.encoder.planes]),
        "motion": np.hstack((SPEEDS[1 : CHECK_STEPS + 1], SPEEDS[:CHECK_STEPS])),
    }


def _tolerances(answers: Arrays, exact: Arrays) -> dict[str, float]:
    tolerances = {}
    for name, answer in answers.items():
        error, size = np.abs(answer - exact[name]), float(np.abs(exact[name]).mean())
        if not error.mean() <= WORST_SHARE * size + WORST_ERROR:
            raise InputError(
                f"cannot export: the int8 model's {name} is off by {error.mean():.2g} in {size:.2g}; "
                "a change to Drqn needs its counterpart in sim_train/networks/export.py"
            )
        tolerances[name] = TOLERANCE_FACTOR * float(error.max()) + SMALLEST_TOLERANCE * (1 + size)
        tolerances[name] += EXTRA_TOLERANCE.get(name, 0)
    return tolerances


def _ceilings(network: Drqn, images: np.ndarray) -> list[float]:
    """The largest output of each convolution. The true maximum, since a rare peak may be the target."""
    encoder, peaks = copy.deepcopy(network.encoder), []
    for layer in (encoder.second, encoder.third):
        layer.register_forward_pre_hook(lambda _, inputs: peaks.append(inputs[0].max().item()))
    for batch in torch.tensor(images).split(CALIBRATION_BATCH):
        features = encoder(batch)
        peaks.append(features.max().item())
    return np.reshape(peaks, (-1, 3)).max(0).clip(SMALLEST_CEILING).tolist()


def _build(network: Drqn, ceilings: list[float]) -> bytes:
    """Drqn.forward for one step. The LSTM's cell stays float, since it can grow without bound."""
    graph = Graph()
    weights = {name: weight.numpy() for name, weight in network.state_dict().items()}

    def layer(name: str) -> tuple[np.ndarray, np.ndarray]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    features = _encode(graph, network, [layer(f"encoder.{name}") for name in ("patches", "second", "third")], ceilings)
    motion = graph.input("motion", graph.tensor((1, MOTION_SIZE)))
    h, c = (graph.input(name, graph.tensor((1, network.settings.memory))) for name in STATE)
    view = _embed(graph, features, layer("embed"), layer("norm"), network.norm.eps)

    view_weight, gate_bias = layer("gates_from_view")
    gates = graph.dense(motion, weights["gates_from_motion.weight"] * network.motion_scale.numpy(), gate_bias)
    gates = graph.add(gates, graph.dense_int8(view, view_weight))
    h, c = _lstm_cell(graph, graph.add(gates, graph.dense_int8(h, weights["gates_from_memory.weight"])), c)

    # Two products in place of one over the joined inputs, so that h is not rounded to the view's coarser steps.
    weight, bias = layer("hidden")
    from_view, from_memory = np.hsplit(weight, [network.settings.embedding])
    summary = graph.add(graph.dense_int8(view, from_view, bias), graph.dense_int8(h, from_memory), relu=True)

    answer = {"q": _q, "speeds": _speeds}[network.actor.output](graph, summary, *layer("head"))
    found = graph.dense(graph.dense_int8(features, *layer("claim_hidden"), relu=True), *layer("claim"))
    return graph.finish({network.actor.output: answer, "found": found, next_name("h"): h, next_name("c"): c})


def _q(graph: Graph, summary: int, weight: np.ndarray, bias: np.ndarray) -> int:
    advantages = graph.dense(summary, ADVANTAGE_SCALE * weight[:-1], ADVANTAGE_SCALE * bias[:-1])
    return graph.add(
        graph.subtract(advantages, graph.largest(advantages)), graph.dense(summary, weight[-1:], bias[-1:])
    )


def _speeds(graph: Graph, summary: int, weight: np.ndarray, bias: np.ndarray) -> int:
    shares = graph.softmax(graph.dense(summary, weight[:-1], bias[:-1]))
    return graph.dense(shares, SPEEDS.T, np.zeros(2, np.float32))


def _encode(graph: Graph, network: Drqn, layers: list[Layer], ceilings: list[float]) -> int:
    shape, patch = (1, network.height, network.width, network.encoder.planes), network.encoder.patch
    image = graph.input("image", graph.tensor(shape, "uint8", PIXEL_SCALE, 128))
    # Subtracts 128, exactly. By way of float it is vectorized; straight from uint8 it takes a quarter of the step.
    x = graph.op(Op.QUANTIZE, [graph.unary(Op.DEQUANTIZE, image)], graph.tensor(shape, "int8", PIXEL_SCALE))
    # A patch's row is taken as one pixel of many channels: the kernels are slow on three or four.
    x = graph.reshape(x, (1, network.height, network.width // patch, patch * network.encoder.planes))
    weight, bias = layers[0]
    x = graph.convolve(x, weight.reshape(len(weight), patch, 1, -1), bias, (patch, 1), ceilings[0])
    for (weight, bias), ceiling in zip(layers[1:], ceilings[1:], strict=True):
        x = graph.convolve(graph.pad(x), weight.transpose(0, 2, 3, 1), bias, (2, 2), ceiling)
    return graph.unary(Op.DEQUANTIZE, graph.reshape(x, (1, network.encoder.size)))


def _embed(graph: Graph, features: int, embed: Layer, norm: Layer, epsilon: float) -> int:
    """Linear, LayerNorm and ReLU. The norm's subtraction of the mean is linear, so the weights do it."""
    weight, bias = embed
    centred = graph.dense_int8(features, weight - weight.mean(0), bias - bias.mean())
    mean = np.full((1, len(bias)), 1 / len(bias), np.float32)
    variance = graph.dense(graph.multiply(centred, centred), mean, np.array([epsilon], np.float32))
    normal = graph.multiply(centred, graph.unary(Op.RSQRT, variance))
    gain, shift = map(graph.constant, norm)
    return graph.add(graph.multiply(normal, gain), shift, relu=True)


def _lstm_cell(graph: Graph, gates: int, c: int) -> tuple[int, int]:
    curves = (Op.LOGISTIC, Op.LOGISTIC, Op.TANH, Op.LOGISTIC)
    admit, keep, cell, emit = map(graph.unary, curves, graph.split(gates, 4))
    c = graph.add(graph.multiply(keep, c), graph.multiply(admit, cell))
    return graph.multiply(emit, graph.unary(Op.TANH, c)), c
