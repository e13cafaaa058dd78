# SPDX-License-Identifier: GPL-2.0-or-later
"""Brings a cluster up, watches it while commands run, and takes it down."""

import os
import select
import shlex
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path

from . import TOP, RigError, Timeout
from .disks import are_ready, start_disks
from .network import Network, enter_namespaces
from .node import DIES_WITH_US, READY, Guest, HostNode, Log, Node

# For booting, and for each step of setting up and taking down.
STEP_LIMIT_S = 180


def environment(options: Namespace, logs: Path, network: Network) -> dict[str, str]:
    """What every command on every node sees."""
    kernel = subprocess.check_output([TOP / "tools/testing/kernel", options.kernel], text=True)
    programs = TOP / "build/bin"
    address = "192.0.2.1@rdma" if options.net != "tcp" else "192.0.2.1"
    if options.replicas:
        address = "192.0.2.11,192.0.2.12,192.0.2.13"
    env = {name: value for name, value in os.environ.items()
           if name.startswith(("WEFT_", "CHECK_")) or name in ("TERM", "ASAN_OPTIONS")}
    env.pop("WEFT_NODE", None)
    if options.fs == "ext4":
        env["ONE_CLIENT"] = "1"
    if options.spread:
        env["WEFT_SPREAD"] = "all"
    if options.split:
        env["WEFT_SPLIT_NAMES"] = str(options.split)
    return env | {
        "PATH": f"{programs}:{TOP}/tools/testing/rig/bin:/usr/local/sbin:/usr/local/bin:"
                "/usr/sbin:/usr/bin",
        "HOME": "/root",
        "PYTHONDONTWRITEBYTECODE": "1",
        "WEFT_BIN": str(programs),
        "WEFT_CACHE": os.path.dirname(kernel),
        "WEFT_DISKS": " ".join(f"{name}:{kind}" for name, kind in options.disks),
        "WEFT_FS": options.fs,
        "WEFT_KERNEL": options.kernel,
        "WEFT_KERNEL_DIR": kernel.strip(),
        "WEFT_LOGS": str(logs),
        "WEFT_MDTS": str(options.mdts),
        "WEFT_MODULES": str(TOP / "build/modules" / options.kernel),
        "WEFT_MTU": str(network.mtu),
        "WEFT_OPTIONS": options.options,
        "WEFT_OSTS": str(options.osts),
        "WEFT_RAILS": " ".join(network.rails),
        "WEFT_RDMA": {"tcp": "", "rdma": "rxe"}.get(options.net, options.net),
        "WEFT_REPLICAS": str(options.replicas),
        "WEFT_SHARE": str(options.share or logs / "share"),
        "WEFT_SOURCE": f"{address}:/scratch",
        "WEFT_STORE": "/run/store" if options.server == "guest" else str(logs / "store"),
        "WEFT_WEFTD": str((TOP / "build/san/bin" if options.san else programs) / options.weftd),
        "WEFT_WEFTD_ARGS": options.weftd_args,
    }


class Cluster:
    def __init__(self, options: Namespace, logs: Path) -> None:
        self.options = options
        self.directory = logs
        self.network = Network(options.rails, 1500 if options.net == "tcp" else 9000)
        self.env = environment(options, logs, self.network)
        self.clients = ["client", "client2"][:options.clients]
        self.guests = self.clients + ["server"] * (options.server == "guest")
        self.nodes: list[Node] = []
        self.logs = [Log(logs / "weftd.log")]
        self.mounted_store: str | None = None

    def watch(self, deadline: float, activity: str) -> None:
        for log in self.logs:
            for line in log.read():
                if self.options.verbose:
                    print(f"{log.path.stem}: {line}", file=sys.stderr)
            if log.trouble is not None:
                log.settle()
                raise RigError(f"{log.path.stem}: {log.lines[log.trouble]}")
        for node in self.nodes:
            if node.process.poll() is not None:
                raise RigError(f"{node.name} died during {activity}")
            node.obey_signal_file()
        if time.monotonic() > deadline:
            for node in self.nodes:
                node.dump_tasks()
            raise Timeout(f"time ran out during {activity}")

    def spawn(self, node: str, command: list[str], stdin: int | None) -> subprocess.Popen[bytes]:
        return subprocess.Popen([*DIES_WITH_US, "on", node, *command], stdin=stdin,
                                env=self.env | {"WEFT_NODE": "host"})

    def wait(self, process: subprocess.Popen[bytes], limit: float, activity: str) -> int:
        deadline = time.monotonic() + limit
        with open(os.pidfd_open(process.pid), "rb") as ended:
            while not select.select([ended], [], [], 0.25)[0]:
                self.watch(deadline, activity)
        self.watch(float("inf"), activity)
        return process.wait()

    def step(self, nodes: list[str], *command: str) -> None:
        """Runs a command that must succeed, on those nodes at once."""
        for node, process in [(node, self.spawn(node, list(command), subprocess.DEVNULL))
                              for node in nodes]:
            activity = f"`{shlex.join(command)}` on {node}"
            if self.wait(process, STEP_LIMIT_S, activity):
                raise RigError(f"{activity} failed")

    def add(self, node: Node) -> None:
        self.nodes.append(node)
        self.logs.append(node.log)

    def wait_until_ready(self, nodes: list[Node]) -> None:
        deadline = time.monotonic() + STEP_LIMIT_S
        while not all(any(READY in line for line in node.log.lines) for node in nodes):
            time.sleep(0.03)
            self.watch(deadline, "boot")

    def prepare_files(self) -> None:
        Path(self.env["WEFT_SHARE"]).mkdir(parents=True, exist_ok=True)
        (self.directory / "environment").write_text(
            "".join(f"export {name}={shlex.quote(value)}\n" for name, value in self.env.items()))
        if self.options.server == "guest":
            return
        store = self.env["WEFT_STORE"]
        os.mkdir(store)
        if self.options.store == "memory":
            subprocess.run(["mount", "-t", "tmpfs", "tmpfs", store], check=True)
            self.mounted_store = store
        if self.options.fs == "ext4":
            subprocess.run(["mkfs.ext4", "-q", f"{store}/disk", "16G"], check=True,
                           stdout=subprocess.DEVNULL)

    def attach_disks(self) -> None:
        deadline = time.monotonic() + STEP_LIMIT_S
        for node in start_disks(self.options.disks, self.directory, self.env):
            self.add(node)
        while not are_ready(self.options.disks, self.directory):
            time.sleep(0.03)
            self.watch(deadline, "the start of the disks")

    def start(self) -> None:
        options = self.options
        enter_namespaces()
        self.prepare_files()
        self.network.create(self.guests)
        if options.throttle:
            self.network.throttle(["server", *self.clients], options.throttle)
        if options.disks:
            self.attach_disks()
        for name in self.guests:
            self.add(Guest(name, self.directory, self.env, options, self.network))
        guests = self.nodes[-len(self.guests):]
        for name in {"host", "server"} - set(self.guests):
            self.add(HostNode(name, self.directory, self.env))
        self.wait_until_ready([node for node in self.nodes if node.name in ("host", "server")])
        if options.server == "guest":
            self.step(["host"], "rig", "mount-store")
        if options.net != "tcp":
            self.wait_until_ready(guests)
            self.step(self.guests, "rig", "start-rdma")
        if options.fs in ("weft", "nfs"):
            self.step(["host"], "rig", "start" if options.fs == "weft" else "start-nfs")
        self.wait_until_ready(guests)
        if options.fs != "none" and options.mount:
            self.step(self.clients, "rig", "mount")

    def finish(self) -> None:
        """Unmounts, unloads and stops in order, since each can show a fault."""
        self.step(self.clients, "rig", "finish")
        if self.options.fs == "weft":
            self.step(["host"], "rig", "stop")

    def show_evidence(self) -> None:
        for log in self.logs:
            log.read()
            if lines := log.evidence():
                print(f"--- {log.path.name}", *lines, sep="\n", file=sys.stderr)

    def destroy(self) -> None:
        for node in self.nodes:
            node.stop()
        if self.mounted_store:
            subprocess.run(["umount", "--lazy", self.mounted_store], check=True)
