import re
import subprocess
import sys
from pathlib import Path

import pytest

from sim_train.sim.settings import UnitySettings
from sim_train.unity import build
from tests.sim_train.render.unity.players import script

ASSETS, STUBS = build.SOURCE / "Assets", Path(__file__).parent


@pytest.mark.usefixtures("stand_in")
def test_all_the_csharp_compiles_and_the_player_needs_nothing_of_the_editor(tmp_path):
    def compile_library(name, files, *references):
        options = ["-target:library", "-warnaserror", f"-out:{name}.dll", *(f"-r:{each}.dll" for each in references)]
        subprocess.run(["mcs", *options, *files], cwd=tmp_path, check=True)

    player, editor = set((ASSETS / "Scripts").rglob("*.cs")), set((ASSETS / "Editor").rglob("*.cs"))
    assert player | editor == set(ASSETS.rglob("*.cs"))
    compile_library("UnityEngine", [STUBS / "UnityEngine.cs"])
    compile_library("Player", player, "UnityEngine")
    compile_library("Editor", [STUBS / "UnityEditor.cs", *editor], "UnityEngine", "Player")


def test_the_scripts_agree_with_the_shaders_and_the_settings():
    code = "".join(path.read_text() for path in ASSETS.rglob("*.cs"))
    loaded = {name for call in re.findall(r"Load<Shader>\(.*", code) for name in re.findall(r'"(\w+)"', call)}
    assert loaded == {path.stem for path in (ASSETS / "Resources").glob("*.shader")}
    assert f"EditorPort = {UnitySettings().editor_port};" in code
    assert all(f'"{name}"' in code for _, name in build.TARGETS.values())


@pytest.mark.parametrize(("target", "platform"), [("linux", "Linux64"), ("windows", "Win64")])
def test_one_command_hands_the_editor_a_whole_project(tmp_path, target, platform):
    out = tmp_path / "my builds"
    player = out / "player" / build.TARGETS[target][1]
    editor = script(tmp_path, f'printf "%s\\n" "$@" > {tmp_path}/words; mkdir "{player.parent}"; touch "{player}"')
    # -S hides every installed package, as on a Windows machine that has only Python.
    command = [sys.executable, "-S", build.__file__, editor, "--out", out, "--target", target]
    assert subprocess.check_output(command, text=True) == f"{player}\n"
    words = (tmp_path / "words").read_text().splitlines()
    given = dict(zip(words[3::2], words[4::2], strict=True))
    assert (given["-buildTarget"], given["-executeMethod"]) == (platform, "Turtleseek.Build.Run")
    for file in ("Assets/Editor/Build.cs", "Packages/manifest.json", "ProjectSettings/ProjectVersion.txt"):
        assert Path(given["-projectPath"], file).is_file()


@pytest.mark.parametrize("commands", ["exit 1", "exit 0"])
def test_a_build_that_leaves_no_player_names_the_log(tmp_path, commands):
    with pytest.raises(OSError, match=r"built no player.*build\.log"):
        build.build_player(script(tmp_path, commands), tmp_path, "linux")
