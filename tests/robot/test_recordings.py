"""Recordings made by the daemon: what they hold, who can read them, and what a bad disk does."""

import errno
import os
import threading
import tracemalloc

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from policy import record
from policy.episode import Ending, Outcome
from policy.errors import InputError
from policy.marks import Marks
from policy.observation import shrink
from policy.record import read_episode
from policy.runtime import load_policy
from robot import recorder
from robot.modes import Request
from robot.recorder import Recorder, Store
from robot.settings import RecordingSettings
from robot.steward import Steward
from robot.sync.ledger import Ledger
from tests.policies import export, random_network
from tests.robot.test_lockstep import Rig

STEPS = 12


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    policy = load_policy(export(random_network(), folder / "untrained.tflite"))
    rig = Rig(folder, policy=policy, max_steps=STEPS)
    rig.run(4)
    return rig.store.latest, policy


def entries(made):
    episode = read_episode(made[0])
    return [episode.beginning, *episode.steps, episode.ending]


def test_replaying_a_recording_gives_the_same_actions(made):
    episode, policy = read_episode(made[0]), made[1]
    assert (episode.beginning.policy_sha256, len(episode.steps)) == (policy.sha256, STEPS)
    memory = policy.blank_memory()
    for step in episode.steps:
        decision, memory = policy.step(step.image, step.motion, memory)
        assert (decision.action, decision.found_logit) == (step.action, step.found_logit)
        assert np.array_equal(decision.q, step.q)


def test_another_reader_opens_it_and_ros_own_definitions_decode_it(made):
    steps, ros = read_episode(made[0]).steps, get_typestore(Stores.ROS2_HUMBLE)
    topics = {}
    with AnyReader([made[0]]) as reader:
        for connection, _, data in reader.messages():
            decode = ros.deserialize_cdr if connection.msgtype in ros.types else reader.deserialize
            topics.setdefault(connection.topic, []).append(decode(data, connection.msgtype))
    assert [message.action for message in topics["/policy/decision"]] == [step.action for step in steps]
    assert [(m.linear.x, m.angular.z) for m in topics["/cmd_vel"]] == [step.carried_out for step in steps]
    assert topics["/odom"][-1].pose.pose.position.x == steps[-1].pose[0]
    assert np.array_equal(topics["/policy/input/rgb"][3].data.reshape(60, 80, 3), steps[3].image[..., :3])
    assert np.array_equal(topics["/camera/depth"][3].data.view("<u2").reshape(60, 80), steps[3].depth_mm)
    assert topics["/events"][-1].data == "ended: timeout"


def test_a_file_cut_anywhere_gives_back_its_intact_part(made, tmp_path):
    data, whole, cut = made[0].read_bytes(), read_episode(made[0]), tmp_path / "cut.mcap"
    counts = []
    for size in range(500, len(data), len(data) // 50):
        cut.write_bytes(data[:size])
        episode = read_episode(cut)
        counts.append(len(episode.steps))
        assert all(np.array_equal(a.image, b.image) for a, b in zip(episode.steps, whole.steps, strict=False))
        assert episode.ending.outcome == Outcome.CUT or counts[-1] == STEPS
    assert counts == sorted(counts) and set(counts) == set(range(STEPS + 1))


def test_a_damaged_step_is_never_returned(made, tmp_path):
    data = bytearray(made[0].read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "bad.mcap").write_bytes(data)
    episode = read_episode(tmp_path / "bad.mcap")
    assert episode.ending.outcome == Outcome.CUT and 0 < len(episode.steps) < STEPS


def test_a_foreign_file_or_format_is_refused(made, tmp_path, monkeypatch):
    (tmp_path / "other.mcap").write_text("not a recording")
    with pytest.raises(InputError, match="not a turtleseek recording"):
        read_episode(tmp_path / "other.mcap")
    monkeypatch.setattr(record, "FORMAT_VERSION", "0")
    with pytest.raises(InputError, match="recording format 1"):
        read_episode(made[0])


def test_what_a_crash_left_becomes_a_whole_file_marked_as_cut(made, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "SYNC_S", -1)
    crashed = Store(tmp_path, RecordingSettings())
    for entry in entries(made)[:6]:
        crashed.write(entry)
    store = Store(tmp_path, RecordingSettings())
    assert store.episodes == 0
    store.recover()
    (path,) = store.folder.iterdir()
    assert (len(read_episode(path).steps), read_episode(path).ending.outcome) == (5, Outcome.CUT)
    with AnyReader([path]) as reader:
        assert reader.topics["/odom"].msgcount == 5


def test_the_quota_takes_uploaded_recordings_first_and_says_when_it_took_another(tmp_path):
    def record():
        rig.request(Request.START)
        rig.request(Request.STOP)
        return sorted(path.stem for path in rig.store.folder.glob("0*")), rig.status().recordings_lost

    def plant(*names):
        for name in names:
            (tmp_path / f"episodes/{name}.mcap").write_bytes(bytes(400_000))

    (tmp_path / "episodes").mkdir()
    plant("01", "02", "03")
    Ledger(tmp_path).confirm("02", Marks())
    rig = Rig(tmp_path, start=False, recording=RecordingSettings(quota_mb=1))
    assert record() == (["01", "03"], 0) and not rig.status().warning
    plant("04")
    assert record() == (["03", "04"], 1) and rig.status().recordings_deleted == 2
    assert "never uploaded" in Rig(tmp_path).status().warning and (tmp_path / "lost.txt").read_text() == "01\n"
    (tmp_path / "lost.txt").unlink()
    rig.store.tend()
    assert not rig.status().warning


def test_full_size_pictures_are_recorded_on_request_and_never_all_held_in_memory(tmp_path):
    rig = Rig(tmp_path, max_steps=30, recording=RecordingSettings(full_size=True))
    rig.run(8)
    tracemalloc.start()
    steps = read_episode(rig.store.latest).steps
    assert tracemalloc.get_traced_memory()[1] < len(steps) * 320 * 240
    tracemalloc.stop()
    ros, pictures = get_typestore(Stores.ROS2_HUMBLE), []
    with AnyReader([rig.store.latest]) as reader:
        for connection, _, data in reader.messages([each for each in reader.connections if "/full/" in each.topic]):
            pictures.append(cv2.imdecode(ros.deserialize_cdr(data, connection.msgtype).data, cv2.IMREAD_UNCHANGED))
    colours, depths = ([picture for picture in pictures if picture.ndim == planes] for planes in (3, 2))
    assert len(colours) == len(depths) == len(steps) == 30 and depths[-1].shape == (240, 320)
    rgb, depth_mm = shrink(colours[-1][..., ::-1].copy(), depths[-1])
    assert np.array_equal(depth_mm, steps[-1].depth_mm)
    assert np.abs(rgb.astype(int) - steps[-1].image[..., :3]).mean() < 15


def test_a_recording_from_before_trials_still_opens(made, tmp_path, monkeypatch):
    def without_trial(writer, name, data, add=record.Writer.add_metadata):
        add(writer, name, {key: value for key, value in data.items() if key != "trial"})

    monkeypatch.setattr(record.Writer, "add_metadata", without_trial)
    with (tmp_path / "old.mcap").open("wb") as file:
        record.mend(made[0], file)
    assert b"trial" not in (tmp_path / "old.mcap").read_bytes()[:1000]
    assert read_episode(tmp_path / "old.mcap").beginning == read_episode(made[0]).beginning


def test_a_nearly_full_disk_is_left_alone_and_the_robot_drives_on(tmp_path):
    rig = Rig(tmp_path, recording=RecordingSettings(keep_free_mb=10**12))
    rig.run(1)
    assert rig.driving and "MB are free" in rig.status().recording_problem
    assert not list(rig.store.folder.iterdir())


def test_a_failing_disk_costs_one_recording_and_no_more(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    rig = Rig(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        rig.run(1)
        rig.request(Request.STOP)
    assert "No space left" in rig.status().recording_problem
    rig.request(Request.START)
    rig.request(Request.STOP)
    assert (rig.status().recording_problem, rig.status().episodes) == ("", 1)


def test_a_hung_disk_never_holds_up_the_caller_or_leaves_a_hole(made, tmp_path, monkeypatch):
    disk = threading.Event()
    monkeypatch.setattr(os, "fsync", lambda descriptor: disk.wait())
    monkeypatch.setattr(recorder, "BACKLOG", 6)
    store = Store(tmp_path, RecordingSettings())
    writer = Recorder(store, Steward(tmp_path, made[1], pinned=True))
    for entry in entries(made):
        writer.write(entry)
    assert "too slow" in store.problem
    disk.set()
    writer.write(Ending(0, Outcome.FOUND))
    writer.close()
    (part,) = store.folder.glob("*.part")
    assert read_episode(part).ending.outcome == Outcome.CUT
