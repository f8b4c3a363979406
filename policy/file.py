"""The policy file: a TFLite model with a zip archive appended, which is how TFLite attaches files to a model.

The archive's comment, and so the file's last 64 bytes, is the SHA-256 in hex of every byte before it.
"""

import hashlib
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from policy.actions import Action
from policy.durable import write_atomically
from policy.errors import InputError

FORMAT_VERSION = 1
MAX_BYTES = 64 << 20
SEAL_BYTES = 64
POLICY_NAME = "policy.tflite"  # in the folder of a run
MANIFEST, WEIGHTS, KNOWN_ANSWERS = "manifest.json", "weights.safetensors", "known_answers.safetensors"

Arrays = dict[str, np.ndarray]


class TensorSpec(msgspec.Struct, frozen=True):
    dtype: str
    shape: tuple[int, ...]  # without the model's leading batch of one


class Versioned(msgspec.Struct, frozen=True):
    """All that every version's manifest has in common."""

    format_version: int


class Manifest(Versioned, frozen=True):
    model_sha256: str
    inputs: dict[str, TensorSpec]
    state: dict[str, TensorSpec]  # each starts at zero, goes in as NAME and comes out as next_NAME
    outputs: dict[str, TensorSpec]
    actions: tuple[Action, ...]
    step_s: float
    tolerances: dict[str, float]  # how far each of the known answers may be missed
    network: dict[str, Any]  # the settings of the network that the weights fit
    origin: dict[str, Any]  # whatever the trainer wants remembered


@dataclass(frozen=True)
class PolicyFile:
    model: bytes
    manifest: Manifest
    weights: bytes  # safetensors, left packed because only a trainer wants them
    known_answers: Arrays  # each input, output and next state over a few steps from a blank state: (steps, ...)


def pack(contents: PolicyFile) -> bytes:
    members = {
        MANIFEST: msgspec.json.format(msgspec.json.encode(contents.manifest)),
        WEIGHTS: contents.weights,
        KNOWN_ANSWERS: safetensors.numpy.save(contents.known_answers),
    }
    buffer = io.BytesIO(contents.model)
    buffer.seek(0, io.SEEK_END)
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)  # undated, so that the same policy has the same hash
        archive.comment = bytes(SEAL_BYTES)
    sealed = buffer.getvalue()[:-SEAL_BYTES]
    return sealed + sha256(sealed).encode()


def unpack(data: bytes, source: object) -> PolicyFile:
    """The verified contents of a policy file. `source` names it in errors."""
    if data[4:8] != b"TFL3":
        raise InputError(f"{source}: not a policy file; `turtleseek export` writes one")
    if sha256(data[:-SEAL_BYTES]).encode() != data[-SEAL_BYTES:]:
        raise InputError(f"{source}: cut short, corrupt or not from `turtleseek export`: its checksum does not match")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _read_archive(archive, data, source)
    except (zipfile.BadZipFile, KeyError, ValueError, RecursionError, safetensors.SafetensorError) as error:
        raise InputError(f"{source}: malformed policy file: {error}") from error


def _read_archive(archive: zipfile.ZipFile, data: bytes, source: object) -> PolicyFile:
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED or member.flag_bits & 1 for member in members):
        raise ValueError("a member is compressed or encrypted")  # stored members cannot outgrow the file
    text = archive.read(MANIFEST)
    version = msgspec.json.decode(text, type=Versioned).format_version
    if version != FORMAT_VERSION:
        raise InputError(f"{source}: format version {version}, but this turtleseek reads {FORMAT_VERSION}; upgrade it")
    manifest = msgspec.json.decode(text, type=Manifest)
    model = data[: members[0].header_offset]
    if sha256(model) != manifest.model_sha256:
        raise ValueError("the manifest belongs to another model")
    return PolicyFile(model, manifest, archive.read(WEIGHTS), safetensors.numpy.load(archive.read(KNOWN_ANSWERS)))


def read_policy_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():  # opening a pipe would wait for ever
            raise InputError(f"{path}: not a regular file; give a policy's .tflite file")
        _check_size(path.stat().st_size, path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def write_policy_file(path: Path, contents: PolicyFile) -> None:
    data = pack(contents)
    _check_size(len(data), path)
    write_atomically(path, data)


def _check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: a policy file may hold {MAX_BYTES >> 20} MiB at most")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
