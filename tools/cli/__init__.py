"""The `turtleseek` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import os
import sys

# ROS's setup script puts its own cv2, yaml and more, often built for another Python, ahead of this environment's.
if "/ros/" in os.environ.get("PYTHONPATH", ""):
    from pathlib import Path

    _theirs = {os.path.abspath(entry) for entry in os.environ.pop("PYTHONPATH").split(os.pathsep)}
    sys.path[:] = [entry for entry in sys.path if entry not in _theirs - {str(Path(__file__).parents[2])}]
