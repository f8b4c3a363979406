"""Who may talk to a hub, and how they know it: the robots' tokens, the page's token, and the certificate."""

import hashlib
import secrets
import socket
import sqlite3
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from policy import sync
from policy.durable import write_atomically
from policy.errors import InputError
from sim_train.hub.store import Store

TOKEN_BYTES = 24


class Address(msgspec.Struct, frozen=True):
    """Where robots and browsers find the hub."""

    host: str
    port: int


def save_address(store: Store, address: Address) -> None:
    path = store.folder / "address.json"
    if not path.exists() or read_address(store) != address:  # a hub must start on a full disk too
        write_atomically(path, msgspec.json.encode(address))


def read_address(store: Store) -> Address:
    try:
        return msgspec.json.decode((store.folder / "address.json").read_bytes(), type=Address)
    except FileNotFoundError as error:
        raise InputError(f"start the hub once: turtleseek hub --folder {store.folder}") from error


def invite(store: Store, robot: str) -> sync.Invitation:
    """A new token, in place of any that a robot of this name had. The hub keeps only its hash."""
    if not sync.NAME.match(robot):
        raise InputError(f"a robot's name is {sync.NAME_RULE}")
    address, token = read_address(store), secrets.token_hex(TOKEN_BYTES)
    store.database.change(
        "INSERT INTO robots VALUES (?1, ?2, NULL) ON CONFLICT (name) DO UPDATE SET token_sha256 = ?2",
        robot,
        _hash(token),
    )
    return sync.Invitation(token, address.host, address.port, sync.fingerprint(certificate(store).read_text()))


def revoke(store: Store, robot: str) -> None:
    if not store.database.change("UPDATE robots SET token_sha256 = NULL WHERE name = ?", robot):
        raise InputError(f"the hub has no robot {robot}; `turtleseek hub robots` lists them")


def robot_with(store: Store, token: str) -> str | None:
    row = store.database.row("SELECT name FROM robots WHERE token_sha256 = ?", _hash(token))
    return row[0] if row else None


def note_seen(store: Store, robot: str) -> None:
    with suppress(OSError):  # a hub with a full disk still hands out its policy
        store.database.change("UPDATE robots SET seen_s = ? WHERE name = ?", time.time(), robot)


def robots(store: Store) -> list[sqlite3.Row]:
    return store.database.rows(
        """SELECT name, token_sha256 IS NULL AS revoked, seen_s,
            (SELECT count(*) FROM episodes WHERE deleted = 0 AND robot = name) AS episodes,
            (SELECT policy_name FROM episodes WHERE deleted = 0 AND robot = name AND policy_name != ''
                ORDER BY number DESC LIMIT 1) AS policy
        FROM robots ORDER BY name"""
    )


def page_token(store: Store, renew: bool = False) -> str:
    path = store.folder / "page-token"
    if renew or not path.exists():
        write_atomically(path, secrets.token_hex(TOKEN_BYTES).encode())
    return path.read_text()


def page_link(store: Store, renew: bool = False) -> str:
    address = read_address(store)
    return f"{sync.hub_url(address.host, address.port)}/?token={page_token(store, renew)}"


def certificate(store: Store) -> Path:
    """The self-signed certificate, made on first use. Its key is beside it, with the suffix .key."""
    path = store.folder / "hub.pem"
    if not path.exists():
        _make_certificate(path)
    return path


def _make_certificate(path: Path) -> None:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "turtleseek hub")])
    # It is pinned and so need never expire, and a robot with a flat clock battery wakes in 1970.
    always = datetime(1970, 1, 1), datetime(9999, 12, 31)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *always)
    hosts = x509.SubjectAlternativeName([x509.DNSName(host) for host in ("localhost", socket.gethostname())])
    signed = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    write_atomically(path.with_suffix(".key"), key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    write_atomically(path, signed.public_bytes(Encoding.PEM))


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
