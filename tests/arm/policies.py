"""The bare install and every shipped policy on an emulated 64-bit ARM. As root: python -m tests.arm.policies FOLDER

Needs mmdebstrap and qemu-user. It changes nothing outside FOLDER.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from policy.goal import goal_input
from policy.record import read_episode
from policy.runtime import shipped_names
from tests.arm import machine
from tests.drivers.oni import write_oni

EPISODES = 3
LEAST_AGREEMENT = 0.97  # as against PyTorch: rounding may tip a near tie
COMPILED = "av, numba, zstandard, lz4.frame, safetensors, yaml, PIL.Image, pillow_heif"


def run(python, *words):
    return subprocess.run([python, *words], cwd=machine.CHECKOUT, check=True, stdout=subprocess.PIPE).stdout


def record(folder):
    """Searches by the real daemon, as a file to replay and as a camera. An episode's last view serves as its photo."""
    demo = "demo", "--fast", "--json", f"--episodes={EPISODES}", f"--state-dir={folder / 'demo'}"
    results = json.loads(run(sys.executable, "-m", "tools.cli", *demo))["results"]
    episodes = [read_episode(Path(result["recording"])).steps for result in results]
    rows = [
        (step.image, step.motion, step is steps[0], goal_input(steps[-1].image[..., :3].copy()))
        for steps in episodes
        for step in steps
    ]
    np.savez(folder / "in.npz", **dict(zip(("image", "motion", "first", "goal"), zip(*rows, strict=True), strict=True)))
    last = episodes[0][-1]
    pair = (picture.repeat(4, 0).repeat(4, 1) for picture in (last.image[..., :3], last.depth_mm))
    write_oni(folder / "last.oni", [tuple(pair)] * 2)


def answers(python, folder):
    """By name: each policy's answers, once its load checks have passed; and what `look` sees through OpenNI2."""
    found = {}
    for name in shipped_names():
        run(python, "-m", "tests.policy.replay", name, folder / "in.npz", folder / "out.npz")
        found[name] = dict(np.load(folder / "out.npz"))
    look = "look", "--json", f"--camera={folder / 'last.oni'}", f"--state-dir={folder / 'demo'}"
    seen = json.loads(run(python, "-m", "tools.cli", *look))
    return found, {key: seen[key] for key in ("found", "action")}


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for version in machine.PYTHONS:
        for platform in (machine.UBUNTU_22_04, machine.DEBIAN_12):
            assert not (sources := machine.needing_a_compiler(folder, version, platform)), (version, platform, sources)
    print(f"Python {', '.join(machine.PYTHONS)}: nothing needs a compiler, on Ubuntu 22.04 or Debian 12", flush=True)
    machine.build(folder)
    record(folder)
    ours, seen_here = answers(sys.executable, folder)
    passed = True
    for cpu in machine.CPUS:
        python = machine.python(folder, cpu)
        assert run(python, "-c", f"import platform, {COMPILED}; print(platform.machine())").strip() == b"aarch64"
        theirs, seen = answers(python, folder)
        for name, here in ours.items():
            same, miss = here["action"] == theirs[name]["action"], np.abs(here["found"] - theirs[name]["found"]).max()
            print(f"{cpu}, {name}: {same.sum()} of {len(same)} actions the same; claim logits within {miss:.2g}")
            passed &= same.mean() >= LEAST_AGREEMENT
        print(f"{cpu}, look: {seen}; here: {seen_here}", flush=True)
        passed &= seen == seen_here
    return passed


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).resolve()))
