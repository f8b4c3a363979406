"""Kills, power cuts and full disks at every step of an upload and of a policy's way back, on both sides."""

import shutil
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from policy.marks import Marks
from policy.runtime import load_policy
from sim_train.hub.store import Store
from tests.power_cut import crashes, full_disks
from tests.sim_train.hub.rig import Robot, serving, trainable


@pytest.fixture
def site(tmp_path):
    """A hub, and a paired robot with one judged episode to send."""
    with serving(tmp_path / "site" / "hub") as hub:
        robot, port = Robot(tmp_path / "site" / "rosie", hub), hub.listener.getsockname()[1]
    robot.ledger.set_marks("a", Marks("right"))

    @contextmanager
    def running(hub_dir, state_dir):
        with serving(hub_dir, port=port) as hub:
            yield hub, Robot(state_dir)

    return SimpleNamespace(root=tmp_path / "site", running=running, robot=robot, data=robot.record("a").read_bytes())


def assert_nothing_lost(site, hub_dir, state_dir, confirmed=False):
    """Whatever the robot takes for confirmed is on the hub, and one more sync leaves the episode there once."""
    with site.running(hub_dir, state_dir) as (hub, robot):
        for stored in hub.store.training_episodes():
            assert stored.path.read_bytes() == site.data
        if confirmed or robot.ledger.is_uploaded("a"):
            assert trainable(hub.store) == ["a"]
        status = robot.sync()
        assert (status.last_error, status.backlog, trainable(hub.store)) == ("", 0, ["a"])
        stored = next(hub.store.training_episodes())
        assert (stored.marks, stored.path.read_bytes()) == (Marks("right"), site.data)
        assert not list(hub_dir.rglob("*.partial"))


def test_a_crash_of_either_side_at_any_step_of_an_upload_loses_nothing(site):
    """A side that lives on is no worse off than one that is killed, but for what it has heard, which is the note."""

    def upload():
        with site.running(site.root / "hub", site.root / "rosie") as (_, robot):
            robot.sync()

    heard = []
    for folder, confirmed in crashes(site.root, upload, lambda: site.robot.ledger.is_uploaded("a")):
        assert_nothing_lost(site, folder / "hub", folder / "rosie", confirmed)
        heard.append(confirmed)
    assert heard.count(False) > 10 and heard.count(True) > 1


@pytest.mark.parametrize("full", ["hub", "rosie"])
def test_a_full_disk_at_any_step_of_an_upload_is_reported_and_loses_nothing(site, full):
    other, errors = "rosie" if full == "hub" else "hub", []

    def folders(folder):
        both = {full: folder, other: site.root.parent / str(len(errors))}
        return both["hub"], both["rosie"]

    def upload(folder):
        errors.append("the hub did not start")
        shutil.copytree(site.root / other, site.root.parent / str(len(errors)))
        with site.running(*folders(folder)) as (_, robot):
            errors[-1] = robot.sync().last_error

    for folder in full_disks(site.root / full, upload):
        assert_nothing_lost(site, *folders(folder))
    assert all(errors[:3]) and not errors[-1]
    assert all("No space left" in error or "disk is full" in error for error in errors if error), errors


def test_a_crash_or_a_full_disk_while_publishing_leaves_no_half_policy_on_offer(site, tiny_policy):
    def publish(folder):
        with closing(Store(folder)) as store:
            store.publish(tiny_policy, "")

    def offered(folder):
        with closing(Store(folder)) as store:
            return bool((path := store.latest_policy()) and load_policy(path))

    hub_dir, done = site.root / "hub", []
    assert {offered(folder) for folder in full_disks(hub_dir, publish)} == {False, True}
    moments = crashes(hub_dir, lambda: done.append(publish(hub_dir)), lambda: bool(done))
    assert {(offered(folder), said) for folder, said in moments} - {(True, False)} == {(False, False), (True, True)}


def test_a_crash_or_a_full_disk_while_fetching_a_policy_ends_with_it_installed_once(site, tiny_policy):
    state_dir = site.root / "rosie"
    site.robot.path("a").unlink()
    with site.running(site.root / "hub", state_dir) as (hub, robot):
        robot.sync()
        published = hub.store.publish(tiny_policy, "")

        def assert_recovers(folder):
            restarted = Robot(folder)
            assert all(restarted.policies.load(each) for each in restarted.policies.index().usable)
            assert not restarted.sync().last_error
            assert [restarted.policies.load(each).sha256 for each in restarted.policies.index().installed] == [
                published.sha256
            ]
            assert not list(folder.glob("sync/*.tflite"))

        for folder in full_disks(state_dir, lambda folder: Robot(folder).sync()):
            assert_recovers(folder)
        for folder, _ in crashes(state_dir, robot.sync):
            assert_recovers(folder)
