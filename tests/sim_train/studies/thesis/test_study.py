import json

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from policy.errors import InputError
from sim_train.evaluate.agents import Agent
from sim_train.evaluate.runner import evaluate
from sim_train.learn.replay import Replay
from sim_train.networks.actors import SPEEDS
from sim_train.studies.thesis import run
from sim_train.studies.thesis.network import WindowedDrqn
from sim_train.studies.thesis.results import moving_average
from sim_train.studies.thesis.score import score
from sim_train.studies.thesis.settings import SIM, AgentSettings
from tools.cli.main import app

SMALL = {
    "episodes": 8,
    "frames": 1,
    "envs": 4,
    "memory": 8,
    "hidden": 8,
    "warm_up_frames": 1,
    "runs": 1,
    "run_steps": 4,
}


def always(action):
    network = WindowedDrqn((4, 4, 4), 4, 4)
    network.head.bias.data[action] = 10
    return network


@pytest.mark.parametrize(("action", "idle"), [(0, (139 / 150, 0)), (3, (0, 139 / 150)), (1, (0, 0))])
def test_scores_are_the_benchmarks_and_tell_standing_from_spinning(action, idle):
    scored = score("fixed", always(action), 1_000_000, 2)
    agent = Agent("fixed", "float", lambda _: iter([(*SPEEDS[action], False)] * 150))
    assert scored.report == evaluate(agent, SIM, 1_000_000, 2)
    assert (scored.still, scored.spinning) == pytest.approx(idle)


def test_an_interrupted_run_goes_on_from_its_checkpoint_and_refuses_other_settings(tmp_path, monkeypatch):
    settings, kept = AgentSettings(**SMALL), []

    def interrupt(progress):
        if len(progress.episodes) >= 4:
            kept.extend(progress.episodes)
            monkeypatch.setattr(run, "CHECKPOINT_S", 30)
            raise KeyboardInterrupt

    monkeypatch.setattr(run, "CHECKPOINT_S", 0)
    with pytest.raises(KeyboardInterrupt):
        run.train_agent(settings, 0, tmp_path, interrupt)
    with pytest.raises(InputError, match="another gamma"):
        run.train_agent(AgentSettings(**SMALL, gamma=0.5), 0, tmp_path, interrupt)
    agent, progress = run.train_agent(settings, 0, tmp_path, lambda _: None)
    assert len(progress.episodes) == 8 and progress.episodes[: len(kept)] == kept
    finished, same = run.train_agent(settings, 0, tmp_path, interrupt)
    assert same.episodes == progress.episodes
    torch.testing.assert_close(finished.state_dict(), agent.state_dict())


def test_a_curious_agent_learns_from_both_rewards_and_only_its_first_missions_are_easy(tmp_path, monkeypatch):
    stored, easy, add, fill = [], [], Replay.add, run.Missions.fill
    monkeypatch.setattr(Replay, "add", lambda self, steps: (stored.append(steps["reward"][:-1]), add(self, steps)))
    monkeypatch.setattr(run.Missions, "fill", lambda self, *at: (easy.append(self.easy), fill(self, *at)))
    _, progress = run.train_agent(AgentSettings(**SMALL, curious=True), 0, tmp_path, lambda _: None)
    for rewards, episode in zip(stored, progress.episodes, strict=True):
        assert episode.intrinsic > 0
        assert rewards.sum() == pytest.approx(episode.extrinsic + episode.intrinsic, abs=0.1)
    assert easy[0] and not easy[-1] and easy == sorted(easy, reverse=True)


def test_head_starts_begin_near_the_target_and_are_gone_by_the_end(tmp_path, monkeypatch):
    reaches_m, fill = [], run.Missions.fill
    monkeypatch.setattr(run.Missions, "fill", lambda self, *at: (reaches_m.append(self.reach_m), fill(self, *at)))
    settings = AgentSettings(**SMALL | {"frames": 900}, head_starts=True, hindsight=False)
    _, progress = run.train_agent(settings, 0, tmp_path, lambda _: None)
    assert reaches_m[0] < 2 and progress.reach_m >= 20 and progress.frames >= 900


def test_the_plots_leave_out_the_successes_of_hindsight():
    episodes = [run.Episode("success", steps, 0, 0, steps == 99) for steps in (10, 99, 20, 40)]
    np.testing.assert_allclose(moving_average(episodes, 2, lambda episode: episode.steps), (10, 10, 20, 30))


def test_the_command_trains_scores_and_draws_and_does_not_repeat_itself(tmp_path):
    small = "".join(f"{key} = {value}\n" for key, value in (SMALL | {"episodes": 2}).items())
    config = tmp_path / "study.toml"
    tuned = small.replace("frames = 1\n", "frames = 200\n", 1)
    config.write_text(f"seeds = 2\ntuned_seeds = 2\neval_episodes = 2\n[agent]\n{small}[tuned]\n{tuned}")
    command = ["study", "thesis", "--out", str(tmp_path), "--config", str(config), "--arm", "curious-no-easy"]
    first, again = (CliRunner().invoke(app, [*command, "--arm", "tuned", "--json"]) for _ in range(2))
    arms = json.loads(first.stdout)["arms"]
    assert [len(arms[arm]["seeds"]) for arm in arms] == [2, 2]
    assert first.stdout == again.stdout and "scoring" not in again.stderr
    assert (tmp_path / "training.png").read_bytes().startswith(b"\x89PNG")
    assert "| `curious-no-easy` | 2 |" in CliRunner().invoke(app, command).stdout
    assert "--arm dqn: choose from" in str(CliRunner().invoke(app, [*command, "--arm", "dqn"]).exception)
