"""`hub`, `pair`, `sync`, `episodes` and `view`, as a user runs them."""

import json
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import av
import pytest
from typer.testing import CliRunner

from policy.episode import Outcome
from policy.errors import InputError
from policy.record import read_episode
from robot.processes.control_socket import ask
from robot.settings import RobotSettings
from tests.robot.room import Room
from tests.sim_train.hub.rig import Robot, record, serving, trainable
from tools.cli.main import app
from tools.emulator.real_time import Emulator, RealTime
from tools.emulator.turtlebot import TurtleBot


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def report(*words):
    return json.loads(run(*words, "--json"))


@contextmanager
def hub_process(folder, port=0):
    command = [sys.executable, "-m", "tools.cli", "hub", "--folder", folder, "--listen=127.0.0.1", f"--port={port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, int(process.stdout.readline().split()[-1])
        finally:
            process.terminate()


def test_a_pasted_line_pairs_a_robot_whose_episodes_outlast_a_killed_hub(tmp_path):
    on_hub, on_robot = ("--hub", tmp_path / "hub"), ("--state-dir", tmp_path / "robot")
    record(tmp_path / "robot" / "episodes" / "a.mcap")
    with pytest.raises(InputError, match="not paired"):
        run("sync", *on_robot)
    with hub_process(tmp_path / "hub") as (process, port):
        assert report(*shlex.split(run("pair", "rosie", *on_hub))[1:], *on_robot)["backlog"] == 1
        name = report("hub", "publish", "colour", *on_hub)["published"]
        assert {"uploaded": 1, "backlog": 0, "installed": name}.items() <= report("sync", *on_robot).items()
        process.kill()
    with pytest.raises(InputError, match="cannot reach the hub"):
        run("sync", *on_robot)
    with hub_process(tmp_path / "hub", port) as (process, _):
        assert {"uploaded": 0, "installed": None}.items() <= report("sync", *on_robot).items()
        run("hub", "revoke", "rosie", *on_hub)
        (robot,) = report("hub", "robots", *on_hub)["robots"]
        assert (robot["episodes"], robot["revoked"]) == (1, True)
        with pytest.raises(InputError, match="revoked"):
            run("sync", *on_robot)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0


def test_a_mistake_in_what_the_hub_passes_to_finetune_stops_it_at_the_start(tmp_path):
    (tmp_path / "tune.toml").write_text("frame = 5\n")
    for words, complaint in (
        (("--renderer", "untiy"), "choose"),
        (("--finetune-config", tmp_path / "tune.toml"), "frame"),
    ):
        with pytest.raises(InputError, match=complaint):
            run("hub", "--folder", tmp_path / "hub", "--listen=127.0.0.1", "--port=0", *words)


def test_a_running_daemon_takes_up_a_pairing_and_syncs_on_request(tmp_path):
    state_dir = tmp_path / "robot"
    with serving(tmp_path / "hub") as hub, ExitStack() as stack:
        rig = RealTime(Emulator(TurtleBot(Room()), False, stack), RobotSettings(), state_dir, stack)
        assert not rig.status().sync.paired
        run("pair", report("pair", "rosie", "--hub", tmp_path / "hub")["invitation"], "--state-dir", state_dir)
        record(tmp_path / "made" / "a.mcap")
        (tmp_path / "made").replace(state_dir / "episodes")
        assert report("sync", "--state-dir", state_dir)["backlog"] == 0
        assert (ask(state_dir, "status").sync.uploaded, trainable(hub.store)) == (1, ["a"])


def test_episodes_are_listed_judged_withheld_and_deleted_on_either_side(tmp_path):
    def listed(*where):
        return {row.pop("episode"): row for row in report("episodes", "list", *where)["episodes"]}

    on_hub, on_robot = ("--hub", tmp_path / "hub"), ("--state-dir", tmp_path / "rosie")
    with serving(tmp_path / "hub") as hub:
        robot = Robot(tmp_path / "rosie", hub)
        robot.record("a", policy="\x1b[2J"), robot.record("b", Outcome.BUMP), robot.record("private")
        run("episodes", "delete", robot.path("private"), *on_robot)
        run("episodes", "verdict", "a", "right", *on_robot)
        run("episodes", "withhold", "a", "b", *on_robot)
        robot.sync()
        assert {"outcome": "found", "verdict": "right", "uploaded": True}.items() <= listed(*on_robot)["a"].items()
        assert list(listed(*on_hub)) == ["rosie/b", "rosie/a"] and not trainable(hub.store)
        assert "\x1b" not in run("episodes", "list", *on_hub)
        run("episodes", "withhold", "--undo", "rosie/a", *on_hub)
        run("episodes", "verdict", "rosie/a", "wrong", *on_hub)
        assert [(each.id, each.marks.verdict) for each in hub.store.training_episodes()] == [("a", "wrong")]
        for words, complaint in (
            (("verdict", "b", "right", *on_robot), "nothing to judge"),
            (("verdict", "rosie/b", "right", *on_hub), "nothing to judge"),
            (("delete", "a", "typo", *on_robot), "no such recording"),
            (("delete", "elsewhere/a.mcap", *on_robot), "no such recording"),
            (("delete", "rosie/a", "rosie/typo", *on_hub), "no episode"),
            (("list", "--hub", tmp_path / "typo"), "holds no hub"),
        ):
            with pytest.raises(InputError, match=complaint):
                run("episodes", *words)
        run("episodes", "delete", "rosie/b", *on_hub)
        assert (list(listed(*on_hub)), list(listed(*on_robot))) == (["rosie/a"], ["b", "a"])


def test_view_films_and_sums_up_a_recording_even_if_it_is_cut(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = record(tmp_path / "episodes" / "a.mcap", Outcome.BUMP, steps=9)
    summary = report("view", path)
    assert {"outcome": "bump", "steps": 9, "distance_m": 0.6, "seconds": 2.25}.items() <= summary.items()
    with av.open(summary["video"]) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    shown = frames[3][42:340:5, 2:400:5].astype(int)
    assert len(frames) == 9 + 16 and abs(shown - read_episode(path).steps[3].image[..., :3])[8:].mean() < 8
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    summary = report("view", "a", "--state-dir", tmp_path)
    assert summary["outcome"] == "cut" and 0 < summary["steps"] < 9
    with pytest.raises(InputError, match="--out"):
        run("view", path, "--out", path)
