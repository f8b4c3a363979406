"""A real hub on loopback, in a thread of the test's own process, and robots to go with it."""

import threading
from contextlib import closing, contextmanager
from unittest import mock

import anyio.to_process
import anyio.to_thread
import httpx
import msgspec
import numpy as np

from policy import sync
from policy.episode import Beginning, Ending, Outcome, Step
from policy.guard import GuardSettings
from policy.record import RecordWriter
from robot.policies import Policies
from robot.sync import client
from robot.sync.ledger import Ledger
from robot.sync.pairing import save_pairing
from robot.sync.runner import Syncer, SyncSettings
from sim_train.hub import access, api, recordings
from sim_train.hub.server import open_hub
from sim_train.hub.settings import HubSettings


@contextmanager
def serving(folder, workers=False, **settings):
    """Without `workers`, files are read in threads, which spares each hub the start of a process."""
    with (
        open_hub(folder, HubSettings(**{"listen": "127.0.0.1", "port": 0, "keep_free_mb": 0} | settings)) as hub,
        mock.patch.object(anyio.to_process, "run_sync", (anyio.to_process if workers else anyio.to_thread).run_sync),
        mock.patch.object(api, "examine_confined", recordings.examine_confined if workers else recordings.examine),
    ):
        thread = threading.Thread(target=hub.serve)
        thread.start()
        try:
            yield hub
        finally:
            hub.server.should_exit = True
            thread.join()


@contextmanager
def stranger(hub, token=""):
    """An HTTP client that sends whatever it is told to."""
    address = access.read_address(hub.store)
    headers = {"authorization": f"Bearer {token}"} if token else {}
    url = sync.hub_url(address.host, address.port)
    with httpx.Client(base_url=url, verify=False, trust_env=False, headers=headers) as http:
        yield http


def header(message):
    return {sync.MESSAGE: msgspec.json.encode(message).decode()}


def trainable(store):
    return [episode.id for episode in store.training_episodes()]


def record(path, outcome=Outcome.FOUND, steps=3, policy="default", trial="", goal=None, **changes):
    """A recording whose pictures depend on its path. `changes` go into each step."""
    generator = np.random.default_rng(list(f"{path.parent.parent.name}/{path.name}".encode()))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        beginning = Beginning(0.0, policy, policy.encode().hex().ljust(64, "0")[:64], GuardSettings(), trial, goal)
        writer = RecordWriter(file, beginning, 1_800_000_000 * 10**9)
        for number in range(steps):
            image = generator.integers(0, 256, (6, 8, 4), np.uint8).repeat(10, 0).repeat(10, 1)
            sensed = image, np.zeros(4, np.float32), np.full((60, 80), 900, np.uint16)
            decided = np.zeros(9, np.float32), 0, -9.0, False, (0.3, 0.0), (0.3, 0.0)
            writer.add(Step(number / 4, number / 4, *sensed, *decided, (0.075 * number, 0.0, 0.0))._replace(**changes))
        writer.add(Ending(steps / 4, outcome))
    return path


class Robot:
    def __init__(self, state_dir, hub=None):
        self.state_dir, self.ledger, self.policies = state_dir, Ledger(state_dir), Policies(state_dir)
        self.syncer = Syncer(state_dir, SyncSettings(), self.policies.take_from_hub, self.policies.wants)
        self.sync = self.syncer.sync
        if hub:
            self.pair(hub)

    def pair(self, hub):
        self.pairing, _ = client.accept(access.invite(hub.store, self.state_dir.name))
        save_pairing(self.state_dir, self.pairing)

    def path(self, episode):
        return self.ledger.episodes / f"{episode}.mcap"

    def record(self, episode, *given, **options):
        return record(self.path(episode), *given, **options)

    def client(self):
        return closing(client.Client(self.pairing))
