"""`Drqn.forward` for one step, written again as TFLite ops. The two must change together."""

import copy
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from policy.goal import GOAL_SHAPE
from policy.interpreter import next_name
from policy.observation import MOTION_SIZE
from sim_train.networks.actors import SPEEDS
from sim_train.networks.drqn import ADVANTAGE_SCALE, MATCH_SCALE, Drqn
from sim_train.networks.flatbuffer import Graph, Op
from sim_train.networks.matcher import KEY, KEY_LENGTH, SOFTENING, STRIDES, Matcher
from sim_train.networks.pixels import PIXEL_SCALE

STATE = ("h", "c")
SMALLEST_CEILING = 0.01  # for a layer that no calibration image excites
CALIBRATION_BATCH = 64

Layer = tuple[np.ndarray, np.ndarray]  # weight and bias


class Ceilings(NamedTuple):
    """The largest output of each convolution. The true maximum, since a rare peak may be the target."""

    encoder: list[float]
    matcher_on_images: list[float]
    matcher_on_goals: list[float]


def measure_ceilings(network: Drqn, images: Tensor, goals: Tensor) -> Ceilings:
    encoder, batches, inner = copy.deepcopy(network.encoder), [], []
    for convolution in (encoder.second, encoder.third):
        convolution.register_forward_pre_hook(lambda _, inputs: inner.append(inputs[0]))
    for pair in zip(images.split(CALIBRATION_BATCH), goals.split(CALIBRATION_BATCH), strict=True):
        features = encoder(pair[0], network.match(*pair))
        matched = [network.matcher.activations(pictures) if network.matcher else [] for pictures in pair]
        batches.append([[output.max().item() for output in outputs] for outputs in ([*inner, features], *matched)])
        inner.clear()
    return Ceilings(*(np.max(peaks, 0).clip(SMALLEST_CEILING).tolist() for peaks in zip(*batches, strict=True)))


def layer(module: nn.Linear | nn.Conv2d | nn.LayerNorm) -> Layer:
    assert module.bias is not None
    return module.weight.detach().numpy(), module.bias.detach().numpy()


def lower(network: Drqn, ceilings: Ceilings) -> bytes:
    """The flatbuffer. The LSTM's cell stays float, since it can grow without bound."""
    graph, weights = Graph(), {name: weight.numpy() for name, weight in network.state_dict().items()}
    image = _picture(graph, "image", (network.height, network.width, network.encoder.planes))
    match = _match(graph, network.matcher, image, ceilings) if network.matcher else None
    features = _encode(graph, network, image, match, ceilings.encoder)
    motion = graph.input("motion", graph.tensor((1, MOTION_SIZE)))
    h, c = (graph.input(name, graph.tensor((1, network.settings.memory))) for name in STATE)
    view = _embed(graph, features, layer(network.embed), layer(network.norm), network.norm.eps)

    view_weight, gate_bias = layer(network.gates_from_view)
    gates = graph.dense(motion, weights["gates_from_motion.weight"] * network.motion_scale.numpy(), gate_bias)
    gates = graph.add(gates, graph.dense_int8(view, view_weight))
    h, c = _lstm_cell(graph, graph.add(gates, graph.dense_int8(h, weights["gates_from_memory.weight"])), c)

    # Two products in place of one over the joined inputs, so that h is not rounded to the view's coarser steps.
    weight, bias = layer(network.hidden)
    from_view, from_memory = np.hsplit(weight, [network.settings.embedding])
    summary = graph.add(graph.dense_int8(view, from_view, bias), graph.dense_int8(h, from_memory), relu=True)

    answer = {"q": _q, "speeds": _speeds}[network.actor.output](graph, summary, *layer(network.head))
    found = graph.dense(graph.dense_int8(features, *layer(network.claim_hidden), relu=True), *layer(network.claim))
    if match is not None:
        found = graph.minimum(found, _evidence(graph, match))
        found = graph.add(found, graph.constant(np.array([network.settings.boldness], np.float32)))
    return graph.finish({network.actor.output: answer, "found": found, next_name("h"): h, next_name("c"): c})


def _q(graph: Graph, summary: int, weight: np.ndarray, bias: np.ndarray) -> int:
    advantages = graph.dense(summary, ADVANTAGE_SCALE * weight[:-1], ADVANTAGE_SCALE * bias[:-1])
    return graph.add(
        graph.subtract(advantages, graph.largest(advantages)), graph.dense(summary, weight[-1:], bias[-1:])
    )


def _speeds(graph: Graph, summary: int, weight: np.ndarray, bias: np.ndarray) -> int:
    shares = graph.softmax(graph.dense(summary, weight[:-1], bias[:-1]))
    return graph.dense(shares, SPEEDS.T, np.zeros(2, np.float32))


def _picture(graph: Graph, name: str, shape: tuple[int, ...]) -> int:
    pixels = graph.input(name, graph.tensor((1, *shape), "uint8", PIXEL_SCALE, 128))
    # Subtracts 128, exactly. By way of float it is vectorized; straight from uint8 it takes a quarter of the step.
    return graph.op(Op.QUANTIZE, [graph.unary(Op.DEQUANTIZE, pixels)], graph.tensor((1, *shape), "int8", PIXEL_SCALE))


def _patches(graph: Graph, x: int, side: int, weight: np.ndarray, bias: np.ndarray, ceiling: float) -> int:
    """A patch's row is taken as one pixel of many channels: the kernels are slow on three or four."""
    _, height, width, planes = graph.shape(x)
    x = graph.reshape(x, (1, height, width // side, side * planes))
    return graph.convolve(x, weight.reshape(len(weight), side, 1, -1), bias, (side, 1), ceiling)


def _encode(graph: Graph, network: Drqn, image: int, match: int | None, ceilings: list[float]) -> int:
    def convolve(x: int, convolution: nn.Conv2d, ceiling: float, floor: float = 0) -> int:
        weight, bias = layer(convolution)
        return graph.convolve(graph.pad(x), weight.transpose(0, 2, 3, 1), bias, (2, 2), ceiling, floor)

    encoder = network.encoder
    x = _patches(graph, image, encoder.patch, *layer(encoder.patches), ceilings[0])
    if match is None or encoder.marks is None:
        x = convolve(x, encoder.second, ceilings[1])
    else:  # with room for whatever a match may bring back into range
        marks = MATCH_SCALE * encoder.marks.detach().numpy()
        x = convolve(x, encoder.second, ceilings[1] - marks.min(initial=0), -marks.max(initial=0))
        marked = graph.reshape(graph.dense(graph.unary(Op.LOGISTIC, match), marks[:, None], 0 * marks), graph.shape(x))
        x = graph.quantize(graph.add(graph.unary(Op.DEQUANTIZE, x), marked, relu=True), ceilings[1])
    return graph.unary(Op.DEQUANTIZE, graph.reshape(convolve(x, encoder.third, ceilings[2]), (1, encoder.size)))


def _cells(graph: Graph, matcher: Matcher, picture: int, ceilings: list[float]) -> int:
    """Float (cells, channels)."""
    weight, bias = layer(matcher.specks)
    blind_to_depth = np.pad(weight.reshape(len(weight), 4, 3), ((0, 0), (0, 0), (0, graph.shape(picture)[3] - 3)))
    x = _patches(graph, picture, 2, blind_to_depth, bias, ceilings[0])
    x = _patches(graph, x, 2, *layer(matcher.patches), ceilings[1])
    for (weight, bias), stride, ceiling in zip(map(layer, matcher.layers[2:]), STRIDES, ceilings[2:], strict=True):
        x = graph.convolve(graph.pad(x), weight.reshape(len(weight), 3, 3, -1), bias, (stride, stride), ceiling)
    _, rows, columns, channels = graph.shape(x)
    return graph.unary(Op.DEQUANTIZE, graph.reshape(x, (rows * columns, channels)))


def _match(graph: Graph, matcher: Matcher, image: int, ceilings: Ceilings) -> int:
    """Softened logits, float (cells, 1)."""
    cells = _cells(graph, matcher, _picture(graph, "goal", GOAL_SHAPE), ceilings.matcher_on_goals)
    count, channels = graph.shape(cells)
    scores = graph.reshape(graph.dense(cells, *layer(matcher.attention)), (1, count))
    shares = graph.softmax(graph.add(scores, graph.constant(matcher.middle.detach().numpy())))
    pooled = graph.sum_rows(graph.multiply(cells, graph.reshape(shares, (count, 1))))
    refined = graph.dense(graph.dense(pooled, *layer(matcher.refine_hidden), relu=True), *layer(matcher.refine))
    key = graph.over_root_mean_square(graph.add(graph.dense(pooled, *layer(matcher.project)), refined), 1e-12)

    # Projecting every cell and comparing it with the key is one linear map of the cells, which the key gives.
    (weight, bias), (standout, offset) = layer(matcher.project), layer(matcher.standout)
    length = KEY_LENGTH / KEY**0.5
    weights = graph.dense(key, SOFTENING * channels * length * weight.T, SOFTENING * channels * standout[0])
    likeness = graph.mean(graph.multiply(_cells(graph, matcher, image, ceilings.matcher_on_images), weights))
    shift = graph.dense(key, SOFTENING * length * bias[None], SOFTENING * offset)
    return graph.add(likeness, shift)


def _evidence(graph: Graph, match: int) -> int:
    row = graph.reshape(match, graph.shape(match)[::-1])
    undo_softening = np.full(graph.shape(row), 1 / SOFTENING, np.float32)
    return graph.dense(graph.multiply(graph.softmax(row), row), undo_softening, np.zeros(1, np.float32))


def _embed(graph: Graph, features: int, embed: Layer, norm: Layer, epsilon: float) -> int:
    """Linear, LayerNorm and ReLU. The norm's subtraction of the mean is linear, so the weights do it."""
    weight, bias = embed
    centred = graph.dense_int8(features, weight - weight.mean(0), bias - bias.mean())
    normal = graph.over_root_mean_square(centred, epsilon)
    gain, shift = map(graph.constant, norm)
    return graph.add(graph.multiply(normal, gain), shift, relu=True)


def _lstm_cell(graph: Graph, gates: int, c: int) -> tuple[int, int]:
    curves = (Op.LOGISTIC, Op.LOGISTIC, Op.TANH, Op.LOGISTIC)
    admit, keep, cell, emit = map(graph.unary, curves, graph.split(gates, 4))
    c = graph.add(graph.multiply(keep, c), graph.multiply(admit, cell))
    return graph.multiply(emit, graph.unary(Op.TANH, c)), c
