"""The folder that holds a daemon's recordings and its control socket, and where an installed service keeps things."""

import os
from pathlib import Path

from policy.durable import make_folder, sync_to_disk
from robot import address

SERVICE_UNIT = Path(address.UNIT)
SERVICE_SETTINGS = Path("/etc/turtleseek/robot.toml")
SERVICE_STATE_DIR = Path(address.STATE_DIR)


def default_state_dir() -> Path:
    return Path(address.default_folder())


def default_settings_file() -> Path | None:
    return SERVICE_SETTINGS if address.service_is_installed() else None


def share_folder(folder: Path) -> None:
    """Makes a folder within the state folder that its group may write, as those who control a service have to."""
    if folder.is_dir():
        return
    make_folder(folder)
    folder.chmod(0o770)
    owner, made = folder.parent.stat(), folder.stat()
    if os.geteuid() == 0 and (made.st_uid, made.st_gid) != (owner.st_uid, owner.st_gid):  # under sudo
        os.chown(folder, owner.st_uid, owner.st_gid, follow_symlinks=False)
    sync_to_disk(folder)
