import numpy as np
import pytest
import torch

from policy.errors import InputError
from policy.interpreter import Model
from policy.runtime import load_policy
from sim_train.networks import drqn
from sim_train.networks.export import STATE, check_exportable, export_policy, float_answers, load_network
from sim_train.networks.settings import NetworkSettings
from tests.policies import drifting_episode, export, random_network


@pytest.mark.parametrize(
    ("depth", "width", "height"), [(True, 80, 60), (False, 160, 120), (True, 44, 36), (False, 4, 4)]
)
def test_every_output_follows_pytorch_at_any_size(tmp_path, depth, width, height):
    settings = NetworkSettings(depth=depth, channels=(13, 22, 17), embedding=50, memory=37, hidden=41, claim_hidden=9)
    check_exportable(settings, width, height)
    network = random_network(settings, width, height)
    path = export(network, tmp_path / "policy.tflite")
    policy = load_policy(path)
    assert (policy.uses_depth, policy.width, policy.height) == (depth, width, height)
    images, motions = drifting_episode(100, width, height)
    answers = Model(path.read_bytes()).run_sequence({"image": images[..., : 3 + depth], "motion": motions}, STATE)
    for name, exact in float_answers(network, images, motions).items():
        assert np.abs(answers[name] - exact).mean() < 0.03 * np.sqrt(np.mean(exact**2)), name
    assert np.array_equal(policy.step(images[0], motions[0], policy.blank_memory())[0].q, answers["q"][0])


def test_the_weights_in_a_file_export_to_the_same_file(tmp_path):
    network = random_network()
    first = export(network, tmp_path / "first.tflite")
    loaded = load_network(first)
    assert loaded.settings == network.settings
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=1e-3, atol=1e-6)
    assert export(loaded, tmp_path / "second.tflite").read_bytes() == first.read_bytes()


def test_exporting_leaves_a_training_run_as_it_was(tmp_path):
    network = random_network()
    before = torch.get_rng_state()
    export(network, tmp_path / "policy.tflite")
    assert torch.equal(torch.get_rng_state(), before)
    torch.testing.assert_close(network.state_dict(), random_network().state_dict(), rtol=0, atol=0)


def test_dead_units_export(tmp_path):
    network = random_network()
    with torch.no_grad():
        for layer in (network.encoder.second, network.encoder.third, network.hidden):
            layer.weight[0], layer.bias[0] = 0, 0.5
        network.encoder.patches.bias.fill_(-100)
    policy, (images, motions) = load_policy(export(network, tmp_path / "policy.tflite")), drifting_episode(1)
    decision, _ = policy.step(images[0], motions[0], policy.blank_memory())
    assert decision.q == pytest.approx(float_answers(network, images, motions)["q"][0], abs=0.1)


def test_what_cannot_be_exported_is_refused_before_training(monkeypatch):
    with pytest.raises(InputError, match="multiple of 4"):
        check_exportable(NetworkSettings(), 80, 45)
    with pytest.raises(InputError, match="may hold 64"):
        check_exportable(NetworkSettings(embedding=2048, memory=2048), 80, 60)
    check_exportable(NetworkSettings(), 80, 60)
    monkeypatch.setattr(drqn, "lstm_cell", lambda gates, _, c: (gates.chunk(4, -1)[0].tanh(), c))
    with pytest.raises(InputError, match="a change to Drqn"):
        check_exportable(NetworkSettings(), 80, 60)


def test_a_diverged_network_or_unfit_images_write_nothing(tmp_path):
    network = random_network()
    with pytest.raises(InputError, match="calibration"):
        export_policy(network, tmp_path / "policy.tflite", np.zeros((0, 60, 80, 4), np.uint8), {})
    network.hidden.weight.data[0, 0] = np.nan
    with pytest.raises(InputError, match=r"hidden\.weight is not finite"):
        export(network, tmp_path / "policy.tflite")
    assert not any(tmp_path.iterdir())
