"""Rounds of sync: marks, then the hub's policy, then recordings. Importing this is quick, as `status` needs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from policy.errors import InputError
from policy.folder_lock import locked_folder
from policy.settings_file import Settings
from robot.state_folder import share_folder
from robot.sync.ledger import Ledger
from robot.sync.pairing import read_pairing, sync_folder

if TYPE_CHECKING:
    from policy.sync import Published
    from robot.sync.client import Client

CLOSE_S = 1.0
NOT_FOUND = 404


class SyncSettings(Settings, frozen=True):
    every_s: Annotated[float, msgspec.Meta(ge=1, le=7 * 86_400)] = 300.0


class SyncStatus(msgspec.Struct, frozen=True):
    paired: bool = False
    backlog: int = 0  # finished recordings that no hub has confirmed
    last_error: str = ""  # of the last round; empty if that went well
    last_success: str | None = None  # when a round last went well, in UTC
    busy: bool = False  # a round is under way, or has been asked for
    uploaded: int = 0  # by this daemon


class Syncer:
    """`wants(sha256)` says whether to download the hub's policy. `offer(path)` must copy the file or raise InputError.

    Both are called in the syncing thread. `wake` and `status` never wait, so a control loop may call them: `wake`
    after each recording and verdict, and on the control word `sync`.
    """

    def __init__(
        self, state_dir: Path, settings: SyncSettings, offer: Callable[[Path], object], wants: Callable[[str], bool]
    ) -> None:
        self._state_dir, self._settings, self._offer, self._wants = state_dir, settings, offer, wants
        self._ledger = Ledger(state_dir)
        self._status = SyncStatus()
        self._refused: dict[str, str] = {}  # why the robot turned a policy down, for as long as the hub offers it
        self._problems: list[str] = []
        self._woken, self._leaving = threading.Event(), threading.Event()
        self._asked = self._answered = 0
        self._thread = threading.Thread(target=self._run, name="sync", daemon=True)

    def start(self) -> None:
        self.wake()
        self._thread.start()

    def wake(self) -> None:
        self._asked += 1
        self._woken.set()

    def status(self) -> SyncStatus:
        asked = self._answered != self._asked  # read first: a round's result is in place before it counts as answered
        return msgspec.structs.replace(self._status, busy=asked or self._status.busy)

    def close(self) -> None:
        self._leaving.set()
        self._woken.set()
        if self._thread.is_alive():
            self._thread.join(CLOSE_S)  # a round that is cut short loses nothing

    def sync(self) -> SyncStatus:
        """One round, in the caller's thread. What goes wrong is reported, never raised."""
        self._problems = []
        self._update(busy=True)
        try:
            self._round()
        except (InputError, OSError) as error:
            self._problems.insert(0, str(error))
        except Exception as error:  # or the daemon would drive on, with a status that says all is well
            self._problems.insert(0, repr(error))
        first, more = next(iter(self._problems), ""), len(self._problems) - 1
        if self._status.paired and not first:
            self._update(last_success=f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}")
        self._update(busy=False, last_error=first + f" (and {more} more)" * (more > 0))
        return self._status

    def _run(self) -> None:
        while not self._leaving.is_set():
            self._woken.clear()
            asked = self._asked
            self.sync()
            self._answered = asked
            if not self._leaving.is_set():
                self._woken.wait(self._settings.every_s)

    def _update(self, **changes: object) -> None:
        self._status = msgspec.structs.replace(self._status, **changes)

    def _round(self) -> None:
        self._update(backlog=len(self._ledger.waiting()))
        pairing = read_pairing(self._state_dir)
        self._update(paired=pairing is not None)
        for folder in (sync_folder(self._state_dir), self._ledger.folder):
            share_folder(folder)  # under a service, only the daemon can make what `pair` and `episodes` will write to
        if not pairing:
            return
        from robot.sync.client import Client

        with locked_folder(sync_folder(self._state_dir), wait=True), closing(Client(pairing, self._leaving)) as client:
            hello = client.hello()
            for episode in self._ledger.newly_marked():
                with self._going_on(client, episode):
                    self._send_marks(client, episode)
            for policy in filter(None, (hello.policy, hello.photo_policy)):
                with self._going_on(client, f"policy {policy.name}"):
                    self._fetch(client, policy)
            waiting = self._ledger.waiting()
            self._update(backlog=len(waiting))
            for episode in waiting:
                if self._leaving.is_set() or read_pairing(self._state_dir) != pairing:
                    return
                with self._going_on(client, episode):
                    self._upload(client, episode)
            self._ledger.forget_removed()

    @contextmanager
    def _going_on(self, client: "Client", what: str) -> Iterator[None]:
        """One failure holds up nothing else, for as long as the hub answers."""
        try:
            yield
        except (InputError, OSError) as error:
            self._problems.append(f"{what}: {error}")
            client.hello()

    def _send_marks(self, client: "Client", episode: str) -> None:
        from robot.sync.client import HubError

        marks = self._ledger.marks(episode)
        try:
            client.send_marks(episode, marks)
        except HubError as error:
            if error.status != NOT_FOUND:  # which is an episode that was removed before its upload
                raise
        self._ledger.confirm(episode, marks)

    def _fetch(self, client: "Client", policy: "Published") -> None:
        for leftover in sync_folder(self._state_dir).glob("*.tflite"):
            leftover.unlink()
        if not self._wants(policy.sha256):
            if reason := self._refused.get(policy.sha256):
                raise InputError(reason)
            return
        self._refused.pop(policy.sha256, None)
        path = sync_folder(self._state_dir) / f"{policy.name}.tflite"
        try:
            client.download(policy, path)
            try:
                self._offer(path)
            except InputError as error:
                self._refused[policy.sha256] = str(error)
                raise
        finally:
            path.unlink(missing_ok=True)

    def _upload(self, client: "Client", episode: str) -> None:
        path, marks = self._ledger.episodes / f"{episode}.mcap", self._ledger.marks(episode)
        if path.exists():
            receipt = client.upload(path, marks)
            self._ledger.confirm(episode, marks)
            self._update(uploaded=self._status.uploaded + 1)
            if receipt.set_aside:
                self._problems.append(f"{episode}: the hub set it aside: {receipt.set_aside}")
        self._update(backlog=self._status.backlog - 1)
