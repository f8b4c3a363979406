"""The Unix socket by which `start`, `stop` and `status` reach a daemon: one datagram each way."""

import array
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import msgspec

from policy.errors import InputError
from robot.address import SOCKET, socket_address
from robot.status import Senses, Status

PATIENCE_S = 10.0
MAX_BYTES = 1 << 15

Word = Literal["start", "collect", "trial", "attend", "stop", "status", "reload", "senses", "sync"]
Answer = TypeVar("Answer", Status, Senses)


class NoDaemonError(InputError):
    pass


class Question(NamedTuple):
    word: Word
    expires_s: float  # when the asker gives up, on the monotonic clock


class ControlSocket:
    """The daemon's end, open to its user and the state folder's group alone. Claim the folder first. Never blocks."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / SOCKET
        self._path.unlink(missing_ok=True)
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        umask = os.umask(0o177)
        try:
            with socket_address(state_dir) as address:
                self.socket.bind(address)
        finally:
            os.umask(umask)
        with suppress(PermissionError):  # a daemon that is not in the folder's group keeps the socket to itself
            if self._path.stat().st_gid != (group := state_dir.stat().st_gid):  # the service may never chown
                os.chown(self._path, -1, group)
            self._path.chmod(0o660)

    def receive(self, now_s: float) -> tuple[Word, bytes] | None:
        """The next word, and whom to answer. A `start` whose sender has given up must not move the robot later."""
        with suppress(BlockingIOError, msgspec.MsgspecError):
            data, sender = self.socket.recvfrom(MAX_BYTES)
            question = msgspec.json.decode(data, type=Question)
            if question.word == "stop" or now_s < question.expires_s:
                return question.word, sender
        return None

    def answer(self, sender: bytes | None, answer: Status | Senses | str, *descriptors: int) -> None:
        lent = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [each])) for each in descriptors]
        if sender:
            with suppress(OSError):
                self.socket.sendmsg([msgspec.json.encode(answer)], lent, 0, sender)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self.socket.close()


def ask(state_dir: Path, word: Word) -> Status:
    return exchange(state_dir, word, Status)[0]


def exchange(state_dir: Path, word: Word, kind: type[Answer]) -> tuple[Answer, list[int]]:
    """The answer, and the descriptors that came with it. Raises InputError if there is no daemon, or if it refuses."""
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client, socket_address(state_dir) as address:
            client.bind("")  # the kernel picks a name to which the answer can be sent
            client.settimeout(PATIENCE_S)
            client.connect(address)
            client.send(msgspec.json.encode(Question(word, time.monotonic() + PATIENCE_S)))
            data, descriptors, *_ = socket.recv_fds(client, MAX_BYTES, 1)
            answer = msgspec.json.decode(data, type=kind | str)
    except msgspec.MsgspecError as error:
        raise InputError(f"the daemon in {state_dir} is of another version; restart it") from error
    except PermissionError as error:
        raise InputError(f"no permission to control the daemon in {state_dir}; join that folder's group") from error
    except TimeoutError as error:
        raise InputError(f"the daemon in {state_dir} did not answer within {PATIENCE_S:g} s") from error
    except OSError as error:
        raise NoDaemonError(f"no daemon is running in {state_dir}; begin with `turtleseek run`") from error
    if isinstance(answer, str):
        raise InputError(answer)
    return answer, descriptors
