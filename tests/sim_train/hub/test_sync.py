"""A robot's client and a real hub, over TLS on loopback."""

import socket
import time

import cv2
import numpy as np
import pytest

from policy import sync
from policy.episode import Outcome
from policy.errors import InputError
from policy.file import sha256
from policy.goal import GOAL_SHAPE
from policy.marks import Marks
from policy.runtime import policy_path
from robot.sync import client
from robot.sync.pairing import read_pairing, unpair
from sim_train.hub import access, overview, store
from tests.sim_train.hub.rig import Robot, serving, trainable
from tools.doctor.hub import hub as examine


def test_episodes_arrive_whole_and_once(hub, robot):
    first = robot.record("a", Outcome.BUMP, steps=5)
    robot.record("b")
    assert (robot.sync().uploaded, robot.ledger.waiting()) == (2, [])
    robot.ledger.forget_hub()  # as if both confirmations had been lost on the way
    status = robot.sync()
    assert (status.backlog, status.last_error, bool(status.last_success)) == (0, "", True)
    newest, oldest = hub.store.training_episodes()
    assert (newest.id, oldest.robot, oldest.outcome, oldest.steps) == ("b", "rosie", Outcome.BUMP, 5)
    assert oldest.path.read_bytes() == first.read_bytes()


def test_nothing_leaves_an_unpaired_robot(hub, robot, monkeypatch):
    robot.record("a")
    unpair(robot.state_dir)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it opened a connection"))
    status = robot.sync()
    assert (status.paired, status.backlog, status.last_error, trainable(hub.store)) == (False, 1, "", [])
    assert examine(robot.state_dir).result == "skipped"


def test_the_thread_syncs_when_woken_and_reports_a_hub_that_is_away(tmp_path):
    def round_of_sync():
        robot.syncer.wake()
        while robot.syncer.status().busy:
            time.sleep(0.01)
        return robot.syncer.status()

    with serving(tmp_path / "hub") as hub:
        robot, port = Robot(tmp_path / "rosie", hub), hub.listener.getsockname()[1]
    robot.record("a")
    robot.syncer.start()
    status = round_of_sync()
    assert status.backlog == 1 and "cannot reach the hub" in status.last_error and not status.last_success
    assert examine(robot.state_dir).result == "warning"
    with serving(tmp_path / "hub", port=port) as hub:
        status = round_of_sync()
        assert (status.backlog, status.last_error, trainable(hub.store)) == (0, "", ["a"])
        assert examine(robot.state_dir).result == "ok"
    robot.syncer.close()


def test_another_hub_at_the_same_address_gets_nothing_until_it_is_paired_and_then_gets_all(tmp_path):
    with serving(tmp_path / "first") as first:
        robot, port = Robot(tmp_path / "rosie", first), first.listener.getsockname()[1]
        invitation = access.invite(first.store, "other")
        robot.record("a")
        robot.sync()
    robot.record("b")
    with serving(tmp_path / "second", port=port) as second:
        assert "not the hub that this robot was paired with" in robot.sync().last_error
        with pytest.raises(InputError, match="certificate differs"):
            client.accept(invitation)
        robot.pair(second)
        robot.sync()
        assert trainable(second.store) == ["b", "a"]


def test_a_revoked_robot_keeps_its_episodes_and_others_carry_on(tmp_path, hub, robot):
    other = Robot(tmp_path / "other", hub)
    robot.record("a"), other.record("a")
    access.revoke(hub.store, "rosie")
    assert "revoked" in robot.sync().last_error and robot.ledger.waiting() == ["a"]
    assert not other.sync().last_error
    robot.pair(hub)
    robot.sync()
    assert [episode.robot for episode in hub.store.training_episodes()] == ["rosie", "other"]


def test_a_rejected_upload_does_not_block_the_queue(tmp_path):
    with serving(tmp_path / "hub", max_episode_mb=1) as hub:
        robot = Robot(tmp_path / "rosie", hub)
        kept = robot.record("a").read_bytes()
        robot.sync()
        robot.ledger.forget("a")
        robot.record("a", steps=4)
        robot.path("b").write_bytes(bytes(1_000_001))
        robot.record("c d"), robot.record("e")
        status = robot.sync()
        assert "another recording of that name" in status.last_error and "2 more" in status.last_error
        assert (status.backlog, robot.ledger.waiting(), trainable(hub.store)) == (3, ["a", "b", "c d"], ["e", "a"])
        assert hub.store.episode_path("rosie", "a").read_bytes() == kept


def test_corrupt_and_foreign_uploads_are_set_aside_with_a_reason(tmp_path):
    with serving(tmp_path / "hub", workers=True) as hub:
        robot = Robot(tmp_path / "rosie", hub)
        sound = robot.record("a-sound", steps=8).read_bytes()
        middle = len(sound) // 2
        files = {
            "copy": (sound, "a copy of rosie/a-sound"),
            "cut": (sound[:middle], "damaged or cut short"),
            "empty": (b"", "not a turtleseek recording"),
            "flipped": (sound[:middle] + bytes([~sound[middle] & 255]) + sound[middle + 1 :], "damaged"),
            "future": (sound.replace(b"format_version\1\0\0\x001", b"format_version\1\0\0\x007"), "format 7"),
            "other-tool": (sound.replace(b"turtleseek.beginning", b"other-tool.beginning"), "not a turtleseek"),
            "text": (b"dear hub", "not a turtleseek recording"),
        }
        changes = {"nan": {"pose": (np.nan, 0, 0)}, "rocket": {"carried_out": (1e9, 0)}, "arm": {"action": 40}}
        changes["diverged"] = {"found_logit": np.inf}
        for name, change in changes.items():
            files[name] = robot.record(name, **change).read_bytes(), "it holds"
        upright = {"image": np.zeros((60, 28, 4), np.uint8), "depth_mm": np.zeros((60, 28), np.uint16)}
        files["upright"] = robot.record("upright", **upright).read_bytes(), "its pictures"
        for name, (data, _) in files.items():
            robot.path(name).write_bytes(data)
        robot.record("z-ended-by-a-power-cut", Outcome.CUT)
        status = robot.sync()
        assert status.backlog == 0 and "set it aside" in status.last_error
        assert trainable(hub.store) == ["z-ended-by-a-power-cut", "a-sound"]
        for name, (data, reason) in files.items():
            assert reason in hub.store.find("rosie", name)["set_aside"], name
            assert hub.store.episode_path("rosie", name).read_bytes() == data


def test_training_gets_neither_trials_nor_what_was_withheld_deleted_or_set_aside(hub, robot, monkeypatch):
    monkeypatch.setattr(store, "ROWS_AT_ONCE", 2)
    for name in ("a", "b", "c", "deleted", "odd", "withheld"):
        robot.record(name)
    robot.record("trial", trial="corridor/1"), robot.record("stepless", steps=0)
    robot.ledger.set_marks("withheld", Marks(withheld=True))
    robot.sync()
    hub.store.delete("rosie", "deleted")
    hub.store.set_aside("rosie", "odd", "the trainer could not use it")
    robot.ledger.forget_hub()
    assert not robot.sync().backlog
    assert trainable(hub.store) == ["c", "b", "a"]
    assert not list(hub.store.folder.rglob("deleted*"))
    assert overview.episodes(hub.store, overview.Choice(), 0, 99)[0] == 7


def test_a_late_verdict_reaches_the_hub_even_after_the_file_is_gone(hub, robot):
    robot.record("a")
    robot.sync()
    for name in ("a", "never-uploaded"):
        robot.ledger.set_marks(name, Marks("right"))
        robot.path(name).unlink(missing_ok=True)
        robot.ledger.forget(name)
    assert not robot.sync().last_error
    assert next(hub.store.training_episodes()).marks == Marks("right")
    assert not list(robot.ledger.folder.iterdir())


def test_a_verdict_on_an_open_recording_waits_for_it(hub, robot):
    unfinished = robot.record("a").rename(robot.path("a").with_suffix(".part"))
    robot.ledger.set_marks("a", Marks("wrong"))
    robot.sync()
    unfinished.rename(robot.path("a"))
    robot.sync()
    assert next(hub.store.training_episodes()).marks == Marks("wrong")


def test_a_robots_marks_undo_nothing_else_that_was_said_on_the_hub(hub, robot):
    robot.record("a")
    robot.ledger.set_marks("a", Marks("right"))
    robot.sync()
    hub.store.mark("rosie", "a", "verdict", "wrong")
    robot.ledger.set_marks("a", Marks("right", withheld=True))
    robot.sync()
    row = hub.store.find("rosie", "a")
    assert (row["verdict"], row["withheld"]) == ("wrong", True)


def test_a_published_policy_is_installed_once_and_only_if_whole(hub, robot, tiny_policy):
    with pytest.raises(InputError, match="not a policy file"):
        hub.store.publish(robot.record("a"), "")
    assert hub.store.latest_policy() is None
    hub.store.publish(tiny_policy, "")
    hub.store.latest_policy().write_bytes(tiny_policy.read_bytes()[:-1])
    status = robot.sync()
    assert "arrived damaged" in status.last_error and not status.backlog and not robot.policies.index().installed
    hub.store.publish(tiny_policy, "")
    assert not robot.sync().last_error
    assert [each.sha256 for each in robot.policies.index().usable] == [sha256(tiny_policy.read_bytes())]
    robot.policies.roll_back()
    assert not robot.sync().last_error and not robot.policies.index().usable


def test_a_hub_recalls_a_policy_by_publishing_an_earlier_one_but_undoes_no_later_choice(hub, robot, tiny_policy):
    def driving():
        assert not robot.sync().last_error
        return robot.policies.index().usable[0].sha256

    for path in (policy_path("colour"), tiny_policy, policy_path("colour"), policy_path()):
        assert hub.store.publish(path, "").sha256 == driving()
    assert robot.policies.offer(tiny_policy).sha256 == driving()


def test_a_policy_that_the_robot_refuses_stays_in_its_status(hub, robot):
    hub.store.policy_path(digest := sha256(b"junk")).parent.mkdir()
    hub.store.policy_path(digest).write_bytes(b"junk")
    hub.store.record("published", "", policy_sha256=digest)
    assert all("not a policy file" in robot.sync().last_error for _ in range(2))


def test_a_pairing_line_survives_wrapping_and_a_cut_one_is_named(hub, robot):
    line = str(access.invite(hub.store, "other"))
    assert sync.read_invitation(f" {line[:80]}\r\n{line[80:]}\n") == sync.read_invitation(line)
    with pytest.raises(InputError, match="cut short"):
        sync.read_invitation(line[:-1])
    token = read_pairing(robot.state_dir).token.encode()
    assert not any(token in path.read_bytes() for path in hub.store.folder.glob("hub.sqlite*"))
    assert not hub.store.folder.stat().st_mode & 0o077


def test_the_poster_of_a_search_for_a_photo_shows_that_photo(hub, robot):
    robot.record("a", goal=np.full(GOAL_SHAPE, (250, 120, 0), np.uint8))
    robot.sync()
    poster = cv2.imread(str(hub.store.poster_path("rosie", "a")))[..., ::-1]
    assert trainable(hub.store) == ["a"] and abs(poster[20:90, -90:-20] - np.array((250, 120, 0))).max() < 10
