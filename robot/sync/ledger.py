"""Which episodes the hub has confirmed, and what the user has said of each.

`ledger/ID.marks` is the user's word. `ledger/ID.sent` exists once the hub has the episode, and holds the marks that
the hub last heard. Each is replaced whole and neither is computed from itself, so threads and processes need no lock.
"""

import os
from pathlib import Path

import msgspec

from policy.durable import sync_to_disk, write_atomically
from policy.marks import Marks
from robot.state_folder import share_folder


class _Entry(msgspec.Struct, frozen=True):
    format_version: int
    marks: Marks


class Ledger:
    """An episode's id is its file's stem. Writing raises OSError on a full disk, and then nothing has changed."""

    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "ledger"
        self.episodes = state_dir / "episodes"

    def is_uploaded(self, episode: str) -> bool:
        return (self.folder / f"{episode}.sent").exists()

    def marks(self, episode: str) -> Marks:
        return self._read(f"{episode}.marks")

    def set_marks(self, episode: str, marks: Marks) -> None:
        self._write(f"{episode}.marks", marks)

    def confirm(self, episode: str, heard: Marks) -> None:
        self._write(f"{episode}.sent", heard)

    def forget(self, episode: str) -> None:
        """For an episode whose file is gone. Marks that the hub has yet to hear stay until a sync has sent them."""
        if not self._has_news(episode):
            for kind in ("sent", "marks"):
                (self.folder / f"{episode}.{kind}").unlink(missing_ok=True)

    def forget_hub(self) -> None:
        """Another hub has confirmed nothing."""
        for path in self.folder.glob("*.sent"):
            path.unlink()
        if self.folder.exists():
            sync_to_disk(self.folder)

    def waiting(self) -> list[str]:
        """The finished recordings that the hub lacks, oldest first."""
        return sorted(_stems(self.episodes, ".mcap") - _stems(self.folder, ".sent"))

    def newly_marked(self) -> list[str]:
        """Those with marks to send, but for the ones that will bring their own."""
        marked = _stems(self.folder, ".marks") - _stems(self.episodes, ".part") - set(self.waiting())
        return sorted(filter(self._has_news, marked))

    def forget_removed(self) -> None:
        for episode in _stems(self.folder, ".sent") - _stems(self.episodes, ".mcap"):
            self.forget(episode)

    def _has_news(self, episode: str) -> bool:
        return self.marks(episode) != self._read(f"{episode}.sent")

    def _read(self, name: str) -> Marks:
        try:
            return msgspec.json.decode((self.folder / name).read_bytes(), type=_Entry).marks
        except FileNotFoundError:
            return Marks()
        except msgspec.DecodeError:
            return Marks(withheld=True)  # the lost word may have been just that

    def _write(self, name: str, marks: Marks) -> None:
        share_folder(self.folder)
        write_atomically(self.folder / name, msgspec.json.encode(_Entry(1, marks)))


def _stems(folder: Path, suffix: str) -> set[str]:
    """Every round lists both folders several times, beside the control loop, and a Path for each name is slow."""
    names = os.listdir(folder) if folder.is_dir() else ()
    return {name.removesuffix(suffix) for name in names if name.endswith(suffix)}
