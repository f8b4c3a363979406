"""Keeps two processes from working in one folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from policy.errors import InputError


@contextmanager
def locked_folder(folder: Path, wait: bool = False, busy: str = "") -> Iterator[None]:
    """A missing folder is made, closed to other users since it may hold pictures of an office.

    `busy` replaces the usual words for a folder that is taken. The lock ends with its process, however that ends.
    """
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o750, parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError as error:
            taken = f"another turtleseek is using {folder}; end it, or choose another folder"
            raise InputError(busy or taken) from error
        except OSError as error:
            raise InputError(f"cannot use {folder} as a folder: {error.strerror}") from error
        yield
