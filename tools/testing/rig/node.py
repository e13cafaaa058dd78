# SPDX-License-Identifier: GPL-2.0-or-later
"""The cluster's machines: guests, and the host's side of the namespace."""

import re
import signal
import subprocess
import time
from argparse import Namespace
from pathlib import Path

from . import TOP
from .network import NUMBERS, Network

DIES_WITH_US = ["setpriv", "--pdeathsig", "KILL"]
READY = "rig: ready"
FIRST_DISK_PORT = 10809


class Log:
    """A file that something else writes, searched for trouble as it grows."""

    TROUBLE = re.compile(
        r"\bBUG\b|WARNING:|Oops|Kernel panic|general protection|Call Trace:|UBSAN:|"
        r"INFO: task .* blocked|rcu.*detected stall|unreferenced object|Objects remaining|"
        r"VFS: Busy inodes|Sanitizer|runtime error:|rig: weftd ended")

    def __init__(self, path: Path) -> None:
        path.touch()
        self.path = path
        self.lines: list[str] = []
        self.offset = 0
        self.trouble: int | None = None

    def read(self) -> list[str]:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            data = file.read()
        data = data[:data.rfind(b"\n") + 1]
        self.offset += len(data)
        new = data.decode(errors="replace").splitlines()
        for line in new:
            if self.trouble is None and self.TROUBLE.search(line):
                self.trouble = len(self.lines)
            self.lines.append(line)
        return new

    def settle(self) -> None:
        """Waits until a report that is being printed has ended."""
        for _ in range(20):
            time.sleep(1)
            if not self.read():
                break

    def evidence(self) -> list[str]:
        if self.trouble is None:
            return [line for line in self.lines[-25:] if line != READY]
        return self.lines[max(0, self.trouble - 15):self.trouble + 250]


class Node:
    def __init__(self, name: str, logs: Path, command: list[str], env: dict[str, str]) -> None:
        self.name = name
        self.log = Log(logs / f"{name}.log")
        with self.log.path.open("ab") as output:
            self.process = subprocess.Popen(
                DIES_WITH_US + command, stdin=subprocess.PIPE, stdout=output, stderr=output,
                env=env | {"WEFT_NODE": name}, bufsize=0, start_new_session=True)

    def obey_signal_file(self) -> None:
        """No command in the cluster can see this process, so `rig freeze` leaves a note."""
        note = self.log.path.with_suffix(".signal")
        if note.exists():
            self.process.send_signal(signal.Signals[note.read_text().strip()])
            note.unlink()

    def dump_tasks(self) -> None:
        pass

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


class HostNode(Node):
    """Its agent leads a PID namespace, so nothing that it starts outlives the run."""

    def __init__(self, name: str, logs: Path, env: dict[str, str]) -> None:
        super().__init__(name, logs, ["unshare", "--pid", "--kill-child", "--mount-proc",
                                      "rig-agent", name], env)


def accelerator(one_thread: bool) -> list[str]:
    """/dev/kvm can exist where it does not work. Newer models emulate slowly."""
    if re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()):
        try:
            Path("/dev/kvm").open("r+b").close()
            return ["-accel", "kvm", "-cpu", "host"]
        except OSError:
            pass
    return ["-accel", f"tcg,thread={'single' if one_thread else 'multi'}", "-cpu", "Westmere"]


def clock_rate() -> str:
    """A guest has the host's TSC, whose MHz are half its BogoMIPS.

    One that measures it while the host is busy can end up with a clock that is 20 times too fast.
    """
    bogomips = re.findall(r"bogomips\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text())[0]
    return f"tsc_early_khz={float(bogomips) * 500:.0f}"


def export(tag: str, path: str, options: str = "") -> list[str]:
    return ["-virtfs", f"local,mount_tag={tag},path={path.replace(',', ',,')},"
            f"security_model=none,multidevs=remap{options}"]


class Guest(Node):
    def __init__(self, name: str, logs: Path, env: dict[str, str], options: Namespace,
                 network: Network) -> None:
        boot = TOP / "build/boot" / options.kernel
        clock = time.gmtime(time.time() + (options.skew if name == "client2" else 0))
        arguments = (
            "console=ttyS0 loglevel=5 panic=-1 sysrq_always_enabled mitigations=off nokaslr "
            # The emulator translates code anew at each new address: this halves the cost of exec.
            "norandmaps "
            # rig/init starts the other processors, and says why.
            "maxcpus=1 noreplace-smp "
            "slab_nomerge no_timer_check tsc=reliable cryptomgr.notests audit=0 "
            f"{clock_rate()} rcupdate.rcu_cpu_stall_timeout=120 i8042.nokbd i8042.noaux "
            f"WEFT_NODE={name} number={NUMBERS[name]} cpus={options.cpus} {options.append}")
        if options.kernel == "debug":
            # ACPI's table of interrupts is a program, which takes this kernel minutes.
            arguments += " acpi=noirq" + " kmemleak=on" * (not options.no_kmemleak)
        command = [
            "qemu-system-x86_64", "-nodefaults", "-display", "none",
            *accelerator(options.one_thread),
            # Interpreting the ACPI code for hot-plugging takes the debug kernel seconds.
            "-global", "PIIX4_PM.acpi-root-pci-hotplug=off",
            "-global", "PIIX4_PM.acpi-pci-hotplug-with-bridge-support=off",
            "-smp", str(options.cpus), "-m", str(options.memory),
            "-rtc", time.strftime("base=%Y-%m-%dT%H:%M:%S", clock),
            "-chardev", "stdio,id=console,mux=on,signal=off", "-serial", "chardev:console",
            "-kernel", str(boot / "kernel"), "-initrd", str(boot / "initramfs"),
            "-append", arguments, *export("root", "/", ",readonly=on"),
            *export("logs", str(logs)), *export("share", env["WEFT_SHARE"])]
        for n, port in enumerate(network.ports(name)):
            command += [
                "-netdev", f"tap,id=n{n},ifname={port},script=no,downscript=no,vnet_hdr=on",
                "-device", f"virtio-net-pci,netdev=n{n},romfile=,rx_queue_size=1024,"
                f"mac=52:54:00:00:{n:02x}:{NUMBERS[name]:02x}"]
        if options.fs == "ext4" and name == "client":
            command += ["-drive", f"file={env['WEFT_STORE']}/disk,format=raw,if=virtio"]
        disks = options.disks if name == "server" else []
        for n in range(len(disks)):
            disk = f"nbd://127.0.0.1:{FIRST_DISK_PORT + n}"
            command += ["-drive", f"file={disk},format=raw,if=virtio"]
        survives_power_cuts = disks or name == "client2"
        super().__init__(name, logs, command + ["-no-reboot"] * (not survives_power_cuts), env)

    def dump_tasks(self) -> None:
        """SysRq through a serial break: blocked tasks, then busy processors."""
        assert self.process.stdin
        self.log.read()
        if self.log.trouble is None:
            self.log.trouble = len(self.log.lines)
        for key in (b"w", b"l"):
            if self.process.poll() is None:
                self.process.stdin.write(b"\x01b")
                time.sleep(0.3)
                self.process.stdin.write(key)
                self.log.settle()
