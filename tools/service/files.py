"""The service's files: written from the templates in `systemd/`, and taken away again."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from policy.durable import write_atomically
from policy.errors import InputError
from robot.state_folder import SERVICE_SETTINGS, SERVICE_STATE_DIR, SERVICE_UNIT

UNIT, SETTINGS, STATE = (path.relative_to("/") for path in (SERVICE_UNIT, SERVICE_SETTINGS, SERVICE_STATE_DIR))
COMMAND = Path("usr/local/bin/turtleseek")
PLACES = {
    "turtleseek.service": UNIT,
    "udev.rules": Path("etc/udev/rules.d/61-turtleseek.rules"),  # after the makers' 60-kobuki.rules, so that it wins
    "sysusers.conf": Path("etc/sysusers.d/turtleseek.conf"),
    "polkit.rules": Path("etc/polkit-1/rules.d/60-turtleseek.rules"),
    "polkit.pkla": Path("etc/polkit-1/localauthority/50-local.d/turtleseek.pkla"),
    "command.sh": COMMAND,
}
MARK = b"Written by `turtleseek install-service`"


def template(name: str) -> bytes:
    """A wheel holds them under another name, since a top-level `systemd` would clash with systemd-python."""
    packaged = Path(__file__).with_name("templates")
    return ((packaged if packaged.is_dir() else Path(__file__).parents[2] / "systemd") / name).read_bytes()


def write(root: Path, python: Path) -> Iterator[str]:
    """Says what it does as it goes. The settings, and a `turtleseek` command from elsewhere, are left as they are."""
    for place in PLACES.values():
        if place != COMMAND and _is_foreign(root / place):
            raise InputError(f"{root / place} was not written by install-service; move it away first")
    umask = os.umask(0o022)  # whatever the caller's is, the service's user has to read these
    try:
        for name, place in {**PLACES, "robot.toml": SETTINGS}.items():
            path, content = root / place, template(name).replace(b"@PYTHON@", bytes(python))
            if _is_foreign(path) or (path.exists() and (place == SETTINGS or path.read_bytes() == content)):
                yield f"kept {path}"
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
            path.chmod(0o755 if place == COMMAND else 0o644)
            yield f"wrote {path}"
    finally:
        os.umask(umask)


def remove(root: Path) -> Iterator[str]:
    """Settings that were changed stay, and so do recordings."""
    for path in (root / place for place in PLACES.values()):
        if path.exists() and not _is_foreign(path):
            path.unlink()
            yield f"removed {path}"
    settings, state = root / SETTINGS, root / STATE
    if settings.is_file() and settings.read_bytes() == template("robot.toml"):
        settings.unlink()
        yield f"removed {settings}"
    for folder in (settings.parent, state):
        if any(path.is_file() or path.is_symlink() for path in (folder, *folder.rglob("*"))):
            yield f"kept {folder}, which holds files of yours"
        elif folder.exists():
            shutil.rmtree(folder)


def _is_foreign(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and MARK not in path.read_bytes())
