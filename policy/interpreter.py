"""Runs a recurrent TFLite model on either runtime, with its tensors found by name."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from policy.cpu import check_cpu, has_old_runtime
from policy.file import Arrays, TensorSpec

# tflite-runtime is installed only where its successor cannot run, so it wins.
if has_old_runtime():
    from tflite_runtime.interpreter import Interpreter
else:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # on Python 3.10 it foretells the end of its support
        from ai_edge_litert.interpreter import Interpreter


def next_name(state: str) -> str:
    return f"next_{state}"


class Model:
    def __init__(self, flatbuffer: bytes) -> None:
        check_cpu()
        with _stderr_muted():
            self.interpreter = Interpreter(model_content=flatbuffer, num_threads=1)
            self.interpreter.allocate_tensors()
        inputs, outputs = self.interpreter.get_input_details(), self.interpreter.get_output_details()
        self.inputs, self.outputs = _specs(inputs), _specs(outputs)
        self.index: dict[str, int] = {tensor["name"]: tensor["index"] for tensor in inputs + outputs}

    def run_sequence(self, inputs: Arrays, state: Sequence[str]) -> Arrays:
        """Every output (steps, ...) for `inputs` (steps, ...), from a blank state that is fed back."""
        carried = {name: np.zeros(self.inputs[name].shape, np.float32) for name in state}
        steps = []
        for values in zip(*inputs.values(), strict=True):
            for name, value in (dict(zip(inputs, values, strict=True)) | carried).items():
                self.interpreter.set_tensor(self.index[name], value[None])
            self.interpreter.invoke()
            steps.append({name: self.interpreter.get_tensor(self.index[name])[0] for name in self.outputs})
            carried = {name: steps[-1][next_name(name)] for name in state}
        return {name: np.stack([step[name] for step in steps]) for name in self.outputs}


def _specs(details: list[dict[str, Any]]) -> dict[str, TensorSpec]:
    return {
        tensor["name"]: TensorSpec(np.dtype(tensor["dtype"]).name, tuple(tensor["shape"][1:].tolist()))
        for tensor in details
    }


@contextmanager
def _stderr_muted() -> Iterator[None]:
    """Both runtimes announce XNNPACK from C++, and have no setting against it. Their errors come as exceptions."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
