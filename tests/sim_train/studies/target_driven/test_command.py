import json
import multiprocessing

import pytest
import safetensors.torch
from typer.testing import CliRunner

from policy.errors import InputError
from sim_train.studies.target_driven import a3c
from tests.sim_train.studies.target_driven.scenes import corridor, write_dump
from tools.cli.main import app

CONFIG = """
memories = ["none"]
seeds = 1
frames = 2000
trials = 5
trial_steps = 50
network = { components = 8, width = 8 }
targets = { a = [0, 5, 10] }
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "small.toml").write_text(CONFIG)
    scenes = [write_dump(tmp_path / f"{name}.h5", corridor(seed=seed)) for seed, name in enumerate("ab")]

    def invoke(*options):
        words = ["study", "target-driven", *scenes, "--config", tmp_path / "small.toml", "--out", tmp_path, *options]
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)

    return invoke


def test_the_study_reports_each_memory_beside_the_baselines_and_keeps_finished_runs(study):
    first = json.loads(study("--json").stdout)
    options = "--memory", "none", "--memory", "frmqn", "--seeds", "2"
    rows = json.loads(study(*options, "--json").stdout)["rows"]
    assert first["targets"]["a"] == [0, 5, 10]
    assert list(rows) == ["shortest path", "random walk", "none", "frmqn"]
    assert rows["none"]["seeds"][0] == first["rows"]["none"]["seeds"][0]
    assert len(rows["frmqn"]["against_none"]["gains"]) == len(rows["none"]["against_random_walk"]["gains"]) == 4
    assert rows["shortest path"]["seeds"][0]["held_out_steps"] < rows["random walk"]["seeds"][0]["held_out_steps"]
    assert f"| {rows['frmqn']['against_none']['verdict']} |" in study(*options).stdout


def test_a_held_out_target_is_never_trained_on(study, monkeypatch):
    train, taught = a3c.train, []
    monkeypatch.setattr(a3c, "train", lambda run, tasks, *rest: (taught.append(tasks[0]), train(run, tasks, *rest)))
    study("--seeds", "3")
    assert [task.targets.tolist() for task in taught] == [[5, 10], [0, 10], [0, 5]]


def test_an_interrupted_run_goes_on_from_where_it_was(study, tmp_path, monkeypatch):
    train, starts = a3c.train, []

    def interrupted(run, tasks, shared, watch):
        def stop():
            if shared.frames.sum() > starts[-1][0]:
                raise KeyboardInterrupt

        starts.append((int(shared.frames.sum()), shared.shared.clone()))
        train(run, tasks, shared, stop)

    monkeypatch.setattr(a3c, "train", interrupted)
    assert study("--frames", "100000000").exit_code
    saved = safetensors.torch.load((tmp_path / "none-seed0.safetensors").read_bytes())
    study("--frames", "100000000")
    assert starts[0][0] == 0 < starts[1][0] == saved["frames"].sum()
    assert starts[1][1].equal(saved["shared"])
    assert not {"a", "b"} & {child.name for child in multiprocessing.active_children()}


def test_unlike_runs_are_not_mixed_in_one_folder(study, tmp_path):
    study()
    with pytest.raises(InputError, match="`frames` differs"):
        study("--frames", "3000")
    write_dump(tmp_path / "b.h5", corridor(seed=9))
    with pytest.raises(InputError, match="other scenes"):
        study()


def test_an_unknown_memory_is_named(study):
    with pytest.raises(InputError, match="no memory is called 'gru'"):
        study("--memory", "gru")


def test_a_scene_file_is_never_overwritten(tmp_path):
    path = write_dump(tmp_path / "mine.h5", corridor())
    with pytest.raises(InputError, match="exists already"):
        CliRunner().invoke(app, ["study", "scene", str(path)], catch_exceptions=False)
