import re
import shutil
import subprocess
import sys
from pathlib import Path

from policy.runtime import load_policy

ROOT = Path(__file__).parents[3]

REWARD_FOR_REVERSING = """
from sim_train.sim.batch import Batch
from sim_train.sim.settings import RewardSettings, SimSettings
for weight in (0, -1):
    batch = Batch(SimSettings(guard=False, rewards=RewardSettings(reversing=weight)), 1)
    batch.signals.command[0] = -0.15, 0, 0
    batch.step()
    batch.step()
    print(batch.signals.reward[0])
"""


def test_the_page_takes_a_new_reward_term_from_the_code_to_demo(tmp_path, monkeypatch):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/new-reward.md").read_text(), re.DOTALL))
    for package in ("drivers", "policy", "robot", "sim_train", "tools"):
        shutil.copytree(ROOT / package, tmp_path / package)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    subprocess.run(["git", "apply"], input=blocks["diff"], text=True, check=True)
    Path("gentle.toml").write_text(blocks["toml"])
    for line in blocks["sh"].splitlines():
        subprocess.run([sys.executable, "-m", "tools.cli", *line.split()[1:]], check=True)

    origin = load_policy("runs/gentle/policy.tflite").manifest.origin
    assert origin["settings"]["sim"]["rewards"]["reversing"] == -0.5
    assert list(Path("runs/demo/episodes").glob("*.mcap"))
    without, with_term = map(float, subprocess.check_output([sys.executable, "-c", REWARD_FOR_REVERSING]).split())
    assert round(with_term - without, 4) == -0.15
