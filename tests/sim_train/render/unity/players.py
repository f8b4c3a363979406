"""Faulty players."""

import shutil

from sim_train.sim.settings import UnitySettings
from sim_train.unity import build


def mutant(folder, file, old, new):
    """The stand-in, with one piece of its C# replaced."""
    source = shutil.copytree(build.SOURCE, folder / "source")
    (path,) = source.rglob(file)
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))
    return UnitySettings(player=str(build.build_stand_in(folder, source)))


def script(folder, commands):
    path = folder / "program"
    path.write_text(f"#!/bin/sh\n{commands}\n")
    path.chmod(0o755)
    return path
