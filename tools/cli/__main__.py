"""The entry point. Loading the commands takes a tenth of a second, which a `stop` does not wait for."""

import sys
from pathlib import Path

from robot.state_folder import default_state_dir, hurry_stop


def main() -> None:
    match [word for word in sys.argv[1:] if word != "--json"]:
        case ["stop"]:
            hurry_stop(default_state_dir())
        case ["stop", "--state-dir", folder]:
            hurry_stop(Path(folder))
        case ["stop", option] if option.startswith("--state-dir="):
            hurry_stop(Path(option.partition("=")[2]))
    from tools.cli import main as commands

    commands.main()


if __name__ == "__main__":
    main()
