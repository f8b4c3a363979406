"""A3C. Each scene has a worker process, and all update one set of parameters in shared memory, with no locks."""

import multiprocessing.connection
import signal
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.multiprocessing
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from policy.errors import InputError
from sim_train.studies.target_driven.network import Network, State, sample_actions
from sim_train.studies.target_driven.scene import ACTIONS
from sim_train.studies.target_driven.settings import A3cSettings, StudySettings
from sim_train.studies.target_driven.task import Task, Walkers

# The published trainer clips the reward of +10, and drops the penalty for a collision.
ARRIVAL_REWARD, STEP_REWARD = 1.0, -0.01
VALUE_WEIGHT = 0.25
PERIODS = 50  # of the learning curve
WATCH_S = 0.5


class Run(NamedTuple):
    settings: StudySettings
    memory: str
    seed: int


class Global(NamedTuple):
    """All that the workers share, and all that a checkpoint holds. A worker writes only its row of a table by scene."""

    shared: Tensor  # (2, size): the shared layers' parameters, and RMSProp's mean squares
    own: Tensor  # (scenes, 2, size): the same for each scene's layers
    frames: Tensor  # (scenes,)
    cpu_s: Tensor  # (scenes,)
    wall_s: Tensor
    curve: Tensor  # (scenes, periods, targets, 2): steps taken, and shortest lengths of the episodes that arrived

    def parameters(self, scene: int, out: Tensor | None = None) -> Tensor:
        return torch.cat((self.shared[0], self.own[scene, 0]), out=out)


def begin(run: Run, tasks: list[Task]) -> Global:
    torch.manual_seed(run.seed)
    networks = [Network(run.memory, task.features, run.settings.network) for task in tasks]
    values = torch.stack([parameters_to_vector(network.parameters()).detach() for network in networks])
    both, split = torch.stack((values, torch.zeros_like(values)), 1), networks[0].shared_size
    return Global(
        shared=both[0, :, :split].clone(),
        own=both[:, :, split:].clone(),
        frames=torch.zeros(len(tasks), dtype=torch.int64),
        cpu_s=torch.zeros(len(tasks), dtype=torch.float64),
        wall_s=torch.zeros((), dtype=torch.float64),
        curve=torch.zeros(len(tasks), PERIODS, max(len(task.targets) for task in tasks), 2, dtype=torch.int64),
    )


def train(run: Run, tasks: list[Task], shared: Global, watch: Callable[[], None]) -> None:
    """Goes on from where `shared` is, and calls `watch` twice a second. No worker outlives the call."""
    # A fork of this process would inherit its threads' locks; the server has imported torch and done nothing else.
    context = torch.multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    for tensor in shared:
        tensor.share_memory_()
    running = []
    try:
        for scene, task in enumerate(tasks):
            worker = context.Process(target=work, args=(run, task, scene, shared), name=task.name, daemon=True)
            worker.start()
            running.append(worker)
        while running:
            before_s = time.monotonic()
            ended = multiprocessing.connection.wait([worker.sentinel for worker in running], WATCH_S)
            shared.wall_s.add_(time.monotonic() - before_s)
            for worker in [worker for worker in running if worker.sentinel in ended]:
                worker.join()
                running.remove(worker)
                if worker.exitcode:
                    raise ChildProcessError(f"the worker of {worker.name} ended with status {worker.exitcode}")
            if not np.isfinite(shared.shared.numpy()).all():
                raise InputError(f"training with memory {run.memory} diverged; lower a3c.rate")
            watch()
    finally:
        for worker in running:
            worker.kill()
            worker.join()


def work(run: Run, task: Task, scene: int, shared: Global) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # the mean squares of unused weights decay into them, which is slow
    settings, parent = run.settings.a3c, multiprocessing.parent_process()
    frames, cpu_s, curve = shared.frames.numpy(), shared.cpu_s.numpy(), shared.curve[scene].numpy()
    generator = np.random.default_rng((run.seed, scene, frames[scene]))
    torch.manual_seed(generator.integers(2**32))
    network = Network(run.memory, task.features, run.settings.network)
    local, parameters = shared.parameters(scene), list(network.parameters())
    vector_to_parameters(local, parameters)  # which are now views of `local`
    walkers = Walkers(task, settings.walkers, network.history, generator)
    state, before_s = network.blank_state(len(walkers.goal)), cpu_s[scene]
    batch = settings.rollout * len(walkers.goal)
    while (done := frames.sum() / run.settings.frames) < 1 and parent and parent.is_alive():
        shared.parameters(scene, out=local)
        loss, state = roll_out(network, task, walkers, state, settings, generator, curve[int(done * PERIODS)])
        gradients = torch.autograd.grad(loss, parameters)
        for gradient in gradients:
            if (norm := float(gradient.norm())) > settings.gradient_clip:
                gradient.mul_(settings.gradient_clip / norm)
        flat, rate = torch.cat([gradient.flatten() for gradient in gradients]), settings.rate * (1 - done)
        frames[scene] += batch
        rmsprop(shared.shared, flat[: network.shared_size], rate, frames.sum() / batch, settings)
        rmsprop(shared.own[scene], flat[network.shared_size :], rate, frames[scene] / batch, settings)
        cpu_s[scene] = before_s + time.process_time()


def roll_out(
    network: Network,
    task: Task,
    walkers: Walkers,
    state: State,
    settings: A3cSettings,
    generator: np.random.Generator,
    tally: np.ndarray,
) -> tuple[Tensor, State]:
    """Acts for a few steps, adds them to a period of the curve, and gives their loss. One forward pass serves both."""
    target = network.embed_targets(task.targets).repeat_interleave(settings.walkers, 0)
    steps = []
    for _ in range(settings.rollout):
        output, state = network(network.embed(walkers.seen), target, state)
        action = sample_actions(output, generator)
        arrived, _ = walkers.step(action)
        ended = arrived | (walkers.steps >= settings.episode_steps)
        steps.append((output, action, arrived, ended))
        if ended.any():
            np.add.at(tally[:, 1], walkers.goal[arrived], walkers.shortest[arrived])
            walkers.restart(np.flatnonzero(ended))
            state = tuple(part.index_fill(0, torch.from_numpy(np.flatnonzero(ended)), 0) for part in state)
    tally[: len(task.targets), 0] += settings.rollout * settings.walkers
    with torch.no_grad():
        last_value = network(network.embed(walkers.seen), target, state)[0][:, ACTIONS].numpy()
    outputs, actions, arrivals, endings = zip(*steps, strict=True)
    returns = n_step_returns(np.array(arrivals), np.array(endings), last_value, settings.discount)
    loss = actor_critic_loss(torch.cat(outputs), np.concatenate(actions), returns.ravel(), settings.entropy_weight)
    return loss, tuple(part.detach() for part in state)


def n_step_returns(arrived: np.ndarray, ended: np.ndarray, last_value: np.ndarray, discount: float) -> np.ndarray:
    """(steps, batch). As published, an episode that runs out of steps is not bootstrapped."""
    returns, later = np.where(arrived, ARRIVAL_REWARD, STEP_REWARD).astype(np.float32), last_value
    for step in reversed(range(len(returns))):
        returns[step] += discount * later * ~ended[step]
        later = returns[step]
    return returns


def actor_critic_loss(outputs: Tensor, actions: np.ndarray, returns: np.ndarray, entropy_weight: float) -> Tensor:
    """Summed over the steps."""
    log_policy, advantage = outputs[:, :ACTIONS].log_softmax(1), torch.from_numpy(returns) - outputs[:, ACTIONS]
    taken = log_policy.gather(1, torch.from_numpy(actions)[:, None])[:, 0]
    entropy = -(log_policy.exp() * log_policy).sum()
    return VALUE_WEIGHT * advantage.dot(advantage) - taken.dot(advantage.detach()) - entropy_weight * entropy


def rmsprop(both: Tensor, gradient: Tensor, rate: float, updates: float, settings: A3cSettings) -> None:
    """The mean squares start at zero, and are corrected for that.

    TensorFlow's start at one would stall a short run, and stall the LSTMs longest, as their gradients are the smallest.
    """
    rate *= (1 - settings.rmsprop_decay**updates) ** 0.5
    values, mean_square = both
    mean_square.lerp_(gradient.square(), 1 - settings.rmsprop_decay)
    values.addcmul_(gradient, (mean_square + settings.rmsprop_epsilon).rsqrt_(), value=-rate)
