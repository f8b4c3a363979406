"""The stopwatch and the soak's judge, including that they would notice a daemon that does not stop."""

import pytest

from robot import reflexes
from tests.policies import export, random_network
from tools.bench import safety, soak


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return str(export(random_network(), tmp_path_factory.mktemp("policy") / "random.tflite"))


def test_a_real_daemon_stops_before_the_firmware_would(policy):
    events = ["cliff", "camera blinded", "inference hung", "inference NaN", "stop command"]
    timed = dict(safety.time_stops(events, policy, print))
    assert list(timed) == events and all(0 < seconds < safety.NEVER_S for seconds in timed.values())


def test_one_late_stop_fails_its_row():
    timed = [("bumper", 0.001)] * 99 + [("cliff", 0.051), ("stop", 9.0)]
    row = safety._row(0.05, ["bumper", "cliff"], timed)
    assert (row["passed"], row["late"], row["p99_ms"], row["worst_ms"]) == (False, 1, 1.0, 51.0)


@pytest.mark.parametrize("reckless", [False, True])
def test_the_soak_counts_missed_stops_when_there_are_some(policy, monkeypatch, reckless):
    if reckless:
        monkeypatch.setattr(reflexes, "_allowed", lambda *_: (0.0, 0.5))
    report = soak.bench_soak(100.0, False, False, 0, policy, print)
    assert report["faults"] and bool(report["missed_stops"]) == reckless and not report["never_recovered"]
