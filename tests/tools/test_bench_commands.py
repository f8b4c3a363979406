import subprocess
import sys

import numpy as np
import pytest
import typer

from policy.errors import InputError
from tools.bench import commands
from tools.bench.commands import Case, Cost, bench_commands, describe, every_command, metered
from tools.cli.main import app

WHOLE = typer.main.get_command(app)


def test_a_process_is_charged_its_own_memory_and_a_failure_is_no_figure(tmp_path):
    ballast = np.ones(300_000_000, np.uint8)
    assert 100 < metered([sys.executable, "-c", "b'1' * 100_000_000"]).peak_mb < 200 < ballast.nbytes / 1e6
    with pytest.raises(InputError, match="no trial absent"):
        commands.run("trial", "absent", "--report", "--state-dir", tmp_path, worst_status=1)


def test_a_command_fails_if_it_grows_faster_than_its_input_or_is_over_its_limit(monkeypatch):
    cases = (
        Case("a linear one", "steps", 10, lambda _, size: Cost(size, 50)),
        Case("a quadratic one", "steps", 10, lambda _, size: Cost(size**2, 50)),
        Case("a greedy one", "steps", 10, lambda _, size: Cost(1, size**2)),
        Case("a slow one", "", 1, lambda *_: Cost(0.4, 50), 0.3),
    )
    monkeypatch.setattr(commands, "CASES", cases)
    report = bench_commands(WHOLE, [" one"])
    assert [row["passed"] for row in report["rows"]] == [True, False, False, False] and not report["passed"]
    assert "| a linear one | 10 steps | 10.00 | 100.00 | 50 | 50 |" in describe(report)


def test_a_real_command_is_timed_at_both_sizes():
    (row,) = bench_commands(WHOLE, ["trial"])["rows"]
    assert row["sizes"] == [200, 2000] and min(row["cpu_s"]) > 0 and min(row["peak_mb"]) > 10


def test_no_help_loads_a_heavy_library():
    helps = [[*words, "--help"] for words in every_command(WHOLE)]
    code = f"""import sys, typer, tools.cli.main
whole = typer.main.get_command(tools.cli.main.app)
for words in {helps}:
    assert not whole.main(words, standalone_mode=False)
sys.exit(", ".join(sys.modules.keys() & {{"numpy", "cv2", "numba", "torch", "gymnasium", "fastapi"}}) or None)"""
    assert ["policy", "install", "--help"] in helps
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
