import numpy as np
import pytest

from sim_train.learn.replay import Replay


def episode(number, length):
    return {"image": np.full((length, 2, 3), number, np.uint8), "time": np.arange(length)}


def filled(capacity, lengths):
    replay = Replay(capacity)
    for number, length in enumerate(lengths):
        replay.add(episode(number, length))
    return replay


def test_windows_are_consecutive_steps_with_each_first_step_flagged():
    steps, first, mask = filled(20, (7, 9, 3, 8, 1)).sample(200, 6, np.random.default_rng(0))
    number, time = steps["image"][..., 0, 0].long(), steps["time"]
    assert steps["image"].shape == (6, 200, 2, 3) and steps["image"].numpy().dtype == np.uint8
    assert (first == (time == 0)).all()
    follows = (number.diff(dim=0) == first[1:]) & ((time.diff(dim=0) == 1) | first[1:])
    assert follows[mask[1:] & mask[:-1]].all()


def test_the_oldest_episodes_are_forgotten_whole_and_the_rest_drawn_evenly():
    replay = filled(20, (7, 9, 3, 8, 1))
    steps, _, mask = replay.sample(20_000, 4, np.random.default_rng(0))
    assert len(replay) == 12
    for place in (0, 3):
        drawn = (100 * steps["image"][place, :, 0, 0].long() + steps["time"][place])[mask[place]]
        names, counts = drawn.unique(return_counts=True)
        assert names.tolist() == [200, 201, 202, *range(300, 308), 400]
        assert counts.max() < 1.2 * counts.min()


@pytest.mark.parametrize(
    "bad",
    [
        episode(9, 21),
        episode(9, 0),
        episode(9, 3) | {"time": np.arange(4)},
        episode(9, 3) | {"image": np.zeros((3, 2, 3))},
        {"time": np.arange(3)},
    ],
)
def test_an_episode_that_does_not_fit_is_refused_and_nothing_is_lost(bad):
    replay = filled(20, (7, 9))
    with pytest.raises(ValueError):
        replay.add(bad)
    assert len(replay) == 16
    assert replay.sample(100, 4, np.random.default_rng(0)).steps["image"].max() == 1
