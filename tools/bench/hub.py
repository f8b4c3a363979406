"""A real hub process under load: a fleet that syncs at once, a large index, and fine-tuning on a growing archive."""

import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import httpx

from policy.episode import Episode
from policy.errors import InputError
from policy.record import RecordWriter, read_episode
from policy.runtime import policy_path
from robot.policies import Policies
from robot.settings import RobotSettings
from robot.sync import client
from robot.sync.pairing import save_pairing
from robot.sync.runner import Syncer, SyncSettings
from sim_train.hub import access
from sim_train.hub.pages import EPISODES_A_PAGE
from sim_train.hub.store import Store
from sim_train.sim.settings import SimSettings
from sim_train.world.presets import FIRST_UNSEEN_SEED
from tools.bench.usage import cpu_s, peak_mb
from tools.emulator.demo import play

COMMAND = [sys.executable, "-m", "tools.cli"]
OFFICES = 4
MAX_PAGE_S = 1.0
MAX_GROWTH = 1.1  # two peaks differ by some 5% either way
POLICIES, DAYS = 20, 365
OUTCOMES = {"found": 80, "timeout": 10, "bump": 5, "stopped": 3, "stall": 2}
REPLAY_STEPS = 2000  # which even the small archive must exceed, or its replay would not be full
SHORT_RUN = "frames = 256\nenvs = 8\nsteps = 16\nminibatches = 2\ngate_episodes = 2\n"

Say = Callable[[str], None]


def bench_hub(robots: int, each: int, indexed: int, finetune: bool, say: Say) -> dict:
    with tempfile.TemporaryDirectory() as name, running_hub(Path(name) / "hub") as (store, pid):
        say("driving the emulated robot")
        episodes = drive(Path(name) / "emulated", min(OFFICES, robots * each))
        say(f"pairing {robots} robots, and giving each {each} of its episodes")
        fleet = [Path(name) / f"robot-{number}" for number in range(robots)]
        for number, state_dir in enumerate(fleet):
            save_pairing(state_dir, client.accept(access.invite(store, state_dir.name))[0])
            for serial in range(number * each, (number + 1) * each):
                write_copy(episodes[serial % len(episodes)], serial, state_dir / "episodes" / f"{serial:08}.mcap")
        say("syncing them all at once")
        report: dict = {"simulated": True, "fleet": _sync(store, fleet)}
        peaks_mb = [_finetune_peak_mb(store, say)] if finetune else []
        say(f"growing the index to {indexed} episodes")
        _grow(store, indexed)
        report["page"] = page = _time_page(store, pid)
        passed = report["fleet"]["passed"] and page["slowest_s"] < MAX_PAGE_S
        if finetune:
            peaks_mb.append(_finetune_peak_mb(store, say))
            report["finetune"] = {"episodes": [robots * each, page["episodes"]], "peak_mb": peaks_mb}
            passed &= peaks_mb[1] < MAX_GROWTH * peaks_mb[0]
    return report | {"passed": passed}


@contextmanager
def running_hub(folder: Path) -> Iterator[tuple[Store, int]]:
    command = [*COMMAND, "hub", "--folder", str(folder), "--listen", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            if not (process.stdout and process.stdout.readline()):
                raise InputError("the hub did not start")
            with closing(Store(folder)) as store:
                yield store, process.pid
        finally:
            process.terminate()


def drive(state_dir: Path, count: int) -> list[Episode]:
    seeds = range(FIRST_UNSEEN_SEED, FIRST_UNSEEN_SEED + count)
    played = play(seeds, SimSettings(), RobotSettings(), state_dir, fast=True, openni=False, watch=lambda _: None)
    return [read_episode(Path(str(each.result.recording))) for each in played]


def write_copy(episode: Episode, serial: int, path: Path) -> None:
    """Each begins at a time of its own, since the hub sets copies aside."""
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        writer = RecordWriter(file, episode.beginning, episode.started_unix_ns - serial * 10**9)
        for step in episode.steps:
            writer.add(step)
        writer.add(episode.ending)


def _sync(store: Store, fleet: list[Path]) -> dict:
    """One round each, with no second chance. Each also fetches and installs a policy."""
    published = store.publish(policy_path("colour"), "for the benchmark")
    together, installing = threading.Barrier(len(fleet)), threading.Lock()

    def one_round(state_dir: Path) -> str:
        policies = Policies(state_dir)

        def offer(path: Path) -> None:
            with installing:  # real robots do not share one computer's memory
                policies.take_from_hub(path)

        together.wait()
        return Syncer(state_dir, SyncSettings(), offer, policies.wants).sync().last_error

    started_s = time.monotonic()
    with ThreadPoolExecutor(len(fleet)) as pool:
        errors = [error for error in pool.map(one_round, fleet) if error]
    seconds = time.monotonic() - started_s
    sent = {(state_dir.name, path.stem): path for state_dir in fleet for path in state_dir.glob("episodes/*")}
    stored = list(store.training_episodes())
    intact = {(one.robot, one.id) for one in stored if one.path.read_bytes() == sent[one.robot, one.id].read_bytes()}
    installed = sum(Policies(state_dir).index().find(published.sha256) is not None for state_dir in fleet)
    return {
        "robots": len(fleet),
        "episodes": len(sent),
        "mb": round(sum(path.stat().st_size for path in sent.values()) / 1e6),
        "seconds": round(seconds, 1),
        "lost": len(sent) - len(intact),
        "counted_twice": len(stored) - len({(one.robot, one.id) for one in stored}),
        "policies_installed": installed,
        "errors": sorted(set(errors)),
        "passed": len(sent) == len(intact) == len(stored) and installed == len(fleet) and not errors,
    }


def _grow(store: Store, total: int) -> None:
    """Adds a year of made-up rows. Each has a link to a real recording, so that fine-tuning could read them all."""
    real, chance, now_s = list(store.training_episodes()), random.Random(0), time.time()
    with store.database.transaction() as connection:
        for number in range(total - len(real)):
            like, name, policy = real[number % len(real)], f"more-{number}", number * POLICIES // total
            for place in (store.episode_path, store.poster_path):
                place(like.robot, name).symlink_to(place(like.robot, like.id).name)
            outcome = chance.choices(list(OUTCOMES), list(OUTCOMES.values()))[0]
            connection.execute(
                """INSERT INTO episodes (robot, id, sha256, started_s, policy_name, policy_sha256, trial, outcome,
                    steps, set_aside, verdict) VALUES (?, ?, ?, ?, ?, ?, '', ?, ?, '', ?)""",
                (
                    *(like.robot, name, f"{number:064x}", now_s - DAYS * 86_400 * (1 - number / total)),
                    *(f"policy-{policy}", f"{policy:064x}"[::-1], outcome, like.steps),
                    chance.choices([None, "right", "wrong"], [10, 19, 1])[0] if outcome == "found" else None,
                ),
            )


def _time_page(store: Store, pid: int) -> dict:
    """From opening the connection until the page, its style sheet and every picture on it have come."""
    episodes = store.database.rows("SELECT count(*) FROM episodes")[0][0]
    views = {
        "first": "",
        "last": f"page={episodes // EPISODES_A_PAGE}",
        "claims": "result=claimed",
        "robot": "robot=robot-0",
    }
    link, seconds, used_s = httpx.URL(access.page_link(store)), {}, cpu_s([pid])
    for view, query in views.items():
        started_s = time.monotonic()
        with httpx.Client(base_url=link.copy_with(query=None), verify=False, trust_env=False) as http:
            http.get(link)
            for path in re.findall(
                r'(?:poster|stylesheet" href)="([^"]+)', http.get(f"/?{query}").raise_for_status().text
            ):
                http.get(path).raise_for_status()
        seconds[view] = round(time.monotonic() - started_s, 3)
    cpu_s_a_view = round((cpu_s([pid]) - used_s) / len(views), 3)
    return {"episodes": episodes, "seconds": seconds, "slowest_s": max(seconds.values()), "hub_cpu_s": cpu_s_a_view}


def _finetune_peak_mb(store: Store, say: Say) -> int:
    if sum(episode.steps for episode in islice(store.training_episodes(), REPLAY_STEPS)) < REPLAY_STEPS:
        raise InputError(f"comparing memory takes episodes of {REPLAY_STEPS} steps in all; give more --robots")
    say("fine-tuning briefly")
    (config := store.folder.parent / "short.toml").write_text(
        f'{SHORT_RUN}replay.steps = {REPLAY_STEPS}\ninit = "default"\n'
    )
    command = [*COMMAND, "finetune", "--hub", str(store.folder), "--config", str(config), "--json"]
    most_mb = 0.0
    with tempfile.TemporaryFile() as output, subprocess.Popen(command, stdout=output) as process:
        while process.poll() is None:
            most_mb = max(most_mb, peak_mb(process.pid))
            time.sleep(0.1)
        if not output.tell():  # a report counts, whatever the gate says
            raise InputError("fine-tuning failed")
    return round(most_mb)
