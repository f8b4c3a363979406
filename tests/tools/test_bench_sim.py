import importlib.util
import json

import pytest
from typer.testing import CliRunner

from policy.errors import InputError
from tools.bench import sim
from tools.cli.main import app


def test_every_row_is_measured_and_a_missing_peer_is_named(monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name in sim.PEERS else find_spec(name))
    report = json.loads(CliRunner().invoke(app, ["bench", "sim", "--seconds", "0", "--json"]).stdout)
    assert {"one_core", "gymnasium_make", "gymnasium_make_vec"} <= report["frames_per_s"].keys()
    assert all(rate > 0 for rate in report["frames_per_s"].values())
    assert all("not installed" in report["skipped"][peer] for peer in sim.PEERS)
    assert "one_core_to_vizdoom" not in report["ratios"]
    assert report["memory_mb"] < 1000
    assert "not installed" in sim.describe(report)


def test_a_missing_map_is_refused_before_anything_is_timed(tmp_path):
    with pytest.raises(InputError, match=r"none\.yaml"):
        sim.bench_sim(1, tmp_path / "none.yaml", False, pytest.fail)
