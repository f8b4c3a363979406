"""A network with a goal picture: how it learns, is exported and is fine-tuned."""

from contextlib import closing

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from typer.testing import CliRunner

from policy.errors import InputError
from policy.goal import goal_input
from policy.interpreter import Model
from policy.runtime import load_policy
from sim_train.evaluate.agents import policy_agent
from sim_train.evaluate.runner import evaluate
from sim_train.learn.gallery import Gallery
from sim_train.learn.matching import Matching
from sim_train.learn.offices import training_seeds
from sim_train.learn.publish import objects_and_photos
from sim_train.learn.rollout import Rollout, planes
from sim_train.learn.settings import TrainSettings
from sim_train.learn.start import starting_network
from sim_train.networks.export import STATE, export_policy, float_answers, load_network
from sim_train.networks.matcher import Matcher
from sim_train.networks.settings import NetworkSettings
from sim_train.sim.photos import Photographer
from sim_train.sim.settings import SimSettings
from tests import policies
from tests.sim_train.learn.test_train import TINY, arguments, logged
from tests.sim_train.learn.test_variants import report
from tools.cli.main import app

CPU = torch.device("cpu")
GOAL = replace(policies.TINY, goal=True, matcher=16)


def test_the_matcher_learns_from_nothing_which_photo_goes_with_which_object():
    torch.manual_seed(0)
    with closing(Gallery(SimSettings(), 6, training_seeds(0), CPU)) as gallery:
        matching = Matching(Matcher(24), [gallery])
        before, _, after = (matching.learn(96 * updates, 3e-3)["named"] for updates in (3, 120, 20))
    assert before < 0.1 and after > 0.2  # chance is one in thirty


def test_a_network_that_starts_from_the_shipped_policy_drives_as_that_does():
    network, shipped = (
        starting_network(TrainSettings(init="default", network=NetworkSettings(goal=True))),
        load_network("default"),
    )
    images, motions = policies.drifting_episode(10)
    ours = float_answers(network, images, motions, goal_input(images[0, ..., :3].copy())[None])
    assert np.allclose(ours["q"], float_answers(shipped, images, motions)["q"], atol=1e-5)
    with pytest.raises(InputError, match=r"set network\.goal"):
        starting_network(TrainSettings(init="photo"))


@pytest.mark.parametrize("depth", [True, False])
def test_the_exported_model_follows_pytorch_and_heeds_its_goal(tmp_path, depth):
    network = policies.random_network(replace(policies.TINY, goal=True, depth=depth, channels=(8, 12, 8)))
    network.matcher.load_state_dict(load_network("photo").matcher.state_dict())  # an untrained one hardly heeds it
    network.encoder.marks.data.mul_(5)
    images, goals = objects_and_photos(SimSettings(), training_seeds())
    export_policy(network, tmp_path / "policy.tflite", images, {}, goals)
    images, goals, motions = images[:60, ..., : 3 + depth].copy(), goals[:60], policies.drifting_episode(60)[1]
    model = Model((tmp_path / "policy.tflite").read_bytes())
    answers = model.run_sequence({"image": images, "motion": motions, "goal": goals}, STATE)
    exact, other = (float_answers(network, images, motions, each) for each in (goals, goals[::-1].copy()))
    for name in ("q", "found"):
        assert np.abs(answers[name] - exact[name]).mean() < 0.25 * np.abs(other[name] - exact[name]).mean(), name


def test_each_episode_of_a_rollout_is_matched_against_its_own_photo():
    settings, network = TrainSettings(network=GOAL, steps=2, mix={"office": 1}), policies.random_network(GOAL)
    with closing(Rollout(network, settings, 3, iter(range(99)), CPU)) as rollout:
        rollout.batch.signals.outcome[1] = 1  # so that robot 1 goes on to seed 3
        steps, _, _ = rollout.collect(None)
    with closing(Photographer(settings.sim)) as photographer:
        goals = torch.tensor(np.array([photographer.goal(seed) for seed in (0, 3, 2, 1)]))
    images = planes(steps.image[1])
    right, stale = (network.match(images, goals[order])[1] for order in ([0, 1, 2], [0, 3, 2]))
    assert (steps.match[1, 1] - right).abs().mean() < 0.3 * (stale - right).abs().mean()


def test_train_matches_first_then_learns_from_a_teacher_and_exports_a_policy_that_takes_a_photo(tmp_path):
    text = TINY + "goal = true\nmatcher = 8\n[teacher]\npolicy = 'default'\n"
    assert report(*arguments(tmp_path, text, 256 * 6))["target"] == "object"
    assert [frames for frames, _ in logged(tmp_path, "named")] == [256, 512, 768]
    assert [frames for frames, _ in logged(tmp_path, "loss/teacher")] == [1024, 1280, 1536]
    CliRunner().invoke(app, ["export", str(tmp_path / "run"), f"--out={tmp_path / 'bold.tflite'}", "--boldness=4.5"])
    image, logits = policies.drifting_episode(1)[0][0], []
    for policy in map(load_policy, (tmp_path / "run/policy.tflite", tmp_path / "bold.tflite")):
        decision, _ = policy.step(image, np.zeros(4), policy.blank_memory(), goal_input(image[..., :3].copy()))
        logits.append(decision.found_logit)
    assert logits[1] - logits[0] == pytest.approx(4.5 - GOAL.boldness, abs=1e-3)


def test_a_teachers_view_is_refused_for_a_network_of_another_width(tmp_path):
    with pytest.raises(InputError, match="embedding = 256"):
        report(*arguments(tmp_path, TINY + "[teacher]\npolicy = 'default'\nview = 1.0\n", 256))


def test_a_policy_with_no_goal_is_not_scored_or_trained_among_objects():
    with pytest.raises(InputError, match="takes no goal picture"):
        evaluate(policy_agent("default"), SimSettings(objects=True), 0, 1)
    with pytest.raises(ValueError, match="goal = true"):
        TrainSettings(sim=SimSettings(objects=True))


def test_fine_tuning_replays_the_goal_of_a_recording_and_keeps_the_input(tmp_path):
    network = policies.random_network(GOAL)
    with torch.no_grad():
        network.claim.bias.fill_(50)  # so that episodes are short
        network.matcher.standout.bias.fill_(50)
    hasty, robot = policies.export(network, tmp_path / "hasty.tflite"), tmp_path / "robot"
    report("demo", "--fast", "--episodes=2", "--policy", hasty, "--state-dir", robot)
    report("demo", "--fast", "--episodes=1", "--state-dir", robot)
    (tmp_path / "tune.toml").write_text("frames = 128\nenvs = 4\nsteps = 8\nminibatches = 2\ngate_episodes = 2\n")
    tuned = report(
        "finetune",
        "--state-dir",
        robot,
        "--policy",
        hasty,
        "--config",
        tmp_path / "tune.toml",
        "--out",
        tmp_path / "run",
    )
    assert tuned["robot_episodes"] == 3 and 2 <= tuned["replayed_steps"] < 10  # the pyramid's search is not replayed
    assert logged(tmp_path, "loss/replay_q")
    before, after = (load_network(path).matcher.project.weight for path in (hasty, tuned["policy"]))
    assert not torch.equal(before, after)
