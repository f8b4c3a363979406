import shlex
import subprocess
import sys

import pytest

from policy import extras

WITHOUT = "import sys; sys.modules[sys.argv.pop(1)] = None; from tools.cli.main import main; main()"


@pytest.mark.parametrize(
    ("library", "words", "extra"),
    [("torch", ["export", "x"], "train"), ("uvicorn", ["hub"], "hub"), ("h5py", ["study", "scene", "x.h5"], "studies")],
)
def test_a_missing_library_gets_the_command_that_installs_it_from_any_folder(tmp_path, library, words, extra):
    run = subprocess.run([sys.executable, "-c", WITHOUT, library, *words], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 1 and run.stderr.count("\n") == 1
    command = shlex.split(run.stderr.partition("run: ")[2])
    assert command == [sys.executable, "-m", "pip", "install", "--editable", f"{extras.ROOT}[{extra}]"]


def test_an_installed_wheel_is_told_of_no_checkout(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "ROOT", tmp_path)
    assert shlex.split(extras.install_command("hub"))[-2:] == ["install", "turtleseek[hub]"]
