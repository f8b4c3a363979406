"""The one hub that a robot talks to. The token lies in a folder that only the daemon's user can open."""

from pathlib import Path
from typing import Literal

import msgspec

from policy.durable import make_folder, sync_to_disk, write_atomically
from policy.errors import InputError
from robot.sync.ledger import Ledger


class Pairing(msgspec.Struct, frozen=True):
    url: str
    token: str
    certificate: str  # PEM: the only one that the robot accepts
    format_version: Literal[1] = 1


def private_folder(state_dir: Path) -> Path:
    return state_dir / "sync"


def _path(state_dir: Path) -> Path:
    return private_folder(state_dir) / "pairing.json"


def read_pairing(state_dir: Path) -> Pairing | None:
    try:
        return msgspec.json.decode(_path(state_dir).read_bytes(), type=Pairing)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise InputError(f"{_path(state_dir)} cannot be read ({error}); pair again") from error


def save_pairing(state_dir: Path, pairing: Pairing) -> None:
    make_folder(private_folder(state_dir), 0o700)
    last_hub = private_folder(state_dir) / "hub.pem"  # outlives an unpairing
    if not last_hub.exists() or last_hub.read_bytes() != pairing.certificate.encode():
        Ledger(state_dir).forget_hub()
        write_atomically(last_hub, pairing.certificate.encode())
    write_atomically(_path(state_dir), msgspec.json.encode(pairing))


def unpair(state_dir: Path) -> None:
    if _path(state_dir).exists():
        _path(state_dir).unlink()
        sync_to_disk(private_folder(state_dir))
