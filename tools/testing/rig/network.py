# SPDX-License-Identifier: GPL-2.0-or-later
"""The cluster's namespace: one bridge for each rail, and one for the rig's own commands."""

import ctypes
import os
import subprocess
from pathlib import Path

from . import RigError

RAILS = ["192.0.2", "203.0.113"]
CONTROL = "198.51.100"
# The last part of each node's addresses; link.c has the same order.
NUMBERS = {"server": 1, "client": 2, "client2": 3, "host": 4}

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000


def enter_namespaces() -> None:
    """Gives this process a network and mounts of its own, which vanish with it."""
    uid, gid = os.getuid(), os.getgid()
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(CLONE_NEWNS | CLONE_NEWNET | (CLONE_NEWUSER if uid else 0)):
        raise RigError(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
        Path("/proc/self/gid_map").write_text(f"0 {gid} 1")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)


class Network:
    def __init__(self, rails: int, mtu: int) -> None:
        self.rails = RAILS[:rails]
        self.bridges = {str(n): f"rail{n}" for n in range(rails)} | {"c": "control"}
        self.mtu = mtu

    def ports(self, node: str) -> list[str]:
        return [f"{node}-{suffix}" for suffix in self.bridges]

    def create(self, guests: list[str]) -> None:
        up = f"mtu {self.mtu} up"
        lines = ["link set lo up"]
        for bridge in self.bridges.values():
            lines += [f"link add {bridge} type bridge mcast_snooping 0", f"link set {bridge} {up}"]
        # A bridge would otherwise change its address as ports come.
        lines += ["link set control address 52:54:00:00:ff:ff",
                  f"address add {CONTROL}.{NUMBERS['host']}/24 dev control"]
        for guest in guests:
            for port, bridge in zip(self.ports(guest), self.bridges.values()):
                lines += [f"tuntap add {port} mode tap vnet_hdr",
                          f"link set {port} master {bridge} txqueuelen 10000 {up}"]
        if "server" not in guests:
            lines.append(f"address add {CONTROL}.1/24 dev control")
            for n, rail in enumerate(self.rails):
                lines += [f"link add server-{n} type veth peer name eth{n}",
                          f"link set server-{n} master rail{n} {up}",
                          f"link set eth{n} {up}",
                          f"address add {rail}.1/24 dev eth{n}"]
            lines.append("address add 2001:db8::1/64 dev eth0 nodad")
        # With this, only a rail's own port answers for its address, so that cutting one works.
        Path("/proc/sys/net/ipv4/conf/all/arp_ignore").write_text("1")
        subprocess.run(["ip", "-batch", "-"], input="\n".join(lines), text=True, check=True)

    def throttle(self, nodes: list[str], mib_per_second: float) -> None:
        """Limits what each node receives on each rail."""
        for node in nodes:
            for port in self.ports(node)[:-1]:
                subprocess.run(["tc", "qdisc", "add", "dev", port, "root", "tbf", "rate",
                                f"{int(mib_per_second * 2**20)}bps", "burst", "256k",
                                "latency", "200ms"], check=True)
