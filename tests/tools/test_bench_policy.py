import json
import sys

import pytest
from msgspec.structs import replace

from sim_train.networks.export import load_network
from tests.policies import TINY, drifting_episode, export, random_network
from tools.bench import policy as bench
from tools.cli.main import main


@pytest.fixture(scope="module", params=[False, True], ids=["pyramid", "goal"])
def path(request, tmp_path_factory):
    return export(random_network(replace(TINY, goal=request.param)), tmp_path_factory.mktemp("bench") / "tiny.tflite")


def test_the_contestants_run_the_same_network(path):
    policy, step, images = bench.load_policy(path), bench.OneStep(load_network(path)), list(drifting_episode(50)[0])
    sessions = bench._onnx_sessions(step, images[0])
    others = [bench._tflite_steps(policy, images), *(bench._onnx_steps(each, images, policy) for each in sessions)]
    rows = [row for _, *row in zip(images, bench._pytorch_steps(step, images), *others, strict=False)]
    assert len({row[0] for row in rows}) > 1
    assert sum(len(set(row)) == 1 for row in rows) >= 45


def test_the_command_reports_every_contestant_as_json(path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["turtleseek", "bench", "policy", str(path), "--steps", "20", "--json"])
    with pytest.raises(SystemExit, match=r"^0$"):
        main()
    report = json.loads(capsys.readouterr().out)
    assert (report["policy"], report["steps"]) == ("tiny", 20)
    assert {"frame_to_command", "inference", "pytorch_eager", "onnxruntime"} <= report["timings"].keys()
    assert all(0 < timing["p50_ms"] <= timing["p99_ms"] for timing in report["timings"].values())


def test_a_missing_extra_is_named_in_one_line(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["turtleseek", "bench", "policy"])
    monkeypatch.delitem(sys.modules, "tools.bench.policy")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(SystemExit, match=r"needs onnxruntime.*\[bench\]"):
        main()
