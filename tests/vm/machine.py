"""A small Debian 12 under qemu, with no network, a root shell on a serial line and an emulated Kobuki on USB."""

import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from drivers.kobuki.feedback import FRAME_S

CHECKOUT = Path(__file__).parents[2]
PACKAGES = "systemd-sysv,libpam-systemd,udev,dbus,polkitd,kmod,linux-image-amd64,python3-venv,python3-systemd"
SHELL_UNIT = """[Service]
ExecStart=/bin/sh -c 'exec </dev/ttyS1 >/dev/ttyS1 2>&1; stty raw -echo; echo "<<0>>"; cat | sh'
"""
PATIENCE_S = 600


def build(folder, extra_files):
    """Debian and the libraries are fetched once; the checkout is installed afresh."""
    root, prefix = folder / "debian", folder / "debian/opt/turtleseek"
    if not (folder / "debian.done").exists():
        include = f"--include={PACKAGES},libopenni2-0"
        subprocess.run(["debootstrap", "--variant=minbase", include, "bookworm", root], check=True)
        (folder / "debian.done").touch()
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--ignore-installed", "--prefix", prefix]
    pip.append(f"{CHECKOUT}[hub]")
    if prefix.exists():
        pip.append("--no-deps")
    venv = ["python3", "-m", "venv", "--without-pip", "--system-site-packages", "/opt/turtleseek"]
    subprocess.run(["chroot", root, *venv], check=True)
    subprocess.run(pip, check=True)
    (root / "etc/systemd/system/shell.service").write_text(SHELL_UNIT)
    for path in extra_files:
        shutil.copy(path, root / "srv")
    (folder / "disk.img").unlink(missing_ok=True)
    subprocess.run(["mkfs.ext4", "-q", "-d", root, folder / "disk.img", "4G"], check=True)


class Machine:
    def __init__(self, folder, turtlebot, stack):
        self._folder, self._turtlebot = folder, turtlebot
        self._cable = None
        boot, wait = folder / "debian/boot", "systemd.wants=shell.service systemd.default_timeout_start_sec=600"
        command = f"""nice qemu-system-x86_64 -accel tcg -cpu Nehalem -smp 1 -m 1024 -nodefaults -display none -nic none
            -kernel {next(boot.glob("vmlinuz-*"))} -initrd {next(boot.glob("initrd.img-*"))}
            -drive file=disk.img,format=raw,if=virtio,cache=unsafe -device virtio-rng-pci
            -serial file:console.log -serial unix:shell.sock,server=on
            -device qemu-xhci -chardev socket,id=kobuki,path=kobuki.sock,server=on,wait=off
            -device usb-serial,chardev=kobuki,serial=kobuki_A601D86G"""
        (folder / "shell.sock").unlink(missing_ok=True)
        append = f"root=/dev/vda rw console=ttyS0 quiet mitigations=off {wait}"
        qemu = stack.enter_context(subprocess.Popen([*command.split(), "-append", append], cwd=folder))
        stack.callback(qemu.kill)
        while qemu.poll() is None and not (folder / "shell.sock").exists():
            time.sleep(0.5)
        self._shell = stack.enter_context(self._connect("shell.sock"))
        self._shell.settimeout(PATIENCE_S)
        stack.callback(self.unplug)
        self._answer()

    def sh(self, command, check=True):
        self._shell.sendall(f'({command}) </dev/null; echo "<<$?>>"\n'.encode())
        self.last_output, status = self._answer()
        assert not (check and status), f"{command}: exit status {status}"
        return self.last_output

    def reboot(self):
        self._shell.sendall(b"systemctl reboot\n")
        self._answer()

    def plug(self):
        """qemu's FT232 appears on USB for as long as its socket is connected."""
        self._cable = self._connect("kobuki.sock")
        self._cable.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)  # a real base keeps no backlog
        self._cable.setblocking(False)
        threading.Thread(target=self._run_base, args=(self._cable,), daemon=True).start()

    def unplug(self):
        self._cable = None

    def _run_base(self, cable):
        with cable, suppress(ConnectionError):
            while self._cable is cable:
                heard = b""
                with suppress(BlockingIOError):
                    heard = cable.recv(1 << 16)
                with suppress(BlockingIOError):
                    cable.send(self._turtlebot.tick(heard, time.monotonic()))
                time.sleep(FRAME_S)

    def _connect(self, name):
        end = socket.socket(socket.AF_UNIX)
        end.connect(str(self._folder / name))
        return end

    def _answer(self):
        text = b""
        while not text.endswith(b">>\n"):
            text += (more := self._shell.recv(4096))
            assert more, "qemu has ended"
        output, _, status = text.decode(errors="replace").removesuffix(">>\n").rpartition("<<")
        return output.strip(), int(status)
