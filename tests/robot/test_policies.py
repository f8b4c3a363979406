"""Installed policies: the switch between episodes, probation, and the commands."""

import json
import os
import stat
from contextlib import closing

import numpy as np
import pytest
from typer.testing import CliRunner

from policy.episode import Outcome
from policy.errors import InputError
from policy.runtime import load_policy, policy_path
from robot import policies, probation
from robot.modes import Request
from robot.policies import Policies
from robot.probation import Tally, complaint
from robot.settings import RobotSettings
from robot.steward import Steward
from sim_train.sim.settings import SimSettings
from sim_train.sim.site import Site
from tests.robot.room import Room, Script
from tests.robot.test_lockstep import Rig
from tests.robot.test_power_cuts import episode
from tools.cli.main import app
from tools.emulator.demo import settings_for
from tools.emulator.lockstep import Lockstep
from tools.emulator.turtlebot import TurtleBot


def search(rig, seconds):
    rig.request(Request.START)
    rig.run(seconds)
    rig.request(Request.STOP)


def test_a_new_policy_drives_from_the_next_episode_and_the_old_one_is_kept(tmp_path, policy_that):
    store = Policies(tmp_path)
    store.offer(policy_that("forward"))
    rig = Rig(tmp_path)
    store.offer(policy_that("left"))
    rig.run(2)
    assert rig.status().policy == "forward"
    rig.request(Request.STOP)
    search(rig, 1)
    store.roll_back()
    search(rig, 1)
    chosen = [(each.beginning.policy_name, {step.chosen for step in each.steps}) for each in rig.episodes()]
    assert chosen == [("forward", {(0.3, 0)}), ("left", {(0, 1.2)}), ("forward", {(0.3, 0)})]


def test_collecting_goes_on_with_a_policy_of_another_picture_size(tmp_path, policy_that):
    rig = Rig(tmp_path, start=False, max_steps=4)
    rig.request(Request.COLLECT)
    Policies(tmp_path).offer(policy_that("forward", width=160))
    while rig.status().episodes < 2:
        rig.run(1)
        assert rig.status().collecting
    assert [each.steps[0].image.shape for each in rig.episodes()] == [(60, 80, 4), (120, 160, 4)]


@pytest.mark.parametrize("how", [Request.START, Request.COLLECT])
def test_a_policy_that_always_claims_is_rolled_back_and_never_tried_again(tmp_path, policy_that, how):
    digest = Policies(tmp_path).offer(policy_that("claims")).sha256
    rig = Rig(tmp_path, start=False, verdict_wait_s=1, max_steps=4)
    while rig.status().episodes < 6:
        rig.request(how)
        rig.run(1.5)
    assert [each.beginning.policy_name for each in rig.episodes()] == ["claims"] * 5 + ["script"]
    assert rig.status().policy_note == "claims was rolled back, as it claimed without searching in 5 of 5 episodes"
    assert Rig(tmp_path).status().policy == "script" and not Policies(tmp_path).wants(digest)
    with pytest.raises(InputError, match="was rolled back"):
        Policies(tmp_path).offer(policy_that("claims"))


def test_a_good_policy_that_is_shown_the_target_again_and_again_stays(tmp_path):
    Policies(tmp_path).offer(policy_path())
    with closing(Site(3, SimSettings())) as site:
        rig = Lockstep(TurtleBot(site), load_policy(), settings_for(site, RobotSettings()), tmp_path)
        rig.run(0.2)
        for _ in range(8):
            rig.request(Request.START)
            while rig.status().state == "searching":
                rig.run(1)
    quick = [each for each in Rig.episodes(rig) if len(each.steps) < 10]
    assert len(quick) >= 6 and {each.ending.outcome for each in quick} == {Outcome.FOUND}
    (entry,) = Policies(tmp_path).index().installed
    assert (entry.state, entry.tally.episodes, entry.tally.hasty) == ("probation", 8, 0)


def test_a_claim_that_needs_colour_is_hasty_only_where_the_robot_drove_by_itself():
    def hasty(last_pose):
        watch = probation.Watch(beginning, probation.Ended(Outcome.FOUND, last_pose))
        watch.add(step)
        return watch.tally(Outcome.FOUND, Script()).hasty

    beginning, _, step, *_ = episode("script")
    assert (hasty((0, 0, 0)), hasty((2.2, 0, 0))) == (0, 1)


def test_a_policy_whose_outputs_are_not_finite_goes_at_once(tmp_path, policy_that):
    Policies(tmp_path).offer(policy_that("forward"))
    rig = Rig(tmp_path)
    rig.run(0.5)
    rig.control.memory = tuple(np.full_like(each, np.nan) for each in rig.control.memory)
    rig.run(0.5)
    assert rig.status().policy == "script" and "not finite" in rig.status().policy_note


def test_a_policy_that_only_spins_is_rolled_back(tmp_path, policy_that):
    Policies(tmp_path).offer(policy_that("left"))
    rig = Rig(tmp_path, start=False, max_steps=40)
    for _ in range(5):
        search(rig, 10.5)
    assert rig.status().policy == "script" and "hardly moved in 5 of 5" in rig.status().policy_note


def test_a_policy_that_keeps_bumping_is_rolled_back(tmp_path, policy_that):
    Policies(tmp_path).count("the shipped one", Tally(episodes=50, driven_m=500.0, bumps=2))
    Policies(tmp_path).offer(policy_that("forward"))
    rig = Rig(tmp_path, start=False)
    for _ in range(8):
        assert rig.status().policy == "forward"
        rig.show(wheel_drop=3)
        rig.turtlebot.set_down(Room(0.4, "glass"))
        rig.run(0.2)
        search(rig, 1.8)
        rig.run(0.1)
    assert rig.status().policy == "script" and "bumped 8 times" in rig.status().policy_note


def rolled_back_share(old_per_m, new_per_m, old_m, faulty=0.0, tries=1000):
    """Bumps come by chance, in episodes of up to 10 m. A share `faulty` is hasty, and as many are idle."""
    chance, count = np.random.default_rng(0), 0
    for _ in range(tries):
        old, new = Tally(50, old_m, chance.poisson(old_per_m * old_m)), Tally()
        while not (new.is_enough or complaint(new, old)):
            clear_m = chance.exponential(1 / new_per_m)
            new += Tally(1, min(clear_m, 10.0), clear_m < 10.0, chance.random() < faulty, chance.random() < faulty)
        count += bool(complaint(new, old))
    return count / tries


@pytest.mark.parametrize(("per_m", "old_m"), [(0.002, 0), (0.1, 0), (0.02, 500), (0.1, 30), (0.1, 500), (0.5, 100)])
def test_a_policy_as_good_as_the_last_is_very_seldom_rolled_back(per_m, old_m):
    assert rolled_back_share(per_m, per_m, old_m, faulty=0.1) <= 0.002


@pytest.mark.parametrize(("old_per_m", "new_per_m", "old_m"), [(0.002, 0.1, 500), (0.05, 0.3, 500), (0.002, 0.5, 0)])
def test_one_that_bumps_clearly_more_nearly_always_is(old_per_m, new_per_m, old_m):
    assert rolled_back_share(old_per_m, new_per_m, old_m, tries=200) >= 0.95


def test_a_proven_policy_outlasts_any_number_of_newer_ones(tmp_path, policy_that, monkeypatch):
    monkeypatch.setattr(policies, "KEPT", 1)
    store = Policies(tmp_path)
    store.count(store.offer(policy_that("forward")).sha256, Tally(probation.EPISODES, 500.0))
    retired = store.take_from_hub(policy_that("left"))
    store.count(store.offer(policy_that("claims")).sha256, Tally(broken=1))
    assert [each.state for each in store.index().installed] == ["proven", "retired", "rolled_back"]
    assert len(list(store.folder.glob("*.tflite"))) == 1 and not store.wants(retired.sha256)
    assert Steward(tmp_path, Script(), False).choice.policy.name == "forward"


def test_a_bad_file_is_refused_and_a_damaged_one_passed_over(tmp_path, policy_that):
    store = Policies(tmp_path)
    store.offer(policy_that("forward"))
    (tmp_path / "cut.tflite").write_bytes(policy_that("left").read_bytes()[:-9])
    for path, cause in ((tmp_path / "cut.tflite", "checksum"), (policy_that("left", width=96), "whole multiple")):
        with pytest.raises(InputError, match=cause):
            store.offer(path)
    assert not store.wants(load_policy(policy_that("left", width=96)).sha256) and store.wants("1" * 64)
    store.file(store.offer(policy_that("left")).sha256).write_bytes(b"")
    steward = Steward(tmp_path, Script(), False)
    assert steward.choice.policy.name == "forward" and "cannot load left" in steward.note
    store.offer(policy_that("left"))
    steward.refresh()
    assert steward.choice.policy.name == "left"
    (store.folder / "index.json").write_text("{")
    assert "index.json: damaged" in Rig(tmp_path).status().policy_note


def test_the_policy_setting_turns_updates_off(tmp_path, policy_that):
    Policies(tmp_path).offer(policy_that("left"))
    steward = Steward(tmp_path, Script(), pinned=True)
    assert steward.choice.policy.name == "script" and not steward.wants("1" * 64)


def test_the_commands_work_with_no_daemon_and_no_hub(tmp_path, policy_that):
    def run(*words):
        line = ["policy", *map(str, words), "--state-dir", str(tmp_path / "new"), "--json"]
        return json.loads(CliRunner().invoke(app, line, catch_exceptions=False).stdout)

    assert run("list")["policy"] == "default" and not (tmp_path / "new").exists()
    umask = os.umask(0o077)
    assert run("install", policy_that("forward"))["policy"] == "forward"
    os.umask(umask)
    assert all(path.stat().st_mode & stat.S_IRGRP for path in (tmp_path / "new").rglob("*"))
    assert not (tmp_path / "new").stat().st_mode & stat.S_IRWXO
    assert run("install", "colour")["policy"] == "colour"
    shown = [(each["name"], each["state"], each["active"]) for each in run("rollback")["policies"]]
    assert shown[:3] == [
        ("colour", "rolled_back", False),
        ("forward", "probation", True),
        ("default", "shipped", False),
    ]
    assert run("rollback")["policy"] == "default"
    with pytest.raises(InputError, match="nothing to roll back"):
        run("rollback")
    assert run("install", "colour", "--again")["policy"] == "colour"


def test_the_folder_is_the_services_and_open_to_its_group_even_when_root_makes_it(tmp_path, policy_that):
    owner = (4242, 4243) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(tmp_path, *owner)
    Policies(tmp_path).offer(policy_that("forward"))
    made = (tmp_path / "policies").stat()
    assert (made.st_uid, made.st_gid, stat.S_IMODE(made.st_mode)) == (*owner, 0o770)
