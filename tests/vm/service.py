"""The service's whole life under a real systemd. As root, with Python 3.11: python -m tests.vm.service FOLDER

Needs debootstrap, qemu-system-x86 and e2fsprogs. It changes nothing outside FOLDER.
"""

import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import torch

from tests.drivers.oni import write_oni
from tests.policies import export, random_network
from tests.robot.room import ACTION_INDEX, Room
from tests.vm.machine import PATIENCE_S, Machine, build
from tools.emulator import firmware
from tools.emulator.turtlebot import TurtleBot

INSTALL = "SUDO_USER=owner /opt/turtleseek/bin/python -m tools.cli install-service"
SETTINGS = "/etc/turtleseek/robot.toml"
EVERY_PROCESS = "$(cat /sys/fs/cgroup/system.slice/turtleseek.service/cgroup.procs)"


def seen(what, detail=""):
    print(f"{time.strftime('%H:%M:%S')} seen: {what}", detail and f"[{' '.join(detail.split())}]", flush=True)


def until(condition):
    deadline_s = time.monotonic() + PATIENCE_S / 3
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.5)
    return result


def show(vm, name):
    return vm.sh(f"systemctl show turtleseek --value -p {name}")


def driving(turtlebot):
    return any(turtlebot.firmware.wheel_targets_mps)


def set_off(turtlebot):
    """Software emulation can hold the daemon up for long enough to end a search, so B0 is pressed until it drives."""

    def press():
        turtlebot.overrides = {"buttons": 1}
        time.sleep(0.1)
        turtlebot.overrides = {}
        return any(driving(turtlebot) or time.sleep(0.02) for _ in range(200))

    until(press)


def installing(vm):
    vm.sh("useradd owner; useradd stranger; chmod o+w /opt/turtleseek/lib")
    refusal = vm.sh(f"! {INSTALL}")
    assert "can be written by other users" in refusal
    vm.sh("chmod o-w /opt/turtleseek/lib; ! test -e /etc/turtleseek")
    seen("an installation that others can write is refused", refusal)
    vm.sh(f"umask 077; {INSTALL}")
    until(lambda: "/dev/kobuki" in show(vm, "StatusText"))
    assert (show(vm, "ActiveState"), show(vm, "UnitFileState")) == ("active", "enabled")
    seen("installed and started with no device; it waits", show(vm, "StatusText"))
    vm.sh(f"""sed -i '1i camera = "/srv/room.oni"  # mine\\npolicy = "/srv/spin.tflite"' {SETTINGS}""")
    before = vm.sh(f"cat {SETTINGS}")
    assert "wrote" not in vm.sh(INSTALL) and vm.sh(f"cat {SETTINGS}") == before
    seen("a second run writes nothing and keeps the settings")
    assert not vm.sh("systemd-analyze verify --recursive-errors=no turtleseek.service")
    seen("verify passes", vm.sh("systemd-analyze security --threshold=29 turtleseek | tail -1"))


def using(vm, turtlebot):
    vm.plug()
    until(lambda: show(vm, "StatusText") == "ready")
    port = vm.sh("stat -Lc '%G %a' /dev/kobuki; cat /sys/bus/usb-serial/devices/ttyUSB0/latency_timer")
    assert port.split() == ["dialout", "660", "1"] and not driving(turtlebot)
    seen("the base is plugged in, udev names it and sets its latency, and the robot stands ready", port)
    assert "ready" in vm.sh("journalctl -o cat _SYSTEMD_UNIT=turtleseek.service TURTLESEEK_EVENT=ready")
    seen("the journal can be searched by field")
    assert "state" in json.loads(vm.sh("runuser -u owner -- turtleseek status --json"))
    refusal = vm.sh("! runuser -u stranger -- turtleseek stop")
    assert "/var/lib/turtleseek" in refusal
    seen("the group controls it, and a stranger cannot", refusal)
    assert "group" in vm.sh("! runuser -u stranger -- turtleseek doctor")
    report = json.loads(vm.sh("turtleseek doctor --save --json 2>/dev/null", check=False))
    results = {check["check"]: check["result"] for check in report["checks"]}
    assert {results[name] for name in ("daemon", "permissions", "stay awake", "OpenNI2", "policy")} == {"ok"}, report
    assert "# mine" in vm.sh(f"runuser -u turtleseek -- cat {SETTINGS}")
    seen("doctor runs beside the service", json.dumps(results))
    set_off(turtlebot)
    lock = until(lambda: vm.sh("systemd-inhibit --list --no-legend | grep turtleseek", check=False))
    assert all(word in lock for word in ("sleep", "handle-lid-switch", "block"))
    assert "inhibited" in vm.sh("! systemctl suspend --check-inhibitors=yes")
    seen("B0 sets it off, and suspending is refused", lock)


def failing(vm, turtlebot):
    def frozen_while_driving():
        set_off(turtlebot)
        vm.sh(f"kill -STOP {EVERY_PROCESS}")
        time.sleep(0.5)
        return driving(turtlebot) or vm.sh(f"kill -CONT {EVERY_PROCESS}")

    restarts = int(show(vm, "NRestarts"))
    until(frozen_while_driving)
    until(lambda: not driving(turtlebot))
    until(lambda: show(vm, "StatusText") == "ready" and int(show(vm, "NRestarts")) > restarts)
    assert "Failed with result 'watchdog'" in vm.sh("journalctl -o cat -u turtleseek") and not driving(turtlebot)
    seen("every process frozen mid-drive: the watchdog ends them, the wheels are halted, and it comes back standing")
    set_off(turtlebot)
    vm.sh("systemctl stop turtleseek")
    assert (show(vm, "ActiveState"), show(vm, "Result"), driving(turtlebot)) == ("inactive", "success", False)
    assert "turtleseek" not in vm.sh("systemd-inhibit --list")
    seen("stop halts the wheels and lets go of the lock", vm.sh("ls /var/lib/turtleseek/episodes | tail -1"))
    vm.reboot()
    until(lambda: show(vm, "StatusText") == "ready")
    assert not driving(turtlebot)
    seen("after a reboot it stands ready")


def syncing(vm):
    def as_owner(command):
        return json.loads(vm.sh(f"runuser -u owner -- turtleseek {command} --json 2>/dev/null"))

    vm.sh(f"sed -i '/^policy = /d' {SETTINGS}; systemctl restart turtleseek; echo 'keep_free_mb = 0' > /srv/hub.toml")
    vm.sh("systemd-run --unit hub turtleseek hub --folder /srv/hub --listen 127.0.0.1 --config /srv/hub.toml")
    until(lambda: "listening" in vm.sh("journalctl -o cat -u hub"))
    assert as_owner(vm.sh("turtleseek pair rosie --hub /srv/hub 2>/dev/null").removeprefix("turtleseek "))["paired"]
    name = json.loads(vm.sh("turtleseek hub publish /srv/spin.tflite --hub /srv/hub --json"))["published"]
    assert as_owner("sync")["backlog"] == 0 and as_owner("status")["sync"]["uploaded"] > 0
    until(lambda: as_owner("status")["policy"] == name)
    seen("one of the group pairs it; the service uploads, and takes the hub's policy", name)
    as_owner("policy rollback")
    until(lambda: as_owner("status")["policy"] == "default")
    as_owner("policy install colour")
    until(lambda: as_owner("status")["policy"] == "colour")
    memory = vm.sh(f"for p in {EVERY_PROCESS}; do grep '^Pss:' /proc/$p/smaps_rollup; done; systemctl stop hub")
    seen("the same user rolls that back and installs another", memory)


def undoing(vm):
    said = vm.sh("turtleseek install-service --undo")
    assert show(vm, "LoadState") == "not-found"
    vm.sh(f"grep -q mine {SETTINGS} && ls /var/lib/turtleseek/episodes/*.mcap && ! test -e /dev/kobuki")
    seen("undone, with settings and recordings kept", said)
    vm.sh(f"rm -r /var/lib/turtleseek/*/* {SETTINGS}; {INSTALL} --undo")
    assert not vm.sh("getent passwd turtleseek; getent group turtleseek; find /etc /var/lib -name '*turtleseek*'")
    seen("without those, undoing leaves nothing")


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    firmware.TIMEOUT_MS = 10**9  # so that any stop is the service's doing
    room, network = Room(edge_m=3.0), random_network()
    with torch.no_grad():
        network.head.weight.mul_(0.001)
        network.head.bias.zero_()[ACTION_INDEX["left"]] = 1.0
    pairs = [room.photograph(room.start, 0.0) for _ in range(10)]
    build(folder, [write_oni(folder / "room.oni", pairs), export(network, folder / "spin.tflite")])
    turtlebot = TurtleBot(room)
    with ExitStack() as stack:
        vm = Machine(folder, turtlebot, stack)
        seen("booted", vm.sh("systemctl is-system-running --wait; systemctl --version | head -1"))
        try:
            installing(vm)
            using(vm, turtlebot)
            failing(vm, turtlebot)
            syncing(vm)
            undoing(vm)
        except AssertionError:
            print(vm.last_output, vm.sh("journalctl --no-pager -n 40 -u turtleseek"), sep="\n")
            raise


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
