"""Whether this copy of turtleseek is fit to be run by a service: readable by its user, and writable by root alone."""

import os
import re
import stat
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

PACKAGES = ("drivers", "policy", "robot", "tools")
HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # by the unit's ProtectHome and PrivateTmp


def code_paths() -> list[Path]:
    """Python, its libraries, and the packages themselves, which an editable install leaves in the checkout."""
    libraries = (Path(sysconfig.get_path(name)) for name in ("purelib", "platlib", "stdlib"))
    packages = (Path(__file__).parents[2] / name for name in PACKAGES)
    return list(dict.fromkeys((Path(sys.executable), *Path(sys.prefix).glob("pyvenv.cfg"), *packages, *libraries)))


def first_flaw(paths: Iterable[Path], hidden: Iterable[str] = HIDDEN) -> str | None:
    for path in paths:
        if not re.fullmatch(r"[\w ./+@=,-]+", str(path)):
            return f"{str(path)!r} has a character that cannot stand in a unit file"
        for folder in hidden:
            if path.is_relative_to(folder) or path.resolve().is_relative_to(folder):
                return f"{path} leads into {folder}, which the service cannot see"
        for part, needed in _parts(path):
            if flaw := _flaw(part, needed):
                return f"{part} {flaw}"
    return None


def _parts(path: Path) -> Iterator[tuple[Path, int]]:
    """All that leads to `path` or lies in it, each with the permission that a stranger to it needs."""
    for parent in (*reversed(path.parents), *reversed(path.resolve().parents)):
        yield parent, stat.S_IXOTH
    yield path, stat.S_IROTH | (path.stat().st_mode & stat.S_IXUSR and stat.S_IXOTH)
    for folder, folders, files in os.walk(path):
        yield from ((Path(folder, name), stat.S_IROTH | stat.S_IXOTH) for name in folders)
        yield from ((Path(folder, name), stat.S_IROTH) for name in files if Path(folder, name).exists())


def _flaw(path: Path, needed: int) -> str | None:
    info = path.stat()
    if info.st_mode & needed != needed:
        return "cannot be read by the service's user"
    if info.st_uid not in (0, os.geteuid()):
        return f"belongs to user {info.st_uid}, who could change what the service runs"
    shared = info.st_mode & stat.S_IWOTH or (info.st_mode & stat.S_IWGRP and info.st_gid != 0)
    # In a sticky folder on the way, others may add names but cannot replace ours.
    if shared and not (info.st_mode & stat.S_ISVTX and needed == stat.S_IXOTH):
        return "can be written by other users, who could change what the service runs"
    return None
