"""The battery of a laptop. If that runs out, the base drives on for 3 s with nobody in charge."""

import threading
from contextlib import suppress
from pathlib import Path

SUPPLIES = Path("/sys/class/power_supply")
POLL_S = 20.0


def percent_left() -> int:
    """Of the fullest battery, while the computer runs on its batteries. Otherwise 100."""
    batteries = []
    for supply in SUPPLIES.glob("*/uevent"):
        with suppress(OSError, KeyError, ValueError):
            facts = dict(line.removeprefix("POWER_SUPPLY_").split("=", 1) for line in supply.read_text().splitlines())
            if facts.get("SCOPE") != "Device":  # a mouse, say
                batteries.append((int(facts["CAPACITY"]), facts["STATUS"] == "Discharging"))
    return max(batteries)[0] if any(draining for _, draining in batteries) else 100


class ComputerBattery:
    """Keeps `percent` fresh from a thread, since a laptop's firmware can take a second to answer."""

    def __init__(self) -> None:
        self.percent = 100
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="battery", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.is_set():
            self.percent = percent_left()
            self._closed.wait(POLL_S)
