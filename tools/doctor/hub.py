"""Checks that a paired robot's hub answers, is the one that was pinned, and still takes its token."""

from contextlib import closing
from pathlib import Path

from policy.errors import InputError
from robot.sync.client import Client
from robot.sync.ledger import Ledger
from robot.sync.pairing import read_pairing
from tools.doctor.finding import Finding, failure


def hub(state_dir: Path) -> Finding:
    """At worst a warning, since a robot drives without its hub."""
    try:
        if not (pairing := read_pairing(state_dir)):
            return Finding("hub", "skipped", "not paired, so nothing leaves this robot")
        with closing(Client(pairing)) as client:
            robot = client.hello().robot
    except (InputError, OSError) as error:
        return failure("hub", error, "start `turtleseek hub`, and check the network")._replace(result="warning")
    return Finding(
        "hub", "ok", f"{pairing.url} knows this robot as {robot}; {len(Ledger(state_dir).waiting())} to send"
    )
