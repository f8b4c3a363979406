"""The files alone, under a root folder. tests/vm/service.py does the rest, on a whole system."""

import os
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from policy.errors import InputError
from policy.settings_file import read_settings
from robot.settings import RobotSettings
from tools.service import files
from tools.service.install import install, undo
from tools.service.installation import first_flaw


@pytest.fixture
def root(tmp_path):
    umask = os.umask(0o077)
    list(install(tmp_path))
    os.umask(umask)
    return tmp_path


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_everything_can_be_read_by_the_services_user_whatever_the_umask(root):
    assert all(path.stat().st_mode & (stat.S_IROTH | stat.S_IWOTH) == stat.S_IROTH for path in root.rglob("*"))


def test_the_commented_settings_show_the_true_defaults(root):
    assert read_settings(root / files.SETTINGS, RobotSettings) == RobotSettings()
    text = re.sub(r"(?m)^# (?!camera =|policy =)(\w+ = )", r"\1", (root / files.SETTINGS).read_text())
    assert "\nstart_on" in text and msgspec.toml.decode(text, type=RobotSettings) == RobotSettings()


def test_a_second_run_keeps_the_users_settings_and_renews_the_rest(root):
    (root / files.SETTINGS).write_text("max_steps = 9\n")
    before = contents(root)
    (root / files.UNIT).write_bytes(files.MARK)
    assert [line for line in install(root) if line.startswith("wrote")] == [f"wrote {root / files.UNIT}"]
    assert contents(root) == before


def test_undoing_leaves_nothing_and_can_be_repeated(root):
    (root / files.STATE / "episodes").mkdir(parents=True)
    assert list(undo(root)) and not list(undo(root))
    assert not contents(root) and not list(root.rglob("turtleseek"))


def test_undoing_keeps_changed_settings_and_recordings(root):
    (root / files.STATE / "episodes").mkdir(parents=True)
    mine = {files.SETTINGS: b"max_steps = 9\n", files.STATE / "episodes/one.mcap": b"recording"}
    for place, content in mine.items():
        (root / place).write_bytes(content)
    list(undo(root))
    assert contents(root) == mine


def test_files_of_the_same_names_from_elsewhere_are_never_touched(root):
    theirs = {files.COMMAND: b"#!/usr/bin/python3\n", files.UNIT: b"[Service]\n"}
    for place, content in theirs.items():
        (root / place).write_bytes(content)
    with pytest.raises(InputError, match="was not written by install-service"):
        list(install(root))
    list(undo(root))
    assert contents(root) == theirs


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize(
    "analysis", [("verify", "--recursive-errors=no"), ("security", "--offline=true", "--threshold=29")]
)
def test_the_unit_is_valid_and_hardened(root, analysis):
    run = subprocess.run(["systemd-analyze", *analysis, root / files.UNIT], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("installed", [True, False])
def test_the_pythonpath_of_ros_is_ignored(root, installed):
    (ros := root / "opt/ros/kinetic/lib/python2.7/dist-packages").mkdir(parents=True)
    (ros / "typer.py").write_text("print 'Python 2'")
    command = [root / files.COMMAND] if installed else [Path(sys.executable).with_name("turtleseek")]
    run = subprocess.run([*command, "--help"], env=os.environ | {"PYTHONPATH": str(ros)}, capture_output=True)
    assert b"install-service" in run.stdout


@pytest.fixture
def code(tmp_path, monkeypatch):
    """A sound installation. pytest's own folders above it are private, and are made to look open."""
    (tmp_path / "venv/lib").mkdir(parents=True)
    (tmp_path / "venv/lib/robot.py").touch()
    for path in (tmp_path, *tmp_path.rglob("*")):
        path.chmod(0o755)
    real = Path.stat
    monkeypatch.setattr(Path, "stat", lambda path, **how: real(tmp_path if path in tmp_path.parents else path, **how))
    assert first_flaw([tmp_path / "venv/lib"], hidden=()) is None
    return tmp_path / "venv/lib"


@pytest.mark.parametrize(
    ("part", "mode", "flaw"),
    [
        ("robot.py", 0o600, "cannot be read"),
        ("robot.py", 0o646, "can be written"),
        (".", 0o1777, "can be written"),
        ("..", 0o750, "cannot be read"),
        ("..", 0o777, "can be written"),
    ],
)
def test_code_that_is_private_or_that_others_can_write_is_refused(code, part, mode, flaw):
    (code / part).chmod(mode)
    assert first_flaw([code], hidden=()).startswith(f"{(code / part).resolve()} {flaw}")


def test_code_in_a_hidden_folder_or_with_an_unsafe_name_is_refused():
    assert "cannot see" in first_flaw([Path("/home/owner/turtleseek/.venv/bin/python")])
    assert "character" in first_flaw([Path("/opt/100%/bin/python")])
