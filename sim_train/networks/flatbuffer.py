"""Builds a TFLite flatbuffer op by op, quantizing weights on the way.

Only ops and op versions that both ai-edge-litert and tflite-runtime 2.14 compute correctly are used.
"""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

Op = schema.BuiltinOperator
OP_VERSIONS = {Op.CONV_2D: 3, Op.FULLY_CONNECTED: 9, Op.DEQUANTIZE: 2, Op.PAD: 2}
SMALLEST_SCALE = 1e-6  # for a row of zeros
ALIGNMENT = 16


def quantize_rows(weight: np.ndarray, least_scales: Any = 0) -> tuple[np.ndarray, np.ndarray]:
    """int8 weights, and the float32 scale of each output's row."""
    rows = weight.reshape(len(weight), -1)
    scales = np.maximum(np.abs(rows).max(1) / 127, least_scales).clip(SMALLEST_SCALE).astype(np.float32)
    return np.round(rows / scales[:, None]).astype(np.int8).reshape(weight.shape), scales


def activation(relu: bool) -> int:
    return schema.ActivationFunctionType.RELU if relu else schema.ActivationFunctionType.NONE


class Graph:
    """Methods take and return tensors by their index."""

    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._codes: list[int] = []
        self._buffers = [schema.BufferT()]  # the first stands for "no data"
        self._inputs: dict[str, int] = {}

    def shape(self, x: int) -> tuple[int, ...]:
        return tuple(self._tensors[x].shape)

    def tensor(self, shape: tuple[int, ...], dtype: str = "float32", scale: Any = None, zero_point: int = 0) -> int:
        tensor = schema.TensorT(shape=list(shape), type=getattr(schema.TensorType, dtype.upper()))
        if scale is not None:
            scales = np.atleast_1d(scale).tolist()
            tensor.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=[zero_point] * len(scales))
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def input(self, name: str, x: int) -> int:
        self._inputs[name] = x
        return x

    def constant(self, values: np.ndarray, scale: Any = None) -> int:
        x = self.tensor(values.shape, values.dtype.name, scale)
        self._tensors[x].buffer = len(self._buffers)
        self._buffers.append(_AlignedBuffer(data=values.tobytes()))
        return x

    def op(self, code: int, inputs: list[int], output: int, options: Any = None) -> int:
        self._add_operator(code, inputs, [output], options)
        return output

    def _add_operator(self, code: int, inputs: list[int], outputs: list[int], options: Any) -> None:
        if code not in self._codes:
            self._codes.append(code)
        operator = schema.OperatorT(opcodeIndex=self._codes.index(code), inputs=inputs, outputs=outputs)
        if options:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        self._operators.append(operator)

    def _like(self, x: int, shape: tuple[int, ...]) -> int:
        model = self._tensors[x]
        self._tensors.append(schema.TensorT(shape=list(shape), type=model.type, quantization=model.quantization))
        return len(self._tensors) - 1

    def _integers(self, values: Any) -> int:
        return self.constant(np.array(values, np.int32))

    def unary(self, code: int, x: int) -> int:
        return self.op(code, [x], self.tensor(self.shape(x)))

    def add(self, x: int, y: int, relu: bool = False) -> int:
        return self._binary(Op.ADD, x, y, schema.AddOptionsT(fusedActivationFunction=activation(relu)))

    def multiply(self, x: int, y: int, relu: bool = False) -> int:
        return self._binary(Op.MUL, x, y, schema.MulOptionsT(fusedActivationFunction=activation(relu)))

    def subtract(self, x: int, y: int) -> int:
        return self._binary(Op.SUB, x, y, schema.SubOptionsT())

    def minimum(self, x: int, y: int) -> int:
        return self._binary(Op.MINIMUM, x, y, schema.MaximumMinimumOptionsT())

    def _binary(self, code: int, x: int, y: int, options: Any) -> int:
        return self.op(code, [x, y], self.tensor(np.broadcast_shapes(self.shape(x), self.shape(y))), options)

    def largest(self, x: int) -> int:
        options = schema.ReducerOptionsT(keepDims=True)
        return self.op(Op.REDUCE_MAX, [x, self._integers([1])], self.tensor((1, 1)), options)

    def sum_rows(self, x: int) -> int:
        options = schema.ReducerOptionsT(keepDims=True)
        return self.op(Op.SUM, [x, self._integers([0])], self.tensor((1, self.shape(x)[1])), options)

    def mean(self, x: int, plus: float = 0.0) -> int:
        """Of each row."""
        size = self.shape(x)[1]
        return self.dense(x, np.full((1, size), 1 / size, np.float32), np.array([plus], np.float32))

    def over_root_mean_square(self, x: int, epsilon: float) -> int:
        return self.multiply(x, self.unary(Op.RSQRT, self.mean(self.multiply(x, x), epsilon)))

    def softmax(self, x: int) -> int:
        return self.op(Op.SOFTMAX, [x], self.tensor(self.shape(x)), schema.SoftmaxOptionsT(beta=1.0))

    def split(self, x: int, parts: int) -> list[int]:
        outputs = [self.tensor((1, self.shape(x)[1] // parts)) for _ in range(parts)]
        self._add_operator(Op.SPLIT, [self._integers(1), x], outputs, schema.SplitOptionsT(numSplits=parts))
        return outputs

    def reshape(self, x: int, shape: tuple[int, ...]) -> int:
        return self.op(Op.RESHAPE, [x, self._integers(shape)], self._like(x, shape))

    def pad(self, x: int) -> int:
        """A border of one zero. TFLite's own SAME padding differs from PyTorch's at even sizes."""
        _, height, width, channels = self.shape(x)
        border = self._integers([[0, 0], [1, 1], [1, 1], [0, 0]])
        return self.op(Op.PAD, [x, border], self._like(x, (1, height + 2, width + 2, channels)))

    def _spanning(self, shape: tuple[int, ...], floor: float, ceiling: float) -> int:
        scale = (ceiling - floor) / 255
        return self.tensor(shape, "int8", scale, -128 - round(floor / scale))

    def quantize(self, x: int, ceiling: float) -> int:
        return self.op(Op.QUANTIZE, [x], self._spanning(self.shape(x), 0, ceiling))

    def convolve(
        self, x: int, weight: np.ndarray, bias: np.ndarray, stride: tuple[int, int], ceiling: float, floor: float = 0
    ) -> int:
        """An int8 convolution, cut to between `floor` and `ceiling`. `weight` is (out, row, column, in)."""
        input_scale = np.float32(self._tensors[x].quantization.scale[0])
        levels, scales = quantize_rows(weight, np.abs(bias) / input_scale / 2**30)  # so that the bias fits int32
        bias_scales = scales * input_scale
        inputs = [
            x,
            self.constant(levels, scales),
            self.constant(np.round(bias / bias_scales).astype(np.int32), bias_scales),
        ]
        size = [(self.shape(x)[axis] - weight.shape[axis]) // stride[axis - 1] + 1 for axis in (1, 2)]
        output = self._spanning((1, *size, len(weight)), floor, ceiling)
        options = schema.Conv2DOptionsT(
            padding=schema.Padding.VALID,
            strideH=stride[0],
            strideW=stride[1],
            fusedActivationFunction=activation(floor == 0),
        )
        return self.op(Op.CONV_2D, inputs, output, options)

    def dense(self, x: int, weight: np.ndarray, bias: np.ndarray, relu: bool = False) -> int:
        inputs = [x, self.constant(weight), self.constant(bias)]
        options = schema.FullyConnectedOptionsT(activation(relu), asymmetricQuantizeInputs=False)
        return self.op(Op.FULLY_CONNECTED, inputs, self.tensor((self.shape(x)[0], len(weight))), options)

    def dense_int8(self, x: int, weight: np.ndarray, bias: np.ndarray | None = None, relu: bool = False) -> int:
        """Float in and out, int8 within: the runtime quantizes each input over its own range.

        tflite-runtime silently gets per-row weight scales wrong here, so a multiplication applies them afterwards.
        """
        levels, scales = quantize_rows(weight)
        scaled_bias = np.zeros_like(scales) if bias is None else bias / scales
        inputs = [x, self.constant(levels, 1.0), self.constant(scaled_bias)]
        options = schema.FullyConnectedOptionsT(asymmetricQuantizeInputs=True)
        unscaled = self.op(Op.FULLY_CONNECTED, inputs, self.tensor((1, len(weight))), options)
        return self.multiply(unscaled, self.constant(scales), relu)

    def finish(self, outputs: dict[str, int]) -> bytes:
        for name, x in (self._inputs | outputs).items():
            self._tensors[x].name = name
        signature = schema.SignatureDefT(
            inputs=[schema.TensorMapT(name, x) for name, x in self._inputs.items()],
            outputs=[schema.TensorMapT(name, x) for name, x in outputs.items()],
            signatureKey="serving_default",
        )
        subgraph = schema.SubGraphT(self._tensors, [*self._inputs.values()], [*outputs.values()], self._operators)
        codes = [
            schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code, version=OP_VERSIONS.get(code, 1))
            for code in self._codes
        ]
        model = schema.ModelT(
            version=3, operatorCodes=codes, subgraphs=[subgraph], buffers=self._buffers, signatureDefs=[signature]
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


class _AlignedBuffer(schema.BufferT):
    """The schema asks for aligned data, which ARM's kernels rely on, but its generated packer does not align."""

    def Pack(self, builder: flatbuffers.Builder) -> int:
        builder.Prep(ALIGNMENT, len(self.data))
        data = builder.CreateByteVector(self.data)
        schema.BufferStart(builder)
        schema.BufferAddData(builder, data)
        return schema.BufferEnd(builder)
