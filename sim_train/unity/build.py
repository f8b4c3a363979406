"""Builds a player. It needs only the standard library, so it also runs by itself on Windows, as turtleseek does not."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parent
HOME = Path.home() / ".local" / "share" / "turtleseek" / "unity"
TARGETS = {"linux": ("Linux64", "turtleseek.x86_64"), "windows": ("Win64", "turtleseek.exe")}
DEFAULT_PLAYER = HOME / "player" / TARGETS["linux"][1]
LAUNCHER = '#!/bin/sh\nexec mono "$(dirname "$(readlink -f "$0")")/StandIn.exe" "$@"\n'


def build_player(editor: Path, folder: Path, target: str) -> Path:
    """Unity writes into a project, so it is given a copy, in `folder`/project. Returns the player."""
    if not editor.is_file():
        raise FileNotFoundError(f"{editor}: no such program; name the Editor itself, such as 6000.0.78f1/Editor/Unity")
    (platform, name), folder = TARGETS[target], folder.absolute()
    project, log, player = folder / "project", folder / "build.log", folder / "player" / name
    for part in ("Assets", "Packages", "ProjectSettings"):
        shutil.copytree(SOURCE / part, project / part, dirs_exist_ok=True)
    print(f"Building, which takes some minutes the first time. Unity writes to {log}", file=sys.stderr)
    options = {"projectPath": project, "buildTarget": platform, "executeMethod": "Turtleseek.Build.Run", "logFile": log}
    words = [word for option, value in options.items() for word in (f"-{option}", str(value))]
    status = subprocess.run([editor.absolute(), "-batchmode", "-nographics", "-quit", *words], stdout=2)
    if status.returncode or not player.is_file():
        raise ChildProcessError(
            f"Unity built no player (exit status {status.returncode}); see {log}. "
            f"It needs an activated licence and its Mono build support for {target}"
        )
    return player


def build_stand_in(folder: Path, source: Path = SOURCE) -> Path:
    if not shutil.which("mcs"):
        raise FileNotFoundError("the stand-in needs Mono: sudo apt install mono-mcs mono-runtime")
    folder.mkdir(parents=True, exist_ok=True)
    files = [*(source / "Assets" / "Scripts" / "Core").glob("*.cs"), *(source / "StandIn").glob("*.cs")]
    if subprocess.run(["mcs", "-optimize", f"-out:{folder / 'StandIn.exe'}", *files], stdout=2).returncode:
        raise ChildProcessError("the stand-in did not compile")
    launcher = folder.absolute() / "stand-in"
    launcher.write_text(LAUNCHER)
    launcher.chmod(0o755)
    return launcher


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the Unity player.")
    parser.add_argument("editor", type=Path, help="the Unity Editor's program")
    parser.add_argument("--out", type=Path, default=HOME, help="a folder for the project and the player")
    parser.add_argument("--target", choices=TARGETS, default="windows" if sys.platform == "win32" else "linux")
    given = parser.parse_args()
    try:
        print(build_player(given.editor, given.out, given.target))
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
