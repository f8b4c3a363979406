"""Debian 12 for 64-bit ARM, which Raspberry Pi OS 12 is built on, with the bare install's wheels, under qemu-user."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PACKAGES = "python3,libstdc++6,libopenni2-0"
LIBRARIES = "usr/lib/aarch64-linux-gnu"
PYTHONS = ("3.10", "3.11", "3.12", "3.13")
UBUNTU_22_04, DEBIAN_12 = "aarch64-manylinux_2_35", "aarch64-manylinux_2_36"  # by their glibc
# Of a Raspberry Pi 4 and 5, with their part numbers and features. The runtime has other int8 kernels for each.
CPUS = {"cortex-a72": ("0xd08", "fp asimd"), "cortex-a76": ("0xd0b", "fp asimd fphp asimdhp asimdrdm asimddp")}
# primesense has no wheel. `build` checks that it makes a pure one.
NO_COMPILER = ("--only-binary", ":all:", "--no-binary", "primesense")


def uv(folder, *arguments):
    """Unlike pip, uv evaluates a requirement's markers for the machine that it is told of."""
    if not (program := folder / "uv/bin/uv").exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", folder / "uv", "uv"], check=True)
    command = [program, "pip", *arguments, "--quiet", "--python", sys.executable, "--cache-dir", folder / "cache"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def needing_a_compiler(folder, python, platform):
    """The requirements whose newest release has no wheel. pip would take that release, and compile it."""
    resolve = ("compile", CHECKOUT / "pyproject.toml", "--no-header", "--no-annotate", "--refresh")
    resolve += ("--python-version", python, "--python-platform", platform)
    return set(uv(folder, *resolve).split()) - set(uv(folder, *resolve, *NO_COMPILER).split())


def build(folder):
    """Debian is fetched once; the requirements are brought up to date."""
    if not (folder / "debian.done").exists():
        shutil.rmtree(folder / "debian", ignore_errors=True)
        extract = ["mmdebstrap", "--quiet", "--variant=extract", "--arch=arm64", f"--include={PACKAGES}", "bookworm"]
        subprocess.run([*extract, folder / "debian"], check=True)
        (folder / "debian" / LIBRARIES / "libOpenNI2.so").symlink_to("libOpenNI2.so.0")
        (folder / "debian.done").touch()
    target = ("--target", folder / "packages", "--python-version", "3.11", "--python-platform", DEBIAN_12)
    uv(folder, "install", "--requirements", CHECKOUT / "pyproject.toml", "--upgrade", *target, *NO_COMPILER)
    assert "Tag: py3-none-any" in next(folder.glob("packages/primesense-*/WHEEL")).read_text()
    (site := folder / "debian/usr/lib/python3/dist-packages").mkdir(parents=True, exist_ok=True)
    (site / "turtleseek.pth").write_text(f"{CHECKOUT}\n{folder / 'packages'}\n")


def python(folder, cpu):
    """A script that is that machine's Python, to itself too, so that the processes which it starts are emulated."""
    root, (part, features) = folder / "debian", CPUS[cpu]
    # qemu would show the host's, and the runtime crashes where that describes no ARM core.
    core = f"Features\t: {features}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: {part}\n"
    core += "CPU variant\t: 0x0\nCPU revision\t: 1\n\n"
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text("".join(f"processor\t: {number}\n{core}" for number in range(os.cpu_count())))
    path = root / "usr/bin/emulated-python"
    command = ["qemu-aarch64", "-cpu", cpu, "-L", root, "-U", "OPENBLAS_CORETYPE"]  # that could name the host's CPU
    # The binding changes to the library's folder, which qemu does not redirect, so it is given the whole path.
    command += ["-E", f"OPENNI2_REDIST={root / LIBRARIES}"]
    command += ["-0", path, root / "usr/bin/python3.11", "-s"]
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)
    return path
