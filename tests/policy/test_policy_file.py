import dataclasses
import hashlib
import json
import os
import zipfile

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from msgspec.structs import replace

from policy import runtime
from policy.actions import ACTIONS
from policy.errors import InputError
from policy.file import MAX_BYTES, TensorSpec, pack, sha256, unpack, write_policy_file
from policy.runtime import load_policy
from tests.policies import drifting_episode, export, random_network

IMAGES, MOTIONS = drifting_episode(20, 8, 8)
IMAGE, MOTION = TensorSpec("uint8", (8, 8, 4)), TensorSpec("float32", (4,))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return export(random_network(width=8, height=8), tmp_path_factory.mktemp("policy") / "tiny.tflite", frames=7)


@pytest.fixture
def contents(path):
    return unpack(path.read_bytes(), path)


def refusal(folder, data):
    (folder / "bad.tflite").write_bytes(data)
    with pytest.raises(InputError, match=r"bad\.tflite: ") as caught:
        load_policy(folder / "bad.tflite")
    assert "\n" not in str(caught.value)
    return str(caught.value)


def edited(contents, model=None, **changes):
    model = model or contents.model
    manifest = replace(contents.manifest, **{"model_sha256": sha256(model)} | changes)
    return pack(dataclasses.replace(contents, model=model, manifest=manifest))


def test_plain_tflite_and_zip_readers_open_the_file(path):
    policy = load_policy(path)
    h, c = memory = policy.blank_memory()
    run = Interpreter(model_path=str(path)).get_signature_runner()
    q = run(image=IMAGES[:1], motion=MOTIONS[:1], h=h, c=c)["q"][0]
    assert np.array_equal(q, policy.step(IMAGES[0], MOTIONS[0], memory)[0].q)
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("manifest.json"))["origin"] == {"frames": 7}
    assert (policy.name, policy.sha256) == ("tiny", hashlib.sha256(path.read_bytes()).hexdigest())


def test_a_cut_or_a_flipped_bit_at_any_byte_is_refused(path):
    data = path.read_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]):
            with pytest.raises(InputError, match=r"checksum|not a policy file"):
                unpack(damaged, path)


def test_a_damaged_model_never_reaches_the_interpreter(path, contents, tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "Model", lambda _: pytest.fail("the interpreter was given the model"))
    assert "cut short" in refusal(tmp_path, path.read_bytes()[:-1])
    assert "not from `turtleseek export`" in refusal(tmp_path, contents.model)
    assert "another model" in refusal(tmp_path, edited(contents, model_sha256="0" * 64))
    assert "malformed" in refusal(tmp_path, contents.model + sha256(contents.model).encode())


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 2, "inputs": "of a shape to come"}, "format version 2"),
        ({"inputs": "nonsense"}, "malformed"),
        ({"actions": ACTIONS[::-1]}, "other actions"),
        ({"step_s": 0.1}, "every 0.1 s"),
        ({"inputs": {"image": IMAGE, "motion": MOTION, "goal": IMAGE}}, "goal"),
        ({"inputs": {"image": TensorSpec("uint8", (8, 8, 1)), "motion": MOTION}}, "3 or 4 planes"),
        ({"inputs": {"image": IMAGE, "motion": TensorSpec("float32", (2,))}}, "motion input"),
        ({"inputs": {"image": TensorSpec("uint8", (60, 80, 4)), "motion": MOTION}}, "not those of its manifest"),
        ({"outputs": {}}, "outputs"),
        ({"tolerances": {}}, "lacks 'q'"),
        ({"model": b"\xff\xff\xff\x7fTFL3 and no more"}, "cannot run it"),
    ],
)
def test_a_mismatched_policy_gets_one_line_with_the_cause(contents, tmp_path, changes, cause):
    assert cause in refusal(tmp_path, edited(contents, **changes))


def test_a_model_that_computes_something_else_fails_the_known_answers(contents, tmp_path):
    other = export(random_network(width=8, height=8, seed=1), tmp_path / "other.tflite")
    assert "known-answer check" in refusal(tmp_path, edited(contents, unpack(other.read_bytes(), other).model))


def test_what_cannot_be_a_policy_is_refused_unread(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", MAX_BYTES + 1)
    for name, cause in {"pipe": "regular file", ".": "regular file", "huge": "64 MiB", "absent": "no such"}.items():
        with pytest.raises(InputError, match=cause):
            load_policy(tmp_path / name)


def test_shipped_policies_load_by_name(path, tmp_path, monkeypatch):
    (tmp_path / "default.tflite").write_bytes(path.read_bytes())
    monkeypatch.setattr(runtime, "SHIPPED", tmp_path)
    assert load_policy().sha256 == load_policy("default").sha256 == load_policy(path).sha256
    with pytest.raises(InputError, match="shipped policies are: default"):
        load_policy("defualt")


def test_a_failed_write_keeps_the_old_file(contents, tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    target = tmp_path / "policy.tflite"
    target.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*policy\.tflite"):
        write_policy_file(target, contents)
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(target, b"old")]


def test_episodes_that_share_a_policy_do_not_share_memory(path):
    policy = load_policy(path)
    first, memory = policy.step(IMAGES[0], MOTIONS[0], policy.blank_memory())
    second, _ = policy.step(IMAGES[0], MOTIONS[0], memory)
    policy.step(IMAGES[9], MOTIONS[9], policy.blank_memory())
    assert np.array_equal(policy.step(IMAGES[0], MOTIONS[0], memory)[0].q, second.q)
    assert not np.array_equal(first.q, second.q)
    assert (first.v_mps, first.w_radps) == ACTIONS[first.q.argmax()][1:]


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("which", range(3), ids=["motion", "h", "c"])
def test_a_number_that_is_not_finite_never_becomes_a_decision(path, which, value):
    policy = load_policy(path)
    motion, *memory = inputs = [MOTIONS[0].copy(), *policy.blank_memory()]
    inputs[which].flat[1] = value
    with pytest.raises(InputError, match="not finite"):
        policy.step(IMAGES[0], motion, memory)
