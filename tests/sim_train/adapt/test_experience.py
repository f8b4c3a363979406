"""What a recorded episode teaches."""

import math

import numpy as np
import pytest
import torch

from policy.episode import Outcome
from policy.marks import Marks
from policy.record import read_episode
from sim_train.adapt.archive import Listed, Recording, newest
from sim_train.adapt.experience import Experience, scored
from sim_train.adapt.settings import ReplaySettings
from sim_train.learn.settings import TrainSettings
from sim_train.networks.drqn import Drqn
from sim_train.sim import state as st
from sim_train.sim.settings import RewardSettings
from tests.policies import TINY
from tests.sim_train.hub.rig import record


def recording(folder, outcome, verdict=None, steps=3, **changes):
    """Its pictures are grey but for the last, whose colour its outcome and verdict choose."""
    path = record(folder / f"{outcome.value}-{verdict}.mcap", outcome, steps, found=outcome == Outcome.FOUND, **changes)
    episode = read_episode(path)
    for step in episode.steps:
        step.image[:] = 128
    episode.steps[-1].image[:] = 255 * (outcome == Outcome.BUMP), 255 * (verdict == "right"), 0, 0
    return Recording("rosie", episode, Marks(verdict))


def learn(recordings, updates=120):
    """The network's outputs at each episode's last step, before and after."""
    torch.manual_seed(0)
    network = Drqn(TINY)
    experience, optimiser = (
        Experience(network, ReplaySettings(), TrainSettings()),
        torch.optim.Adam(network.parameters(), 3e-3),
    )
    for one in recordings:
        experience.add(one)

    def last_outputs():
        images = torch.tensor(np.array([[step.image for step in one.episode.steps] for one in recordings])).swapaxes(
            0, 1
        )
        first, motion = torch.zeros(images.shape[:2], dtype=torch.bool), torch.zeros(*images.shape[:2], 4)
        outputs, _ = network(images, motion, first, network.blank_memory(len(recordings)))
        return type(outputs)(*(part[-1].detach() for part in outputs))

    before = last_outputs()
    for _ in range(updates):
        optimiser.zero_grad()
        sum(experience.losses(network, torch.tensor(-0.01)).values()).backward()
        optimiser.step()
    return before, last_outputs()


@pytest.mark.parametrize(
    ("outcome", "verdict", "reward", "ending"),
    [
        (Outcome.FOUND, "right", 5, st.FOUND),
        (Outcome.FOUND, None, 0, st.TIMEOUT),
        (Outcome.FOUND, "wrong", 0, st.TIMEOUT),
        (Outcome.TIMEOUT, "right", 0, st.TIMEOUT),
        (Outcome.LIFTED, None, 0, st.TIMEOUT),
        (Outcome.BUMP, None, -5, st.COLLISION),
        (Outcome.STALL, None, -5, st.COLLISION),
    ],
)
def test_only_a_confirmed_claim_is_rewarded_and_only_a_collision_is_punished(
    tmp_path, outcome, verdict, reward, ending
):
    rewards, outcomes = scored(recording(tmp_path, outcome, verdict), RewardSettings())
    assert rewards == pytest.approx([0, 0, reward]) and (outcomes[0], outcomes[-1]) == (st.RUNNING, ending)


def test_a_bump_lowers_the_value_and_the_action_that_led_to_it_and_a_confirmed_find_raises_the_value(tmp_path):
    ends = (Outcome.BUMP, None), (Outcome.FOUND, "right")
    before, after = learn(
        [recording(tmp_path, *end, steps=12, action=action) for end, action in zip(ends, (4, 2), strict=True)]
    )
    assert -7 < after.q[0, 4] < -2 and 2 < after.q[1, 2] < 7
    assert after.logits.softmax(-1)[0, 4] < 0.8 * before.logits.softmax(-1)[0, 4]


def test_the_claim_follows_the_users_verdicts_and_not_the_robots_word(tmp_path):
    _, after = learn([recording(tmp_path, Outcome.FOUND, verdict) for verdict in ("right", "wrong")])
    assert after.found[0] > 0 > after.found[1]
    before, after = learn([recording(tmp_path, Outcome.FOUND)], updates=20)
    assert after.found[0] < before.found[0] + 0.5


def test_bad_recordings_are_set_aside_and_trials_and_withheld_ones_are_passed_over(tmp_path):
    (tmp_path / "foreign.mcap").write_bytes(b"a shopping list")
    record(tmp_path / "nan.mcap", pose=(math.nan, 0.0, 0.0))
    record(tmp_path / "action.mcap", action=9)
    record(tmp_path / "depth.mcap", depth_mm=np.zeros((6, 8), np.uint16))
    record(tmp_path / "trial.mcap", trial="first/1")
    record(tmp_path / "withheld.mcap")
    record(tmp_path / "good.mcap", steps=7)
    names, reasons = ("foreign", "nan", "action", "depth", "trial", "withheld", "deleted", "good"), {}
    listing = [Listed("rosie", tmp_path / f"{name}.mcap", Marks(withheld=name == "withheld")) for name in names]
    read = list(newest(listing, 1000, lambda listed, reason: reasons.update({listed.path.stem: reason})))
    assert [len(one.episode.steps) for one in read] == [7]
    assert list(reasons) == list(names[:4]) and all(reasons.values())


def test_an_endless_archive_is_read_only_as_far_as_the_replay_holds(tmp_path):
    listed = Listed("rosie", record(tmp_path / "one.mcap", steps=30), Marks())
    assert len(list(newest(iter(lambda: listed, None), 100, print))) == 4
