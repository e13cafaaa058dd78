# SPDX-License-Identifier: GPL-2.0-or-later
"""The chroot as a guest without a network card, with a root shell on its second serial port."""

import os
import re
import select
import shlex
import subprocess
import time

from rig.node import DIES_WITH_US, Log, accelerator, clock_rate
from stages import ROOT, WORK, release, run

DISK = WORK / "disk"
STEP_LIMIT_S = 400

FILES = {
    "etc/fstab": "/dev/vda / ext4 defaults 0 0\n",
    "etc/hosts": "127.0.0.1 localhost\n192.0.2.1 mgs.example.org\n",
    # The pipe keeps colours and pagers out of the answers.
    "etc/systemd/system/test-shell.service": """
        [Unit]
        After=multi-user.target
        [Service]
        ExecStart=/bin/sh -c 'exec <>/dev/ttyS1 >&0; stty raw -echo; echo @@0@@; bash 2>&1 | cat'
        """,
    # As on a real host, the address goes away during shutdown.
    "etc/systemd/system/test-network.service": """
        [Unit]
        Wants=network.target
        Before=network.target network-online.target
        [Service]
        Type=oneshot
        RemainAfterExit=yes
        ExecStart=ip link add net0 up type dummy
        ExecStart=ip address add 192.0.2.1/24 dev net0
        ExecStop=ip link delete net0
        """,
}


def make_disk() -> None:
    for name, text in FILES.items():
        (ROOT / name).write_text(text)
    wants = ROOT / "etc/systemd/system/multi-user.target.wants"
    for unit in "test-shell.service", "test-network.service":
        run("ln", "-sf", f"../{unit}", wants)
    DISK.unlink(missing_ok=True)
    run("mkfs.ext4", "-q", "-d", ROOT, DISK, "8G")


class Machine:
    def __init__(self, series: str) -> None:
        self.release = release(series)
        console = WORK / f"console-{series}.log"
        console.write_text("")
        self.console = Log(console)
        self.process = subprocess.Popen([
            *DIES_WITH_US, "qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot",
            *accelerator(one_thread=False), "-m", "2048",
            "-serial", f"file:{console}", "-serial", "stdio",
            "-drive", f"file={DISK},format=raw,if=virtio,cache=unsafe",
            "-kernel", f"{ROOT}/boot/vmlinuz-{self.release}",
            "-initrd", f"{ROOT}/boot/initrd.img-{self.release}",
            "-append", "root=/dev/vda rw console=ttyS0 loglevel=5 panic=-1 mitigations=off "
            f"norandmaps no_timer_check tsc=reliable cryptomgr.notests {clock_rate()}"
        ], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def answer(self, activity: str) -> str:
        assert self.process.stdout
        deadline, output = time.monotonic() + STEP_LIMIT_S, b""
        while not (end := re.search(rb"@@(\d+)@@\n", output)):
            waiting = max(0, deadline - time.monotonic())
            ready = select.select([self.process.stdout], [], [], waiting)[0]
            more = os.read(ready[0].fileno(), 65536) if ready else b""
            assert more, f"no end of {activity}\n{output!r}\nsee {self.console.path}"
            output += more
        text = output[:end.start()].decode(errors="replace")
        assert end[1] == b"0", f"status {int(end[1])} from {activity}\n{text}"
        return text

    def send(self, line: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())

    def run(self, script: str) -> str:
        self.send(f"bash -ec {shlex.quote(script)} </dev/null; echo @@$?@@")
        return self.answer(script)

    def shut_down(self, verb: str) -> None:
        self.send(f"systemctl --no-block {verb}")
        self.process.wait(STEP_LIMIT_S)
        self.console.read()
        assert self.console.trouble is None, "\n".join(self.console.evidence())

    def destroy(self) -> None:
        self.process.kill()
        self.process.communicate()
