"""The one hub that a robot talks to. The token lies in a folder that only those who control the daemon can open."""

from pathlib import Path
from typing import Literal

import msgspec

from policy.durable import sync_to_disk, write_atomically
from policy.stored import read_stored
from robot.state_folder import share_folder
from robot.sync.ledger import Ledger


class Pairing(msgspec.Struct, frozen=True):
    url: str
    token: str
    certificate: str  # PEM: the only one that the robot accepts
    format_version: Literal[1] = 1


def sync_folder(state_dir: Path) -> Path:
    return state_dir / "sync"


def _path(state_dir: Path) -> Path:
    return sync_folder(state_dir) / "pairing.json"


def read_pairing(state_dir: Path) -> Pairing | None:
    return read_stored(_path(state_dir), Pairing)


def save_pairing(state_dir: Path, pairing: Pairing) -> None:
    share_folder(sync_folder(state_dir))
    last_hub = sync_folder(state_dir) / "hub.pem"  # outlives an unpairing
    if not last_hub.exists() or last_hub.read_bytes() != pairing.certificate.encode():
        Ledger(state_dir).forget_hub()
        write_atomically(last_hub, pairing.certificate.encode())
    write_atomically(_path(state_dir), msgspec.json.encode(pairing))


def unpair(state_dir: Path) -> None:
    if _path(state_dir).exists():
        _path(state_dir).unlink()
        sync_to_disk(sync_folder(state_dir))
