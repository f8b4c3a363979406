"""qemu-user plays a Core 2, which like a netbook's Atom has no SSE4.1."""

import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.policies import drifting_episode, export, random_network
from tests.policy.test_both_runtimes import PYTHONS, ROOT

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user on x86-64"
)
CORE_2 = ["qemu-x86_64", "-cpu", "core2duo,check=off", "-U", "OPENBLAS_CORETYPE"]  # that could name the host's CPU


def test_the_usual_install_is_refused_in_one_line_and_not_by_an_illegal_instruction():
    run = subprocess.run([*CORE_2, sys.executable, "-m", "tools.cli", "look"], capture_output=True, text=True)
    assert run.returncode == 1 and run.stderr.count("\n") == 1
    assert "SSE4.1" in run.stderr and "old-cpu" in run.stderr


def test_the_old_runtime_chooses_the_same_actions_there(tmp_path):
    if not (python := PYTHONS["tflite_runtime"]).exists():
        pytest.skip("`make test` installs tflite-runtime, on Linux with Python 3.10 or 3.11")
    images, motions = drifting_episode(40)
    np.savez(tmp_path / "in.npz", image=images, motion=motions, first=np.arange(40) == 0)
    replay = ["-m", "tests.policy.replay", export(random_network(), tmp_path / "policy.tflite"), tmp_path / "in.npz"]
    subprocess.run([*CORE_2, python, *replay, tmp_path / "old.npz"], cwd=ROOT, check=True)
    subprocess.run([sys.executable, *replay, tmp_path / "new.npz"], cwd=ROOT, check=True)
    old, new = np.load(tmp_path / "old.npz"), np.load(tmp_path / "new.npz")
    assert old["runtime"] == "tflite_runtime" and np.mean(old["action"] == new["action"]) >= 0.95
