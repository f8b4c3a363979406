"""Runs saved episodes through a policy, in whichever TFLite runtime this Python has: replay POLICY IN.npz OUT.npz."""

import sys

import numpy as np

from policy.interpreter import Interpreter
from policy.runtime import load_policy


def replay(policy_path, episodes_path, out_path):
    policy, episodes, decisions = load_policy(policy_path), np.load(episodes_path), []
    goals = episodes["goal"] if policy.takes_goal else [None] * len(episodes["first"])
    for image, motion, first, goal in zip(episodes["image"], episodes["motion"], episodes["first"], goals, strict=True):
        if first:
            memory = policy.blank_memory()
        decision, memory = policy.step(image, motion, memory, goal)
        decisions.append(decision)
    actions, found = zip(*((decision.action, decision.found_logit) for decision in decisions), strict=True)
    np.savez(out_path, action=actions, found=found, runtime=Interpreter.__module__.split(".")[0])


if __name__ == "__main__":
    replay(*sys.argv[1:])
