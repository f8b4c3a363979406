"""Runs a step as a CUDA graph, since launching its hundreds of small kernels one by one costs more than they do."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

WARM_UP_CALLS = 2  # for compilation, and for cuDNN to choose its kernels


def captured(function: Callable[..., Any], device: torch.device) -> Callable[..., Any]:
    """`function` takes tensors of fixed shapes. On CUDA, what it returns is overwritten by the next call."""
    if device.type != "cuda":
        return function
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    calls, result = 0, None
    inputs: list[Tensor] = []

    def replay(*arguments: Tensor) -> Any:
        nonlocal calls, result
        calls += 1
        if calls == 1:
            inputs.extend(argument.clone(memory_format=torch.contiguous_format) for argument in arguments)
        for fixed, argument in zip(inputs, arguments, strict=True):
            fixed.copy_(argument)
        if calls <= WARM_UP_CALLS:
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                result = function(*inputs)
            torch.cuda.synchronize()
            return result
        if calls == WARM_UP_CALLS + 1:
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                result = function(*inputs)
        graph.replay()
        return result

    return replay


def mixed_precision(device: torch.device) -> torch.autocast:
    """bf16 where the processor has it."""
    has_bf16 = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bf16)
