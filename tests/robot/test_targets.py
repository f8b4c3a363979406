"""Searches for the object in a photo: which policy drives, how long a target holds, and what is kept of it."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from rosbags.highlevel import AnyReader
from typer.testing import CliRunner

from policy import record, runtime
from policy.episode import Ending, Outcome
from policy.errors import InputError
from policy.goal import GOAL_SHAPE, read_goal
from policy.record import mend, read_episode
from policy.runtime import load_policy
from robot import policies, probation
from robot.modes import Request
from robot.policies import Policies
from robot.probation import Tally
from robot.settings import RobotSettings
from robot.steward import Steward
from robot.target import KeptTarget, Target
from tests.power_cut import crashes
from tests.robot.room import Room, Script
from tests.robot.test_lockstep import Rig
from tests.robot.test_policies import search
from tests.robot.test_power_cuts import episode
from tests.robot.test_trials import Lab
from tests.sim_train.hub.rig import Robot, serving
from tools.cli.main import app
from tools.doctor import computer
from tools.emulator.lockstep import Lockstep
from tools.emulator.turtlebot import TurtleBot
from tools.trial import conduct

MUG, BIN = (
    Target.of(name, np.random.default_rng(seed).integers(0, 256, GOAL_SHAPE, np.uint8))
    for seed, name in enumerate(("mug.jpg", "bin.jpg"))
)


@pytest.fixture(autouse=True)
def shipped(tmp_path_factory, monkeypatch, policy_that):
    """Here the shipped `photo` drives straight on."""
    folder = tmp_path_factory.mktemp("shipped")
    shutil.copy(runtime.policy_path(), folder)
    shutil.copy(policy_that("forward", 9, goal=True), folder / "photo.tflite")
    monkeypatch.setattr(runtime, "SHIPPED", folder)
    return folder


def run(folder, *words):
    line = [*map(str, words), "--state-dir", str(folder), "--json"]
    return json.loads(CliRunner().invoke(app, line, catch_exceptions=False).stdout)


def sought(rig):
    names = {MUG.pixels: "mug", BIN.pixels: "bin", None: "pyramid"}
    beginnings = [each.beginning for each in Rig.episodes(rig)]
    return [(each.policy_name, names[None if each.goal is None else each.goal.tobytes()]) for each in beginnings]


def test_a_target_changes_between_episodes_and_holds_until_another_is_set(tmp_path):
    rig, kept = Rig(tmp_path), KeptTarget(tmp_path)
    kept.write(MUG)
    rig.run(2)
    assert (rig.status().target, rig.status().policy) == ("pyramid", "script")
    rig.request(Request.STOP)
    search(rig, 1)
    restarted = Rig(tmp_path, start=False)
    restarted.run(1.5)
    restarted.show(0.1, buttons=1)
    kept.write(BIN)
    restarted.run(2)
    assert (restarted.status().state, restarted.status().target) == ("searching", "mug.jpg")
    restarted.request(Request.STOP)
    search(restarted, 1)
    kept.write(None)
    search(restarted, 1)
    assert sought(restarted) == [
        ("script", "pyramid"),
        *[("photo", "mug")] * 2,
        ("photo", "bin"),
        ("script", "pyramid"),
    ]


def test_collecting_takes_up_a_new_target_and_ends_when_its_policy_has_none(tmp_path):
    (kept := KeptTarget(tmp_path)).write(MUG)
    rig = Lockstep(TurtleBot(Room()), load_policy("photo"), RobotSettings(policy="photo", max_steps=4), tmp_path)
    rig.run(0.2)
    rig.request(Request.COLLECT)
    kept.write(BIN)
    while rig.status().episodes < 2:
        rig.run(1)
        assert rig.status().collecting
    kept.write(None)
    rig.run(30)
    assert rig.status().state == "waiting" and not any(rig.turtlebot.firmware.wheel_targets_mps)
    assert sought(rig) == [("photo", "mug"), ("photo", "bin")]


@pytest.mark.parametrize(
    ("named", "fault", "cause"),
    [
        ("photo", None, "needs a photo"),
        ("default", MUG, "finds only the pyramid, not mug.jpg"),
        (None, "target/target.json", "set the target again"),
        (None, "photo.tflite", "no such policy file"),
    ],
)
def test_it_stands_and_says_why_when_it_cannot_search_for_what_was_asked(tmp_path, shipped, named, fault, cause):
    KeptTarget(tmp_path).write(MUG if fault else None)
    if fault == "photo.tflite":
        (shipped / fault).unlink()
    elif isinstance(fault, str):
        (tmp_path / fault).write_text('{"name": "mug.jpg", "pixels": "AAAA"}')
    rig = Lockstep(TurtleBot(Room()), load_policy(named), RobotSettings(policy=named), tmp_path)
    for request in (None, Request.START, Request.COLLECT):
        rig.request(request)
        rig.run(1.5)
    assert (rig.status().state, rig.turtlebot.body.pose) == ("waiting", (0, 0, 0)) and cause in rig.status().reason
    assert [finding.result for finding in computer.policy(named, tmp_path)][:2] == ["ok", "failed"]


def test_a_damaged_index_of_policies_does_not_lose_the_target(tmp_path):
    KeptTarget(tmp_path).write(MUG)
    Policies(tmp_path).folder.mkdir()
    (tmp_path / "policies/index.json").write_text("{")
    assert (Rig(tmp_path).status().policy, Rig(tmp_path).status().target) == ("photo", "mug.jpg")


def test_with_a_damaged_target_a_refused_install_changes_nothing_and_a_named_policy_is_rolled_back(tmp_path):
    Policies(tmp_path).offer(runtime.policy_path("default"))
    KeptTarget(tmp_path).write(MUG)
    (tmp_path / "target/target.json").write_text("{")
    refused = CliRunner().invoke(app, ["policy", "install", "photo", "--state-dir", str(tmp_path)])
    assert "set the target again" in str(refused.exception)
    assert CliRunner().invoke(app, ["policy", "rollback", "default", "--state-dir", str(tmp_path)]).exit_code == 0
    assert [(each.name, each.state) for each in Policies(tmp_path).index().installed] == [("default", "rolled_back")]


def test_every_crash_leaves_the_old_target_or_the_new_and_no_picture_of_another(tmp_path):
    (kept := KeptTarget(tmp_path)).write(MUG)
    left = []
    for folder, _ in crashes(tmp_path, lambda: [kept.write(BIN), kept.write(None)]):
        left.append(target := KeptTarget(folder).read())
        picture = KeptTarget(folder).picture
        assert not picture.exists() or read_goal(picture).tobytes() == target.pixels
    assert set(left) == {MUG, BIN, None} and left[-1] is None


def test_a_recording_keeps_the_goal_for_replays_other_readers_and_mending(tmp_path, monkeypatch):
    KeptTarget(tmp_path).write(MUG)
    search(rig := Rig(tmp_path, start=False), 2)
    (whole,), policy = rig.episodes(), load_policy("photo")
    first = whole.steps[0]
    logits = [policy.step(first.image, first.motion, policy.blank_memory(), goal)[0] for goal in (MUG.goal, BIN.goal)]
    assert np.array_equal(first.q, logits[0].q) and not np.array_equal(first.q, logits[1].q)
    with AnyReader([rig.store.latest]) as reader:
        goals = [reader.deserialize(data, c.msgtype) for c, _, data in reader.messages() if c.topic.endswith("goal")]
    assert [(each.encoding, each.data.tobytes()) for each in goals] == [("rgb8", MUG.pixels)]
    data = rig.store.latest.read_bytes()
    for size in (900, len(data) // 2):
        (tmp_path / "cut").write_bytes(data[:size])
        with (tmp_path / "mended").open("wb") as file:
            mend(tmp_path / "cut", file)
    mended = read_episode(tmp_path / "mended")
    assert mended.steps and mended.beginning.goal.tobytes() == MUG.pixels
    monkeypatch.setattr(record, "GOAL_FORMAT_VERSION", None)  # as a reader that knows no goals
    with pytest.raises(InputError, match="recording format 2"):
        read_episode(rig.store.latest)


def test_a_policy_of_one_kind_never_displaces_one_of_the_other(tmp_path, policy_that, monkeypatch):
    monkeypatch.setattr(policies, "KEPT", 1)
    with serving(tmp_path / "hub") as hub:
        robot = Robot(tmp_path / "robot", hub)
        for_photos = hub.store.publish(policy_that("left", goal=True), "")
        for_pyramid = hub.store.publish(policy_that("left"), "")
        assert not robot.sync().last_error
    assert not robot.policies.wants(for_photos.sha256) and not robot.policies.wants(for_pyramid.sha256)
    assert run(robot.state_dir, "policy", "list")["policy"] == for_pyramid.name
    KeptTarget(robot.state_dir).write(MUG)
    installed = run(robot.state_dir, "policy", "install", policy_that("forward"))
    assert (installed["policy"], installed["takes_effect"]) == (for_photos.name, "when the target is the pyramid")
    assert run(robot.state_dir, "policy", "rollback")["policy"] == "photo"
    with pytest.raises(InputError, match="nothing to roll back"):
        run(robot.state_dir, "policy", "rollback")
    assert run(robot.state_dir, "policy", "rollback", "forward")["rolled_back"] == "forward"


def test_probation_compares_bumps_with_a_policy_of_the_same_kind(tmp_path, policy_that):
    store, clumsy = Policies(tmp_path), Tally(20, 200.0, 30)
    store.count("default", Tally(50, 500.0, 0))
    store.count("photo", Tally(50, 500.0, 75), takes_goal=True)
    for goal in (True, False):
        store.count(store.offer(policy_that("forward", goal=goal)).sha256, clumsy, goal)
    assert [each.state for each in store.index().installed] == ["probation", "rolled_back"]


def test_a_photo_policy_that_always_claims_is_rolled_back(tmp_path, policy_that):
    Policies(tmp_path).offer(policy_that("claims", goal=True))
    KeptTarget(tmp_path).write(MUG)
    rig = Rig(tmp_path, start=False)
    for _ in range(6):
        search(rig, 1)
    assert [name for name, _ in sought(rig)] == ["claims-photo"] * 5 + ["photo"]
    assert (Policies(tmp_path).index().shipped, "without searching" in rig.status().policy_note) == (Tally(), True)


def test_finding_a_grey_object_at_once_is_not_hasty():
    class Matcher(Script):
        def step(self, image, motion, memory, goal):
            alike = abs(image[..., :3].mean((0, 1)) - goal[24, 24]).max() < 20
            return Script(lambda _: "found" if alike else "forward").step(image, motion, memory)

    beginning, _, step, *_ = episode("script")
    watch = probation.Watch(beginning._replace(goal=np.full(GOAL_SHAPE, 128, np.uint8)), None)
    watch.add(step._replace(image=np.full_like(step.image, 128)))
    assert Matcher().step(watch.opening[0].image, step.motion, 0, watch.beginning.goal)[0].found
    assert not watch.tally(Outcome.FOUND, Matcher()).hasty


def test_a_new_target_may_stand_where_the_robot_has_driven_to(tmp_path, policy_that):
    digest = Policies(tmp_path).offer(policy_that("forward", goal=True)).sha256
    steward, (beginning, _, step, *_), hasty = Steward(tmp_path, Script(), False), episode("forward"), []
    for place, target in enumerate((MUG, BIN, BIN)):
        steward.follow(beginning._replace(policy_sha256=digest, goal=target.goal))
        steward.follow(step._replace(pose=(3.0 * place, 0, 0)))
        steward.follow(Ending(0, Outcome.FOUND))
        hasty.append(Policies(tmp_path).index().installed[0].tally.hasty)
    assert hasty == [0, 0, 1]


def test_a_trial_keeps_the_target_that_it_began_with(tmp_path, policy_that):
    KeptTarget(tmp_path).write(MUG)
    lab = Lab(tmp_path)
    with pytest.raises(InputError, match=r"cannot search for mug\.jpg"):
        lab.run([], ["photo", policy_that("forward")], 2)
    with pytest.raises(EOFError):
        lab.run(["go", "t", "3"], ["photo"], 2)
    with pytest.raises(InputError, match="frozen"):
        run(tmp_path, "target", "--pyramid")
    conduct.end(lab.book, lab.book.read())
    run(tmp_path, "target", "--pyramid")
    lab.run(["go", "t", "3"])
    search(lab.rig, 1)
    assert sought(lab.rig) == [("photo", "mug"), ("photo", "mug"), ("script", "pyramid")]


def test_the_command_sets_shows_and_clears_a_target_and_a_bad_photo_changes_nothing(tmp_path):
    Image.fromarray(MUG.goal).save(photo := tmp_path / "mug\x1b.png")
    (tmp_path / "notes.jpg").write_text("no picture")
    assert run(tmp_path / "robot", "target")["target"] == "pyramid" and not (tmp_path / "robot").exists()
    report = run(tmp_path / "robot", "target", photo)
    assert (report["target"], report["policy"]) == ("mug?.png", "photo")
    assert read_goal(report["picture"]).tobytes() == MUG.pixels
    for words in ([tmp_path / "notes.jpg"], [photo, "--pyramid"], ["--from-camera"]):
        with pytest.raises(InputError):
            run(tmp_path / "robot", "target", *words)
    assert run(tmp_path / "robot", "target") == report
    assert run(tmp_path / "robot", "target", "--pyramid")["policy"] == "default"
    assert not list((tmp_path / "robot/target").iterdir())


def test_look_takes_a_photo_without_changing_the_robots_target(tmp_path):
    rgb, depth_mm = Room(2.0).photograph((0, 0, 0), 0)
    for name, pixels in {"rgb": rgb, "depth": depth_mm, "bin": BIN.goal}.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")

    def look(*words):
        report = run(tmp_path, "look", "--rgb", tmp_path / "rgb.png", "--depth", tmp_path / "depth.png", *words)
        return report["policy"], report["target"]

    assert [look("--target", tmp_path / "bin.png"), look()] == [("photo", "bin.png"), ("default", "pyramid")]
    with pytest.raises(InputError, match="needs a photo"):
        look("--policy", "photo")
    with pytest.raises(InputError, match="finds only the pyramid"):
        look("--policy", "default", "--target", tmp_path / "bin.png")
    KeptTarget(tmp_path).write(MUG)
    assert [look(), look("--policy", "default")] == [("photo", "mug.jpg"), ("default", "pyramid")]
