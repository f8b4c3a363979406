"""The entry point. Loading the commands takes a tenth of a second, which a `stop` does not wait for."""

import sys

from robot.address import default_folder, hurry_stop


def main() -> None:
    match [word for word in sys.argv[1:] if word != "--json"]:
        case ["stop"]:
            hurry_stop(default_folder())
        case ["stop", "--state-dir", folder]:
            hurry_stop(folder)
        case ["stop", option] if option.startswith("--state-dir="):
            hurry_stop(option.partition("=")[2])
    from tools.cli import main as commands

    commands.main()


if __name__ == "__main__":
    main()
