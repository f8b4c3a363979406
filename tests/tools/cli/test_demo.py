"""`demo` and `emulate` in the simulator's own offices."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from msgspec.structs import replace
from PIL import Image
from typer.testing import CliRunner

from policy.errors import InputError
from policy.goal import goal_input
from policy.record import read_episode
from robot.policies import Policies
from robot.target import KeptTarget
from sim_train.sim.settings import SimSettings
from sim_train.sim.site import Site
from tests.policies import TINY, export, random_network
from tests.robot.room import Script
from tools.cli.main import app
from tools.emulator import demo
from tools.emulator.openni import HEADERS


def report(folder, *options):
    arguments = ["demo", "--json", "--seed=7", f"--state-dir={folder}", *options]
    return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)


@pytest.fixture(scope="module")
def boaster(tmp_path_factory):
    """A real policy file that says "found" at its first step."""
    network = random_network()
    with torch.no_grad():
        network.claim.bias.fill_(20.0)
    return export(network, tmp_path_factory.mktemp("policy") / "boaster.tflite")


@pytest.fixture
def scripted(monkeypatch):
    return lambda plan: monkeypatch.setattr(demo, "load_policy", lambda name: Script(plan))


def test_each_episode_has_its_own_office_and_recording_and_the_video_shows_them(tmp_path, scripted):
    scripted(lambda step: "left" if step < 9 else "found")
    result = report(tmp_path, "--fast", "--episodes=2")
    assert {"episodes": 2, "success": 0, "false_claim": 1, "simulated": True}.items() <= result.items()
    first, second = (read_episode(path) for path in sorted(tmp_path.glob("episodes/*")))
    assert first.beginning.guard != second.beginning.guard
    assert (first.steps[0].image != second.steps[0].image).mean() > 0.5
    with av.open(result["video"]) as video:
        assert video.streams.video[0].codec.name == "h264"
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert len(frames) == 2 * (10 + 16)
    shown = frames[3][42:340:5, 2:400:5].astype(int)
    assert abs(shown - first.steps[3].image[..., :3])[8:].mean() < 8


def test_the_same_seed_gives_the_same_fast_episode(tmp_path, scripted):
    scripted(lambda step: "forward_left" if step < 20 else "found")
    paths = [report(tmp_path, "--fast", "--episodes=1")["results"][0]["recording"] for _ in range(2)]
    first, second = ([(step.pose, step.image.tobytes()) for step in read_episode(Path(p)).steps] for p in paths)
    assert first == second and len(first) == 21


def test_driving_into_furniture_is_a_collision_and_leaves_one_recording(tmp_path, scripted, monkeypatch):
    scripted(lambda step: "forward")
    monkeypatch.setattr("policy.guard.Guard.limit", lambda self, v_mps, w_radps, pose: (v_mps, w_radps))
    monkeypatch.setattr("robot.dead_ends.BLANK_SHARE", 0)
    result = report(tmp_path, "--fast", "--episodes=3")
    assert result["collision"] == 1 and {row["outcome"] for row in result["results"]} <= {"bump", "stall"}
    assert len(list(tmp_path.glob("episodes/*"))) == 3


def test_running_out_of_steps_is_a_timeout(tmp_path, scripted, monkeypatch):
    class Brief(Site):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.max_steps = 5

    scripted(lambda step: "stop")
    monkeypatch.setattr(demo, "Site", Brief)
    (row,) = report(tmp_path, "--fast", "--episodes=1")["results"]
    assert (row["verdict"], row["outcome"], row["steps"]) == ("timeout", "timeout", 5)


@pytest.mark.parametrize("camera", [[], ["--openni"]])
def test_a_real_daemon_is_carried_from_office_to_office_and_not_taken_at_its_word(tmp_path, boaster, camera):
    if camera and not HEADERS.is_dir():
        pytest.skip("libopenni2-dev is not installed")
    result = report(tmp_path, "--episodes=2", f"--policy={boaster}", *camera)
    assert [(row["verdict"], row["outcome"]) for row in result["results"]] == [("false_claim", "found")] * 2
    first, second = (read_episode(path) for path in tmp_path.glob("episodes/*"))
    assert first.beginning.guard != second.beginning.guard


@pytest.mark.parametrize("options", [["--preset=ofice"], ["--renderer=crayon"], ["--fast", "--openni"]])
def test_a_wrong_option_is_named(tmp_path, options):
    with pytest.raises(InputError, match=options[-1].partition("=")[0]):
        report(tmp_path, *options)


def test_emulate_prints_what_another_program_needs_to_attach(boaster):
    command = [sys.executable, "-m", "tools.cli", "emulate", "--seed=7", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as emulator:
        try:
            config = json.loads(emulator.stdout.readline())["config"]
            seen = CliRunner().invoke(app, ["look", "--json", f"--config={config}", f"--policy={boaster}"])
        finally:
            emulator.terminate()
    assert json.loads(seen.stdout)["found"] is True
    assert emulator.returncode == 0 and not Path(config).exists()


def test_ctrl_c_during_the_first_compilation_ends_it_at_once_and_quietly(tmp_path):
    command = [sys.executable, "-m", "tools.cli", "demo", "--fast", "--state-dir", tmp_path / "demo"]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as demo:
        assert "compiling" in demo.stderr.readline()
        demo.send_signal(signal.SIGINT)
        assert all("compiling" in line for line in demo.stderr) and demo.wait() == -signal.SIGINT


@pytest.fixture(scope="module")
def photo_boaster(tmp_path_factory):
    network = random_network(replace(TINY, goal=True, boldness=10))  # an untrained matcher would veto its claim
    with torch.no_grad():
        network.claim.bias.fill_(20.0)
    return export(network, tmp_path_factory.mktemp("policy") / "boaster.tflite")


@pytest.mark.parametrize("pace", [["--fast"], []])
def test_a_photo_policy_gets_each_offices_own_photo_and_the_video_shows_it(tmp_path, photo_boaster, pace):
    result = report(tmp_path, "--episodes=2", f"--policy={photo_boaster}", *pace)
    for row in result["results"]:
        with closing(Site(row["seed"], SimSettings(objects=True))) as site:
            goal = site.goal()
        assert np.array_equal(read_episode(Path(row["recording"])).beginning.goal, goal)
    with av.open(result["video"]) as video:
        *_, last = video.decode(video=0)
    assert abs(last.to_ndarray(format="rgb24")[348:444:2, 296:392:2] - goal.astype(int)).mean() < 12
    assert KeptTarget(tmp_path).read() is None


def test_a_users_photo_is_the_goal_and_a_pyramid_policy_is_refused_it(tmp_path, boaster, photo_boaster):
    Image.new("RGB", (90, 60), "red").save(photo := tmp_path / "red.png")
    with pytest.raises(InputError, match="finds only the pyramid"):
        report(tmp_path, "--fast", f"--target={photo}", f"--policy={boaster}")
    Policies(tmp_path).offer(photo_boaster)
    (row,) = report(tmp_path, "--fast", "--episodes=1", f"--target={photo}")["results"]
    assert (read_episode(Path(row["recording"])).beginning.goal == (255, 0, 0)).all()


def test_the_emulated_robot_can_be_stood_before_the_carton(tmp_path):
    Image.new("RGB", (90, 60), "red").save(photo := tmp_path / "red.png")
    with closing(Site(7, SimSettings(objects=True, target=str(photo)))) as site:
        red, green, blue = goal_input(site.photograph(demo.facing_pose(site), 0)[0])[34, 24].astype(int)
    assert red > 1.5 * max(green, blue)
