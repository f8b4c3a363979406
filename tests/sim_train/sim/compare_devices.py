"""Steps the same episodes on the CPU and through the CUDA kernels, and prints how far they differ, as JSON."""

import json
import sys

import numpy as np

from policy.actions import ACTIONS
from sim_train.sim.batch import Batch
from sim_train.sim.gpu import GpuBatch
from sim_train.sim.settings import SimSettings

envs, steps, width, height = map(int, sys.argv[1:])
settings = SimSettings(preset="people", width=width, height=height)
cpu, gpu = Batch(settings, envs, practice=True), GpuBatch(settings, envs, practice=True)
rng, speeds = np.random.default_rng(0), np.array([action[1:] for action in ACTIONS], np.float32)
same = np.ones(envs, bool)  # still in its first episode, and on the same track on both devices
pixels, labels, rewards = [], [], []
for _ in range(steps):
    cpu.signals.command[:, :2] = speeds[rng.choice([1, 1, 5, 6, 3], envs)]
    gpu.signals.command.copy_to_device(cpu.signals.command)
    cpu.step()
    gpu.step()
    robots = gpu.state.robots.copy_to_host()
    apart = np.hypot(robots["x"] - cpu.state.robots["x"], robots["y"] - cpu.state.robots["y"]) > 1e-3
    same &= ~(apart & (cpu.state.robots["episodes"] == 1))
    compared = same & (cpu.state.robots["episodes"] == 1)
    image = gpu.signals.image.copy_to_host().view(np.uint8).reshape(cpu.image.shape)
    pixels.append((abs(image.astype(int) - cpu.image) <= 2)[compared].mean())
    labels.append(np.isclose(gpu.signals.labels.copy_to_host(), cpu.signals.labels, atol=1e-3)[compared].mean())
    rewards.append(np.isclose(gpu.signals.reward.copy_to_host(), cpu.signals.reward, atol=1e-3)[compared].mean())
cells = (gpu.state.cells.copy_to_host() == cpu.state.cells)[compared][cpu.state.cells[compared] > 0].mean()

before, in_use = gpu.state.views.scenes.info.copy_to_host()["seed"], gpu.state.views.slots.copy_to_host()
gpu.renew()
after = gpu.state.views.scenes.info.copy_to_host()["seed"]
report = {"tracks": same.mean(), "pixels": min(pixels), "labels": min(labels), "rewards": min(rewards), "cells": cells}
report |= {"renewed": int((before != after).sum()), "renewed_in_use": int((before != after)[in_use].sum())}
print(json.dumps(report | {"driven_m": cpu.state.robots["driven_m"].max()}))
