import json
import subprocess
import sys

import cv2
import pytest
import torch
from typer.testing import CliRunner

from policy.errors import InputError
from sim_train.evaluate.agents import Agent, agent_named
from sim_train.evaluate.report import RATES, Result, describe, rate_interval, summarise
from sim_train.evaluate.runner import evaluate
from sim_train.sim.settings import SimSettings
from tests.policies import export, random_network
from tools.cli.main import app


def run(*words):
    return CliRunner().invoke(app, ["eval", *map(str, words)], catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return export(random_network(), tmp_path_factory.mktemp("eval") / "tiny.tflite")


def test_the_figures_follow_their_definitions():
    results = [
        Result(0, "success", 40, 6.0, 4.0, True),
        Result(1, "success", 80, 2.0, 3.0, True),
        Result(2, "collision", 10, 1.0, 5.0, True),
        Result(3, "timeout", 600, 6.0, 6.0, False),
    ]
    report = summarise("mine", "int8", SimSettings(guard=False), results)
    assert [getattr(report, rate) for rate in RATES] == [0.5, 0.25, 0, 0.25]
    assert (report.spl, report.seconds_to_find) == ((0.5 + 1) / 4, 15)
    assert (report.mean_shortest_path_m, report.other_room) == (4.5, 0.75)
    assert all(words in describe(report) for words in ("simulated", "guard = False", "may have been trained on"))


def test_a_rates_interval_is_wilsons():
    assert rate_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert rate_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


@pytest.mark.parametrize("name", ["random", "frontier", None])
def test_an_episode_does_not_depend_on_the_others_or_on_the_threads(name, policy):
    agent = agent_named(name or str(policy))
    together = evaluate(agent, SimSettings(), 20, 4, threads=3).results
    assert [result.seed for result in together] == [20, 21, 22, 23]
    assert evaluate(agent, SimSettings(), 22, 2, threads=1).results == together[2:]


def test_a_policy_file_is_evaluated_on_unseen_seeds_without_torch(policy):
    code = "import sys; sys.modules['torch'] = None; from tools.cli.main import main; main()"
    report = json.loads(subprocess.check_output([sys.executable, "-c", code, "eval", policy, "--episodes=2", "--json"]))
    assert [result["seed"] for result in report["results"]] == [1_000_000, 1_000_001]
    assert (report["episodes"], report["kind"], report["simulated"], report["changed"]) == (2, "int8", True, {})
    assert sum(report[rate] for rate in RATES) == 1


@pytest.mark.parametrize("options", [(), ("--float",)])
def test_a_policy_sees_its_own_size_and_is_held_to_its_claim(options, tmp_path):
    network = random_network(width=160, height=120)
    torch.nn.init.constant_(network.claim.bias, 50)
    report = json.loads(run(export(network, tmp_path / "eager.tflite"), "--episodes", 3, "--json", *options))
    assert (report["false_claim"], report["seconds_to_find"]) == (1, None)
    assert report["kind"] == ("float" if options else "int8")


def test_options_override_the_settings_file_and_each_failure_leaves_a_picture(tmp_path):
    (tmp_path / "sim.toml").write_text('preset = "large"\n[world]\nglossy_share = 1\n')
    options = "--config", tmp_path / "sim.toml", "--preset", "people", "--no-guard", "--no-target", "--json"
    report = json.loads(run("random", "--episodes", 2, "--failures", tmp_path / "failed", *options))
    assert report["preset"] == "people"
    assert report["changed"] == {"guard": False, "world.glossy_share": 1, "world.target_share": 0}
    pictures = {path.stem: cv2.imread(str(path)) for path in (tmp_path / "failed").iterdir()}
    assert pictures.keys() == {f"{result['outcome']}-{result['seed']}" for result in report["results"]}
    assert all(picture.std() > 10 for picture in pictures.values())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("nothing.tflite", "no such policy"),
        ("random --float", "no float weights"),
        ("random --preset attic", "attic"),
        ("random --renderer crayon", "crayon"),
        ("random --preset large --map a.yaml", "only one"),
        ("random --config none.toml", "none.toml"),
    ],
)
def test_bad_input_is_named(words, cause):
    with pytest.raises(InputError, match=cause):
        run(*words.split())


def test_an_agents_error_stops_the_evaluation():
    def drive(batch):
        raise InputError("not finite")

    with pytest.raises(InputError, match="not finite"):
        evaluate(Agent("broken", "int8", drive), SimSettings(), 0, 1_000_000, threads=2)


def test_frontier_finds_nearly_every_target_and_random_few():
    frontier, random = (evaluate(agent_named(name), SimSettings(), 500, 20) for name in ("frontier", "random"))
    assert frontier.success >= 0.9
    assert frontier.spl > 0.6
    assert random.success <= 0.2
    assert frontier.false_claim == random.false_claim == 0


def test_frontier_touches_the_target_where_the_rules_ask_for_it():
    report = evaluate(agent_named("frontier"), SimSettings(preset="limited"), 0, 10)
    assert report.success >= 0.7


def test_frontier_claims_nothing_without_a_target():
    assert json.loads(run("frontier", "--episodes", 2, "--seed", 0, "--no-target", "--json"))["timeout"] == 1
