"""Robot, hub, fine-tuning and robot again, as processes and commands."""

import functools
import json
import shlex
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from policy.errors import InputError
from policy.file import read_policy_bytes, unpack
from policy.goal import GOAL_SHAPE
from policy.marks import Marks
from policy.record import read_episode
from robot.policies import Policies
from sim_train.adapt.archive import Recording
from sim_train.adapt.finetune import with_policies
from sim_train.adapt.settings import FinetuneSettings
from sim_train.hub.schedule import UNLEARNT
from sim_train.hub.store import Store
from sim_train.learn.checkpoint import NAME, load_checkpoint
from sim_train.sim.settings import SimSettings
from tests.policies import export, random_network
from tests.sim_train.hub.rig import Robot, record, serving, trainable
from tests.tools.cli.test_hub import report, run
from tools.emulator.collecting import collect


@pytest.fixture(scope="module")
def short_run(tmp_path_factory):
    """Its policy claims at once, before and after, so that the gate is quick and its answer is certain."""
    network = random_network()
    with torch.no_grad():
        network.claim.bias.fill_(50)
    path = export(network, tmp_path_factory.mktemp("policy") / "hasty.tflite")
    return f"policy = '{path}'\nframes = 64\nenvs = 4\nsteps = 8\nminibatches = 2\n"


def test_a_hub_fine_tunes_through_the_stand_in_player_and_its_robot_takes_the_result(tmp_path, stand_in, short_run):
    robot, hub = tmp_path / "robot", tmp_path / "hub"
    collect(range(600_000, 600_001), 40, SimSettings(), robot, lambda _: None)
    (tmp_path / "hub.toml").write_text("finetune_every_hours = 0.0003\nkeep_free_mb = 0\n")
    (tmp_path / "tune.toml").write_text(f"{short_run}gate_episodes = 250\nsim.unity.player = '{stand_in.player}'\n")
    command = [sys.executable, "-m", "tools.cli", "hub", "--folder", hub, "--listen=127.0.0.1", "--port=0"]
    command += ["--config", tmp_path / "hub.toml", "--finetune-config", tmp_path / "tune.toml", "--renderer", "unity"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            run(*shlex.split(run("pair", "rosie", "--hub", hub))[1:], "--state-dir", robot)
            assert report("sync", "--state-dir", robot)["uploaded"] > 0
            with closing(Store(hub)) as store:
                query, until_s = "SELECT kind, note FROM news WHERE kind != 'started'", time.monotonic() + 300
                while not (news := store.database.row(query)) and time.monotonic() < until_s:
                    time.sleep(0.2)
            assert news["kind"] == "published" and "stand-in" in news["note"], news["note"]
            assert report("sync", "--state-dir", robot)["installed"].startswith("hub-")
        finally:
            process.terminate()
    policies = Policies(robot)
    path = policies.file(policies.index().installed[0].sha256)
    origin = unpack(read_policy_bytes(path), path).manifest.origin
    assert "stand-in" in origin["renderer"] and origin["robot_episodes"] > 0
    collect(range(600_001, 600_002), 5, SimSettings(), robot, lambda _: None)
    assert path.stem in {read_episode(one).beginning.policy_sha256 for one in robot.glob("episodes/*.mcap")}


def test_a_damaged_episode_is_set_aside_and_a_refused_policy_is_not_published(tmp_path, short_run):
    (tmp_path / "tune.toml").write_text(f"{short_run}gate_episodes = 5\n")
    words = "finetune", "--hub", tmp_path / "hub", "--config", tmp_path / "tune.toml"
    with serving(tmp_path / "hub") as hub:
        with pytest.raises(InputError, match="holds no episode"):
            run(*words)
        robot = Robot(tmp_path / "rosie", hub)
        for name in ("damaged", "whole"):
            record(robot.ledger.episodes / f"{name}.mcap", steps=30)
        run("sync", "--state-dir", robot.state_dir)
        hub.store.episode_path("rosie", "damaged").write_bytes(b"the disk has rotted")
        for _ in range(2):  # the second run replaces the first
            tuned = report(*words)
            assert (tuned["robot_episodes"], tuned["gate"]["passed"], tuned["published"]) == (1, False, None)
        Path(tuned["policy"]).with_name("finetune.json").unlink()  # as if it had been interrupted in the gate
        robot.record("later"), robot.sync()
        assert report(*words)["robot_episodes"] == hub.store.database.row(UNLEARNT)[0] == 1
        (tmp_path / "tune.toml").write_text(f"{short_run}gate_episodes = 5\ninit = '{tuned['policy']}'\n")
        assert [Path(report(*words)["policy"])] == list(hub.store.folder.glob("finetune/*/policy.tflite"))
        assert trainable(hub.store) == ["later", "whole"] and hub.store.latest_policy() is None
        assert "does not rule out" in hub.store.database.row("SELECT note FROM news WHERE kind = 'refused'")[0]


def test_a_robots_own_folder_needs_no_hub_and_a_finished_run_is_never_overwritten(tmp_path, short_run):
    record(tmp_path / "robot" / "episodes" / "a.mcap", steps=30)
    (tmp_path / "tune.toml").write_text(f"{short_run}gate_episodes = 5\n")
    words = "finetune", "--state-dir", tmp_path / "robot", "--config", tmp_path / "tune.toml", "--out", tmp_path / "run"
    assert report(*words) == json.loads((tmp_path / "run" / "finetune.json").read_text()) | {"replayed_steps": 30}
    assert report("eval", "--config", tmp_path / "run" / "site.toml", "--episodes", 1)["changed"]["camera.height_m"]
    with pytest.raises(InputError, match="finished run"):
        run(*words)
    (tmp_path / "run" / "finetune.json").unlink()  # as if it had been interrupted in the gate
    with pytest.raises(InputError, match="other episodes"):
        run("finetune", "--control", *words[3:])
    record(tmp_path / "robot" / "episodes" / "b.mcap", steps=40)
    resumed = report(*words)
    assert (resumed["frames"], resumed["robot_episodes"], resumed["replayed_steps"]) == (64, 1, 30)


def test_a_run_from_before_there_were_goals_resumes_and_stays_with_the_pyramid(tmp_path, short_run):
    record(tmp_path / "robot" / "episodes" / "a.mcap", steps=30)
    (tmp_path / "tune.toml").write_text(f"{short_run}gate_episodes = 2\n")
    out = tmp_path / "run"
    report(
        *(words := ("finetune", "--state-dir", tmp_path / "robot", "--config", tmp_path / "tune.toml", "--out", out))
    )
    for name in ("finetune.json", "last-episode"):
        (out / name).unlink()
    progress, tensors = load_checkpoint(out)
    stored = msgspec.to_builtins(progress)
    del stored["settings"]["teacher"], stored["settings"]["matching"]
    save_file(tensors, out / NAME, {"format_version": "1", "progress": json.dumps(stored)})
    assert report(*words, "--frames", 96)["frames"] == 96

    episode = read_episode(tmp_path / "robot" / "episodes" / "a.mcap")
    by_photo = episode._replace(beginning=episode.beginning._replace(goal=np.zeros(GOAL_SHAPE, np.uint8)))
    choose = functools.partial(with_policies, FinetuneSettings(), Recording("robot", by_photo, Marks()), lambda _: None)
    assert (choose(out).policy, choose(tmp_path / "new").policy) == ("default", "photo")


@pytest.mark.parametrize(
    ("policy", "sim", "cause"), [("", {"objects": True}, "sim.objects"), ("photo", {"preset": "limited"}, "limited")]
)
def test_a_world_that_does_not_suit_the_policy_is_refused_before_any_work(policy, sim, cause):
    with pytest.raises(InputError, match=cause):
        with_policies(FinetuneSettings(policy, sim=SimSettings(**sim)), None, lambda _: None, None)
