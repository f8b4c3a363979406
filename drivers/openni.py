"""OpenNI2's Python binding, mended so that it can be imported under Python 3.13 and later. Import it only from here.

Its enumerations make their members in the metaclass's `__new__`, and ctypes now finishes a class only in `__init__`.
"""

import ctypes
from importlib import import_module
from typing import Any

from primesense import utils
from primesense.utils import InitializationError, OpenNIError

__all__ = ["InitializationError", "OpenNIError", "openni2"]


class _Enumeration(utils.CEnumMeta):
    def __new__(cls, *definition: Any) -> Any:
        return type(ctypes.c_int).__new__(cls, *definition)  # type: ignore[type-var]

    def __init__(cls, *definition: Any) -> None:
        super().__init__(*definition)
        for name in cls._names_:
            cls._names_[name] = value = getattr(cls, name)  # the table holds some only as expressions, in text
            cls._values_[value] = name
            setattr(cls, name, cls(value))


utils.CEnum = _Enumeration("CEnum", (utils.CEnum,), {})
openni2: Any = import_module("primesense.openni2")
