"""How the simulator's functions are compiled, so that one source serves CPU threads and CUDA."""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numba
import numpy as np
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one element of a structured array

# Casts. In a kernel, `int` and `float` keep a narrow type narrow, and plain arithmetic widens float32.
i32: Any = np.int32
i64: Any = np.int64
f32: Any = np.float32

ROOT = Path(__file__).parents[1]
WORLD_SOURCES = ("policy/body.py", "sim_train/kernels.py", "sim_train/world/*.py")
SIM_SOURCES = (
    *WORLD_SOURCES,
    "policy/actions.py",
    "policy/claim.py",
    "policy/guard_rules.py",
    "policy/observation.py",
    "sim_train/sim/*.py",
    "sim_train/render/builtin/*.py",
    "sim_train/render/interface.py",
)
HOST_FILES = ("batch.py", "photos.py", "settings.py", "site.py")  # they call kernels, and no kernel uses them
# Fast arithmetic, short of assuming that no value is infinite. Without `_nrt`, passing an array costs no atomics.
PORTABLE_OPTIONS = {"fastmath": {"contract", "arcp", "reassoc", "nsz", "afn"}, "error_model": "numpy", "_nrt": False}


def portable(function: Function) -> Function:
    """Marks a function that Python, CPU kernels and CUDA kernels may all call. It may not allocate.

    It counts no references, so the generator must not call one that returns an array.
    """
    register_jitable(forceinline=True, **PORTABLE_OPTIONS)(function)
    return function


def wide(function: Function) -> Function:
    """Like `portable`, but compiled for the very `lane` and `lanes` that it is given, so that its loops vectorise."""
    overload(function, jit_options=PORTABLE_OPTIONS, strict=False, prefer_literal=True)(lambda *_: function)
    return function


def jitable(function: Function) -> Function:
    """Marks a part of the generator, which runs on the CPU and may allocate and draw from numba's generator."""
    register_jitable(error_model="numpy")(function)
    return function


@functools.cache
def cache_folder(sources: tuple[str, ...]) -> Path:
    """Numba misses an edit outside a kernel's own file, so the folder is named by all that the kernel uses."""
    paths = [path for part in sources for path in sorted(ROOT.glob(part)) if path.name not in HOST_FILES]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths))
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "turtleseek" / digest.hexdigest()[:16]


def compiled(sources: tuple[str, ...], **options: Any) -> Callable[[Function], Function]:
    """Makes a CPU kernel that Python calls: cached on disk, and free of the interpreter's lock."""

    def decorate(function: Function) -> Function:
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder(sources))
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        finally:
            numba.config.CACHE_DIR = usual

    return decorate


def as_record(*tables: msgspec.Struct) -> np.ndarray:
    """The numbers in settings tables as a structured array of one element, which a kernel can read by name."""
    values = {key: value for table in tables for key, value in msgspec.structs.asdict(table).items()}
    dtype = np.dtype([(key, "f8", np.shape(value)) for key, value in values.items()], align=True)
    return np.array([tuple(values.values())], dtype)
