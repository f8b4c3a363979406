"""What robot and hub say to each other, over HTTPS with the robot's token. The paths carry the version.

A robot's message is JSON in the header `MESSAGE`, which leaves the body to the recording. Answers are JSON, and a
refusal is one line of text.

    GET  /hello                    -> Hello
    POST /episodes/ID        Offer -> Receipt, or null if the hub wants the file
    PUT  /episodes/ID        Offer -> Receipt, once the file in the body is durable
    PUT  /episodes/ID/marks  Marks -> null
    GET  /policies/SHA256          -> the file
"""

import hashlib
import re
import ssl
from typing import Annotated, BinaryIO, NamedTuple

import msgspec

from policy.errors import InputError
from policy.marks import Marks

API = "/api/1"
MESSAGE = "turtleseek-message"
SCHEME = "turtleseek://"
BLOCK_BYTES = 1 << 18
NAME = re.compile(r"\w[\w.+-]{0,99}\Z", re.ASCII)  # of robots, episodes and policies, all of which become file names
NAME_RULE = "up to 100 letters, digits and _ . + -, beginning with a letter or digit"

Sha256 = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class Published(msgspec.Struct, frozen=True):
    name: Annotated[str, msgspec.Meta(pattern=rf"(?a)\A{NAME.pattern}")]
    sha256: Sha256


class Hello(msgspec.Struct, frozen=True):
    robot: str
    policy: Published | None
    photo_policy: Published | None = None  # one that takes a goal; a robot that knows of none never fetches it


class Offer(msgspec.Struct, frozen=True):
    sha256: Sha256
    size: Annotated[int, msgspec.Meta(ge=0)]
    marks: Marks = Marks()  # they arrive with the file, so that a withheld episode is never open to training


class Receipt(msgspec.Struct, frozen=True):
    sha256: Sha256  # as the hub computed it
    set_aside: str = ""  # why the hub keeps the file but will not train on it


class Invitation(NamedTuple):
    """All that a robot needs to pair. As text it is one word, which no shell changes."""

    token: str
    host: str
    port: int
    fingerprint: str

    def __str__(self) -> str:
        return f"{SCHEME}{self.token}@{self.host}:{self.port}/{self.fingerprint}"


def read_invitation(text: str) -> Invitation:
    parts = re.fullmatch(SCHEME + r"([0-9a-f]{48})@([\w.:-]+):(\d{1,5})/([0-9a-f]{64})", "".join(text.split()))
    if not parts or int(parts[3]) > 65535:
        raise InputError("that pairing line is cut short or changed; copy the whole of it from the hub")
    return Invitation(parts[1], parts[2], int(parts[3]), parts[4])


def hub_url(host: str, port: int) -> str:
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"


def fingerprint(certificate_pem: str) -> str:
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate_pem)).hexdigest()


def file_sha256(file: BinaryIO) -> str:
    digest = hashlib.sha256()
    while block := file.read(BLOCK_BYTES):
        digest.update(block)
    return digest.hexdigest()
