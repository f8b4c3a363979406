"""Chooses the TFLite runtime by the CPU. It imports no numpy: an illegal instruction cannot be caught afterwards."""

import ctypes
import platform
from importlib.util import find_spec
from pathlib import Path

from policy.errors import InputError

CPUID_BITS = {"sse4_1": 19, "sse4_2": 20}  # in ECX of leaf 1
FIX = "install turtleseek again with its old-cpu extra, under Python 3.10 or 3.11, as docs/first-search.md shows"


def missing_flags() -> set[str]:
    if platform.machine() != "x86_64" or platform.system() != "Linux":
        return set()
    # glibc 2.33 and later tell what the CPU itself says. Under qemu-user, /proc/cpuinfo describes the host instead.
    if leaf := getattr(ctypes.CDLL(None), "__x86_get_cpuid_feature_leaf", None):
        leaf.restype = ctypes.POINTER(ctypes.c_uint)
        return {flag for flag, bit in CPUID_BITS.items() if not leaf(0)[2] >> bit & 1}
    return CPUID_BITS.keys() - Path("/proc/cpuinfo").read_text().split()


def check_cpu() -> None:
    """Raises InputError where the installed numpy or runtime would die of an illegal instruction."""
    missing = missing_flags()
    if "sse4_1" in missing and not has_old_runtime():
        raise InputError(f"this CPU lacks SSE4.1, which ai-edge-litert needs; {FIX}")
    if "sse4_2" in missing and _numpy_version() >= (2, 4):
        raise InputError("this CPU lacks SSE4.2, which numpy 2.4 and later need; run: pip install 'numpy<2.4'")


def has_old_runtime() -> bool:
    """Whether tflite-runtime is there and can work, which it cannot under numpy 2."""
    return find_spec("tflite_runtime") is not None and _numpy_version() < (2,)


def _numpy_version() -> tuple[int, ...]:
    from importlib.metadata import version  # slow to import, and most computers never get here

    return tuple(int(part) for part in version("numpy").split(".")[:2])
