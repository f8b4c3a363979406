import numpy as np
import pytest

from sim_train.adapt.gate import explain, judge, paired_change, run_gate
from sim_train.evaluate.report import Result


def results(**counts):
    outcomes = [name for name, count in counts.items() for _ in range(count)]
    return [Result(seed, outcome, 1, 1.0, 2.0, True) for seed, outcome in enumerate(outcomes)]


@pytest.mark.parametrize(
    ("after", "failed"),
    [
        ({"success": 1930, "timeout": 70}, []),
        ({"success": 1905, "timeout": 95}, ["success"]),
        ({"success": 1940, "collision": 15, "timeout": 45}, ["collision"]),
        ({"success": 1980, "false_claim": 20}, ["false_claim"]),
    ],
)
def test_each_harm_that_is_not_ruled_out_refuses_a_policy_and_is_named(after, failed):
    gate = judge("default", results(success=1940, timeout=60), results(**after))
    assert [name for name, change in gate.changes.items() if not change.passed] == failed
    assert gate.passed == (not failed) and explain(gate).count("does not rule out") == len(failed)


def test_too_few_episodes_pass_nothing_even_if_both_policies_do_alike():
    assert not judge("default", results(success=100), results(success=100)).passed


def test_a_policy_that_is_two_points_worse_passes_one_time_in_forty_or_so():
    generator = np.random.default_rng(0)
    draws = (generator.random((2, 2000)) < [[0.975], [0.955]] for _ in range(1000))
    assert 10 < sum(paired_change(before.tolist(), after.tolist(), -0.02).passed for before, after in draws) < 40


def test_both_policies_play_the_same_offices_and_each_gate_has_new_ones():
    played = []
    gates = [run_gate("colour", "default", 3, played.append) for _ in range(2)]
    assert gates[0].seed != gates[1].seed and min(gate.seed for gate in gates) >= 2_000_000
    assert sorted(result.seed - gates[0].seed for result in played[:6]) == [0, 0, 1, 1, 2, 2]
