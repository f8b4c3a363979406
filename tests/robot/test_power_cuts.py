"""A kill, a power cut and a full disk at every step of recording and of installing."""

import numpy as np
import pytest
from mcap.reader import make_reader

from policy.episode import Beginning, Ending, FullSize, Judged, Outcome, Step
from policy.guard import GuardSettings
from policy.record import read_episode
from robot import recorder
from robot.policies import Policies
from robot.probation import Tally
from robot.recorder import Store
from robot.settings import RecordingSettings
from robot.steward import Steward
from robot.sync.ledger import Ledger
from tests.power_cut import crashes, full_disks
from tests.robot.room import Script

SETTINGS = RecordingSettings(keep_free_mb=0)


@pytest.fixture(autouse=True)
def every_step_is_due_for_a_sync(monkeypatch):
    monkeypatch.setattr(recorder, "SYNC_S", -1)


def episode(name, steps=2):
    image = np.random.default_rng(0).integers(0, 256, (60, 80, 4), np.uint8)
    depth_mm, motion, q = np.zeros((60, 80), np.uint16), np.zeros(4, np.float32), np.zeros(9, np.float32)
    taken = [Step(t, t, image, motion, depth_mm, q, 0, 0.0, False, (0, 0), (0, 0), (0, 0, 0)) for t in range(steps)]
    full = FullSize(0.0, 0.0, image[..., :3].copy(), depth_mm)
    return [Beginning(0.0, name, "0" * 64, GuardSettings()), full, *taken, Ending(steps, Outcome.FOUND)]


def restarted(folder):
    """The episodes by their policy's name, once it is clear that each is whole, there once, and counted."""
    store = Store(folder, SETTINGS)
    store.recover()
    paths = list(store.folder.glob("*"))
    for path in paths:
        with path.open("rb") as file:
            assert path.suffix == ".mcap" and make_reader(file).get_summary()
    found = {(each := read_episode(path)).beginning.policy_name: (path, each) for path in paths}
    assert len(found) == len(paths) == store.episodes
    return found


def test_no_crash_loses_a_synced_step_or_a_verdict_or_doubles_an_episode(tmp_path):
    store, done = Store(tmp_path, SETTINGS), []

    def work():
        for entry in (*episode("first"), Judged("right")):
            store.write(entry)
            done.append(type(entry))

    for folder, confirmed in crashes(tmp_path, work, lambda: list(done)):
        path, kept = restarted(folder).get("first", (None, None))
        assert len(kept.steps if kept else ()) >= confirmed.count(Step)
        assert Ending not in confirmed or kept.ending.outcome == Outcome.FOUND
        assert not kept or kept.ending.outcome == Outcome.CUT or len(kept.steps) == 2
        assert Judged not in confirmed or Ledger(folder).marks(path.stem).verdict == "right"
    assert Judged in confirmed


def test_steps_are_synced_even_if_no_more_follow(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "SYNC_S", float("inf"))
    store = Store(tmp_path, SETTINGS)
    cuts = crashes(tmp_path, lambda: [*map(store.write, episode("held")[:-1]), store.tend()], lambda: store._synced_s)
    assert {len(restarted(folder)["held"][1].steps) for folder, synced_s in cuts if synced_s} == {2}


def test_a_crash_or_a_full_disk_while_mending_loses_nothing(tmp_path):
    crashed = Store(tmp_path, SETTINGS)
    for entry in episode("cut")[:-1]:
        crashed.write(entry)

    def check(folder):
        path, kept = restarted(folder)["cut"]
        with path.open("rb") as file:
            assert len(list(make_reader(file).iter_messages("/camera/full/rgb/compressed"))) == 1
        assert (len(kept.steps), kept.ending.outcome) == (2, Outcome.CUT)

    for folder in full_disks(tmp_path, lambda folder: Store(folder, SETTINGS).recover()):
        check(folder)
    for folder, _ in crashes(tmp_path, Store(tmp_path, SETTINGS).recover):
        check(folder)


def test_a_full_disk_is_reported_and_harms_no_finished_episode(tmp_path):
    [*map(Store(tmp_path, SETTINGS).write, episode("old"))]
    stores = []

    def work(folder):
        stores.append(Store(folder, SETTINGS))
        [*map(stores[-1].write, episode("new"))]

    for folder in full_disks(tmp_path, work):
        found = restarted(folder)
        assert found["old"][1].ending.outcome == Outcome.FOUND
        assert "No space left" in stores[-1].problem or found["new"][1].ending.outcome == Outcome.FOUND
    assert len(stores) > 5 and not stores[-1].problem


def test_no_crash_hides_that_the_quota_took_an_episode(tmp_path):
    (old := tmp_path / "episodes/2000.mcap").parent.mkdir()
    old.write_bytes(bytes(10**6))
    store = Store(tmp_path, RecordingSettings(quota_mb=1, keep_free_mb=0))
    for folder, _ in crashes(tmp_path, lambda: [*map(store.write, episode("new"))]):
        assert (folder / "episodes/2000.mcap").exists() or Store(folder, SETTINGS).lost == 1
    assert not old.exists()


def driving(folder):
    steward = Steward(folder, Script(), False)
    assert "cannot load" not in steward.note and "damaged" not in steward.note
    return steward.choice.policy.name


def test_every_crash_in_an_install_or_a_rollback_leaves_the_policy_before_or_after(tmp_path, policy_that):
    store, names = Policies(tmp_path), ["script", "forward", "claims", "forward", "script"]
    forward, claims, done = policy_that("forward"), policy_that("claims"), []

    def work():
        done.append(store.offer(forward))
        done.append(store.offer(claims))
        done.append(store.count(done[-1].sha256, Tally(episodes=5, hasty=5)))
        done.append(store.roll_back())

    for folder, count in crashes(tmp_path, work, lambda: len(done)):
        assert driving(folder) in names[count : count + 2]
        assert count < 3 or not Policies(folder).wants(done[1].sha256)
        Policies(folder).offer(policy_that("left"))
        assert driving(folder) == "left" and not list(folder.rglob("*.partial"))
    assert count == 4


def test_a_full_disk_leaves_a_working_policy_and_cannot_hold_up_a_rollback(tmp_path, policy_that):
    Policies(tmp_path).offer(policy_that("forward"))
    claims = policy_that("claims")
    left = [driving(folder) for folder in full_disks(tmp_path, lambda folder: Policies(folder).offer(claims))]
    assert left == ["forward"] * (len(left) - 1) + ["claims"]
    digest, chosen = Policies(tmp_path).offer(claims).sha256, []

    def claim_five_times(folder):
        steward, (beginning, *rest) = Steward(folder, Script(), False), episode("claims")
        for entry in [beginning._replace(policy_sha256=digest), *rest] * 5:
            steward.follow(entry)
        chosen.append(steward.choice.policy.name)

    assert {driving(folder) for folder in full_disks(tmp_path, claim_five_times)} == {"claims", "forward"}
    assert set(chosen) == {"forward"}
