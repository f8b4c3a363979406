"""A robot's requests to its hub. Only a paired robot imports this, so an unpaired one holds no network code."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any, BinaryIO

import httpx
import msgspec

from policy import sync
from policy.errors import InputError
from policy.file import MAX_BYTES
from policy.marks import Marks
from robot.sync.pairing import Pairing

CONNECT_S = 10.0
ANSWER_S = 300.0  # the hub reads a recording through before it confirms, and other robots may be ahead
MAX_ANSWER_BYTES = 1 << 16
BUSY_TRIES, BUSY_S = 60, 1.0


class HubError(InputError):
    """`status` is the hub's refusal, or None if no usable answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, pairing: Pairing, leaving: threading.Event | None = None) -> None:
        """Setting `leaving` breaks off an upload."""
        # The pinned certificate is the only one trusted, so its names do not matter, and the hub's address may change.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.load_verify_locations(cadata=pairing.certificate)
        self._url, self._leaving = pairing.url, leaving or threading.Event()
        self._http = httpx.Client(
            base_url=pairing.url + sync.API,
            headers={"authorization": f"Bearer {pairing.token}"},
            verify=context,
            trust_env=False,
            timeout=httpx.Timeout(ANSWER_S, connect=CONNECT_S),
        )

    def close(self) -> None:
        self._http.close()

    def hello(self) -> sync.Hello:
        return self._ask("GET", "/hello", sync.Hello)

    def upload(self, path: Path, marks: Marks) -> sync.Receipt:
        """Returns only once the hub has confirmed the file's hash."""
        if not sync.NAME.match(path.stem):
            raise HubError(f"rename it: an episode's name is {sync.NAME_RULE}", HTTPStatus.BAD_REQUEST)
        with path.open("rb") as file:
            offer, where = sync.Offer(sync.file_sha256(file), file.tell(), marks), f"/episodes/{path.stem}"
            receipt = self._ask("POST", where, sync.Receipt | None, offer)
            receipt = receipt or self._ask("PUT", where, sync.Receipt, offer, file)
        if receipt.sha256 != offer.sha256:
            raise HubError("the hub confirmed other contents than were sent")
        return receipt

    def send_marks(self, episode: str, marks: Marks) -> None:
        self._ask("PUT", f"/episodes/{episode}/marks", None, marks)

    def download(self, policy: sync.Published, path: Path) -> None:
        with self._request("GET", f"/policies/{policy.sha256}") as response, path.open("w+b") as file:
            file.writelines(_at_most(response, MAX_BYTES))
            file.seek(0)
            if sync.file_sha256(file) != policy.sha256:
                raise HubError("it arrived damaged")

    def _ask(self, method: str, where: str, answer: Any, message: object = None, file: BinaryIO | None = None) -> Any:
        with self._request(method, where, message, file) as response:
            return msgspec.json.decode(b"".join(_at_most(response, MAX_ANSWER_BYTES)), type=answer)

    @contextmanager
    def _request(
        self, method: str, where: str, message: object = None, file: BinaryIO | None = None
    ) -> Iterator[httpx.Response]:
        headers = {sync.MESSAGE: msgspec.json.encode(message).decode()}
        try:
            for tries_left in reversed(range(BUSY_TRIES)):
                with self._http.stream(method, where, headers=headers, content=file and self._blocks(file)) as response:
                    if response.is_success:
                        yield response
                        return
                    reason = b"".join(_at_most(response, MAX_ANSWER_BYTES)).decode(errors="replace")
                busy = response.status_code == HTTPStatus.TOO_MANY_REQUESTS
                if not (busy and tries_left) or self._leaving.wait(BUSY_S):
                    raise HubError(f"the hub refuses: {' '.join(reason.split())[:300]}", response.status_code)
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise HubError(f"{self._url} is not the hub that this robot was paired with; pair again") from error
            raise HubError(f"cannot reach the hub at {self._url}: {str(error) or type(error).__name__}") from error
        except msgspec.DecodeError as error:
            raise HubError(f"the hub's answer makes no sense ({error}); upgrade turtleseek on both") from error

    def _blocks(self, file: BinaryIO) -> Iterator[bytes]:
        file.seek(0)
        while block := file.read(sync.BLOCK_BYTES):
            if self._leaving.is_set():
                raise HubError("the daemon is ending")
            yield block


def _at_most(response: httpx.Response, limit_bytes: int) -> Iterator[bytes]:
    for block in response.iter_raw():
        if response.num_bytes_downloaded > limit_bytes:
            raise HubError(f"the hub's answer is over {limit_bytes} bytes")
        yield block


def accept(invitation: sync.Invitation) -> tuple[Pairing, sync.Hello]:
    """Fetches the hub's certificate, and shows it the token only if that has the invitation's fingerprint."""
    url = sync.hub_url(invitation.host, invitation.port)
    try:
        certificate = ssl.get_server_certificate((invitation.host, invitation.port), timeout=CONNECT_S)
    except (OSError, UnicodeError) as error:
        fix = "start it, or put its IP address in the line in place of its name"
        raise HubError(f"cannot reach the hub at {url} ({error}); {fix}") from error
    if sync.fingerprint(certificate) != invitation.fingerprint:
        raise HubError(f"{url} is not the hub that made this line: its certificate differs")
    pairing = Pairing(url, invitation.token, certificate)
    with closing(Client(pairing)) as client:
        return pairing, client.hello()
