import copy

import numpy as np
import pytest
import torch
from torch.nn import functional

from sim_train.learn.replay import Replay, Windows
from sim_train.sim import state as st
from sim_train.studies.thesis.agent import Agent, transitions
from sim_train.studies.thesis.curiosity import Elu
from sim_train.studies.thesis.network import ADVANTAGE_SCALE, WINDOW
from sim_train.studies.thesis.settings import AgentSettings


def agent_with(**changes):
    torch.manual_seed(0)
    return Agent(AgentSettings(channels=(4, 8, 8), memory=16, hidden=32, **changes))


def pictures(*shape):
    return torch.randint(256, (*shape, 60, 80, 3), dtype=torch.uint8)


def episode(image, action, reward, ending):
    outcome = [st.RUNNING] * (len(action) - 1) + [ending]
    arrays = {
        "action": action,
        "reward": np.float32(reward),
        "outcome": np.uint8(outcome),
        "live": [True] * len(action),
    }
    return {"image": image.numpy()} | {name: np.pad(array, (0, 1)) for name, array in arrays.items()}


def test_a_decision_depends_on_the_last_16_frames_of_its_own_episode_and_no_others():
    network, image, first = agent_with().network, pictures(20, 1), torch.zeros(20, 1, dtype=torch.bool)
    network.gates_from_view.bias.data.chunk(4)[1].fill_(4)  # a long memory, so that the oldest frame shows

    def frames_that_matter():
        changed, blanked = image.repeat(1, 6, 1, 1, 1), torch.tensor([3, 4, 11, 12, 19])
        changed[blanked, range(5)] = 0
        q = network(changed, first.expand(20, 6))[0][-1]
        return blanked[(q[:5] - q[5]).abs().amax(1) > 1e-4].tolist()

    assert frames_that_matter() == [4, 11, 12, 19]
    first[12] = True
    assert frames_that_matter() == [12, 19]


def test_acting_a_frame_at_a_time_gives_the_q_values_that_are_trained():
    network, image, first = agent_with().network, pictures(40, 2), torch.zeros(40, 2, dtype=torch.bool)
    first[(0, 0, 9, 22, 24), (0, 1, 0, 1, 1)] = True
    memory, acted = network.blank_memory(2), []
    for now in range(40):
        q, memory = network.step(image[now], first[now], memory)
        acted.append(q)
    torch.testing.assert_close(torch.stack(acted[WINDOW - 1 :]), network(image, first)[0], atol=1e-4, rtol=0)


def test_epsilon_falls_from_1_to_a_tenth_over_76750_steps():
    assert [agent_with().epsilon(frames) for frames in (0, 38_375, 76_750, 10**6)] == pytest.approx([1, 0.55, 0.1, 0.1])


@pytest.mark.parametrize(
    ("changes", "ending", "expected"),
    [
        ({}, st.FOUND, [-1 + 0.5 * 20, 4]),
        ({}, st.TIMEOUT, [-1 + 0.5 * 20, 4]),
        ({"timeout_ends": False}, st.TIMEOUT, [-1 + 0.5 * 20, 4 + 0.5 * 30]),
        ({"double": True}, st.FOUND, [-1 + 0.5 * 2, 4]),
        ({"trace": 1.0}, st.FOUND, [-1 + 0.5 * 4, 4]),
    ],
)
def test_q_values_aim_at_the_reward_and_the_target_networks_view_of_what_follows(changes, ending, expected):
    arrays = episode(pictures(17 + 1), [0] * 17, [0] * 15 + [-1, 4], ending)
    named, everywhere = (
        {k: torch.from_numpy(v)[:, None] for k, v in arrays.items()},
        torch.ones(18, 1, dtype=torch.bool),
    )
    ahead = torch.tensor([[[1.0, 10]], [[2, 20]], [[3, 30]]])
    returns = agent_with(gamma=0.5, **changes).returns(transitions(Windows(named, None, everywhere)), -ahead, ahead)
    assert returns.flatten().tolist() == expected


def test_replay_carries_a_reward_back_to_the_choice_that_earned_it_and_the_target_follows_softly():
    agent, replay, chance = (
        agent_with(gamma=0.5, tau=0.2, learning_rate=(3e-3,) * 2),
        Replay(99),
        np.random.default_rng(0),
    )
    start, good, bad = pictures(3)
    replay.add(episode(torch.stack((start, good, good)), [1, 0], [-1, 150], st.FOUND))
    replay.add(episode(torch.stack((start, bad)), [2], [-150], st.COLLISION))
    for _ in range(100):
        before = copy.deepcopy(agent.target.head.weight)
        agent.learn(replay.sample(2, WINDOW + 6, chance))
        torch.testing.assert_close(agent.target.head.weight, 0.8 * before + 0.2 * agent.network.head.weight)
    q, _ = agent.network.step(start[None], torch.tensor([True]), agent.network.blank_memory(1))
    assert q[0, 1].item() == pytest.approx(-1 + 0.5 * 150, abs=25)
    assert q[0, 2].item() == pytest.approx(-150, abs=25)


def test_dueling_leaves_the_last_layer_linear():
    network, image, first = agent_with(dueling=True).network, pictures(16, 2), torch.zeros(16, 2, dtype=torch.bool)
    plain = copy.deepcopy(network)
    plain.value = None
    for name in ("weight", "bias"):
        getattr(plain.head, name).data.mul_(ADVANTAGE_SCALE).add_(getattr(network.value, name).data)
    torch.testing.assert_close(plain(image, first), network(image, first))


def test_the_auxiliary_loss_teaches_the_lstm_where_obstacles_are():
    agent, replay, chance = agent_with(auxiliary=1.0, learning_rate=(1e-2,) * 2), Replay(99), np.random.default_rng(0)
    views = pictures(2, 1).expand(2, 9, 60, 80, 3)
    for near, view in enumerate(views):
        replay.add(episode(view, [0] * 8, [0] * 8, st.FOUND) | {"labels": np.full((9, st.LABELS), near, np.float32)})
    for _ in range(40):
        agent.learn(replay.sample(2, WINDOW + 4, chance))
    _, h = agent.network(views[:, [0] * 16].transpose(0, 1), (torch.arange(16) == 12)[:, None].expand(16, 2))
    assert agent.recall(h[0])[:, : st.DIRECTIONS].mean(1).tolist() == pytest.approx([0, 1], abs=0.25)


def test_curiosity_learns_the_actions_and_then_pays_for_what_it_did_not_foresee():
    agent, replay, chance = agent_with(curious=True), Replay(99), np.random.default_rng(0)
    places = pictures(4)[:, :6, :8].repeat_interleave(10, 1).repeat_interleave(10, 2)
    route = [0, 1, 2, 0, 2, 1] * 3 + [0]  # each action leads to the place of its number
    known = episode(places[route], route[1:], [-1] * 18, st.TIMEOUT)
    replay.add(known)
    for _ in range(80):
        agent.learn(replay.sample(1, WINDOW + 12, chance))
    features = agent.curiosity.features(places[route])
    assert agent.curiosity.inverse_model(torch.cat((features[:-1], features[1:]), 1)).argmax(1).tolist() == route[1:]
    assert np.median(agent.intrinsic_rewards(known)[:-1]) == pytest.approx(0.25, rel=0.3)
    strange = known | {"image": places[[*route[:-1], 3]].numpy()}
    rewards = agent.intrinsic_rewards(strange)
    assert rewards[-2] > 5 * rewards[:-2].max()
    assert not agent_with().intrinsic_rewards(strange).any()


def test_the_quick_elu_is_elu():
    x = torch.linspace(-4, 4, 20, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(Elu.apply(x), functional.elu(x))
    assert torch.autograd.gradcheck(Elu.apply, x)
