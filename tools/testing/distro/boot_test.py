# SPDX-License-Identifier: GPL-2.0-or-later
"""Boots the installed root, sets it up as the documents say, and reboots into the other kernel.

The tests are steps in the life of one machine, which is both server and client.
"""

import re
import shlex
import unittest

from machine import Machine, make_disk
from rig.manual import example

FIO = ("fio --name=kept --directory=/scratch --size=24m --bs=256k --rw=write --verify=crc32c "
       "--verify_fatal=1 --verify_state_save=0")
START_AFRESH = """
umount -at weft
systemctl stop 'weftd@*' 'by-hand*'
systemctl disable weftd@scratch
rm -rf /etc/weft /srv/* /scratch
"""
INSTALL = "dpkg -i /build/deb/weft-{server,client}_*.deb"
PF_MEMALLOC_NOIO, CAP_SYS_RESOURCE = 0x80000, 24

# Holds a file open, and writes to it only once it is told to stop.
LAST_WORDS = """
exec 3>/scratch/last-words
trap 'sleep 5; seq 200000 >&3; exit' TERM
while :; do sleep 1 || :; done
"""


class Boot(unittest.TestCase):
    machine: Machine

    @classmethod
    def boot(cls, series: str) -> None:
        cls.machine = Machine(series)
        cls.addClassCleanup(cls.machine.destroy)
        cls.machine.answer("the boot")

    @classmethod
    def setUpClass(cls) -> None:
        make_disk()
        cls.boot("6.1")

    def sh(self, script: str) -> str:
        return self.machine.run(script)

    def write(self, path: str, text: str) -> None:
        self.sh(f"printf %s {shlex.quote(text)} >>{path}")

    def follow(self, document: str, words: str) -> str:
        return self.sh(example(document, words))

    def follow_with_terminals(self, document: str, words: str) -> str:
        """weftd stays in the foreground, so the reader would give it a terminal of its own."""
        return self.sh('weftd() { systemd-run -q -u by-hand$$ -p Type=notify weftd "$@"; }\n'
                       + example(document, words))

    def assert_works(self, directory: str) -> None:
        self.assertEqual(self.sh(f"findmnt -nt weft -o FSTYPE {directory}"), "weft\n")
        self.sh(f"cd {directory}; seq 99999 | dd of=probe conv=fsync; seq 99999 | cmp - probe")

    def test_1_the_readme(self) -> None:
        self.follow("README", "weftctl keygen")
        self.assert_works("/mnt")
        self.sh(START_AFRESH)

    def test_2_the_manual_by_hand(self) -> None:
        self.assertIn("OST0", self.follow_with_terminals("servers", "weftctl keygen"))
        self.follow("mounting", "mount -t weft mgs")
        self.assert_works("/scratch")
        self.follow_with_terminals("servers", "/srv/d1")
        self.assertIn("OST1", self.sh("weftctl status"))
        self.follow("mounting", "remount,ro")
        self.assertRegex(self.sh("findmnt -no OPTIONS /scratch"), "^ro,")
        self.follow("mounting", "mount -i")
        self.assert_works("/mnt")
        self.sh(START_AFRESH)

    def test_3_the_manual_with_systemd(self) -> None:
        self.follow("installing", "weftctl keygen")
        self.write("/etc/weft/scratch.conf", example("installing", "target ="))
        self.assertIn("OST1", self.follow("installing", "enable --now"))
        self.write("/etc/fstab", example("mounting", "_netdev,nofail"))
        self.follow("mounting", "daemon-reload")
        self.assert_works("/scratch")
        self.sh(f"weft setstripe -c 2 /scratch; {FIO}")

    def test_4_the_service_is_confined_and_has_what_it_needs(self) -> None:
        weftd = "/proc/" + self.sh("systemctl show -P MainPID weftd@scratch").strip()
        self.assertIn("[io_uring]", self.sh(f"ls -l {weftd}/fd"))
        self.assertTrue(int(self.sh(f"cat {weftd}/stat").split()[8]) & PF_MEMALLOC_NOIO)
        self.assertRegex(self.sh(f"cat {weftd}/limits"),
                         r"(?s)open files +1048576 .*locked memory +unlimited")
        self.assertRegex(self.sh(f"cat {weftd}/status"),
                         rf"(?s)CapBnd:\t0*{1 << CAP_SYS_RESOURCE:x}\n.*Seccomp:\t2")
        for directory in "etc", "home", "var":
            self.assertIn("Read-only file system", self.sh(f"! touch {weftd}/root/{directory}/new"))

    def test_5a_a_killed_weftd_returns_under_its_own_hosts_mount(self) -> None:
        others = "/home", "/srv/scratch"
        for directory in others:
            self.sh(f"mkdir -p {directory}; mount -t weft 192.0.2.1:/scratch {directory}")
        self.sh("sync; systemctl kill -s KILL weftd@scratch")
        for directory in "/scratch", *others:
            self.assert_works(directory)
        self.assertEqual(self.sh("systemctl show -P NRestarts weftd@scratch"), "1\n")
        self.sh(f"umount {' '.join(others)}")

    def test_5b_an_upgrade_disturbs_nothing(self) -> None:
        state = "systemctl show -P MainPID weftd@scratch; findmnt -no ID /scratch"
        before = self.sh(state)
        self.sh(INSTALL)
        self.assertEqual(self.sh(state), before)

    def test_5c_wrong_settings_are_not_tried_again(self) -> None:
        self.sh("echo 'lisen = x' >/etc/weft/wrong.conf; ! systemctl start weftd@wrong")
        self.assertEqual(self.sh("systemctl show -P SubState weftd@wrong"), "failed\n")
        self.sh("systemctl reset-failed weftd@wrong")

    def test_5d_mounting_again_leaves_no_more_behind(self) -> None:
        again = "umount /scratch; mount /scratch; cat /run/mount/utab"
        self.assertEqual(self.sh(again), self.sh(again))

    def test_6_reboot(self) -> None:
        self.sh("mount -t weft 192.0.2.1:/scratch /mnt")
        # systemd limits how often it reads the table of mounts.
        for unit in "mnt.mount", "scratch.mount":
            self.sh(f"until systemctl show -P After {unit} | grep remote-fs-pre.target; do\n"
                    "((SECONDS < 30)); sleep 1; done")
        self.sh("systemd-run -q -p KillMode=mixed -p After=remote-fs.target "
                f"bash -c {shlex.quote(LAST_WORDS)}\n"
                "until test -e /scratch/last-words; do sleep 0.2; done\n"
                "seq 300000 >/mnt/unsynced")
        self.machine.shut_down("reboot")
        self.boot("6.12")

        self.assertEqual(self.sh("uname -r").strip(), self.machine.release)
        self.sh("until systemctl -q is-active scratch.mount; do\n"
                "! systemctl -q is-failed scratch.mount || exit; sleep 1; done")
        self.sh(f"{FIO} --verify_only")
        self.sh("seq 200000 | cmp - /scratch/last-words; seq 300000 | cmp - /scratch/unsynced")
        self.assert_works("/scratch")
        self.assertEqual(self.sh("systemctl --failed --no-legend"), "")
        journal = self.sh("journalctl -b -1 -o cat -t systemd")
        self.assertNotRegex(journal, "ordering cycle|timed out")
        self.assertEqual(re.findall("Stopped (weft-umount|weftd@scratch|test-network)", journal)
                         [-3:], ["weft-umount", "weftd@scratch", "test-network"])

    def test_7_rdma_reaches_the_confined_service(self) -> None:
        self.sh("modprobe -a rdma_rxe rdma_ucm; rdma link add r0 type rxe netdev net0\n"
                "udevadm settle; systemctl restart weftd@scratch")
        self.follow("networks", "mount -t weft")
        self.assert_works("/mnt")
        self.sh("umount /mnt")

    def test_8a_a_target_elsewhere_that_waits_for_its_mgs(self) -> None:
        self.sh("umount /scratch; systemctl stop weftd@scratch\n"
                "weftctl format --fs scratch --ost --mgs 192.0.2.1 /data/d2\n"
                "printf 'target = /data/d2\\nlisten = 192.0.2.1:7989' >/etc/weft/more.conf\n"
                "mkdir /etc/systemd/system/weftd@more.service.d")
        self.write("/etc/systemd/system/weftd@more.service.d/override.conf",
                   example("installing", "ReadWritePaths"))
        self.sh("systemctl daemon-reload; systemctl start weftd@more")
        status = "systemctl show -P StatusText weftd@more"
        self.assertIn("waiting for the MGS", self.sh(status))
        self.sh(f"systemctl start weftd@scratch; until {status} | grep serving; do sleep 1; done")
        self.assertIn("OST2", self.sh("weftctl status --mgs 192.0.2.1"))

    def test_8b_an_automount_outlasts_a_server_that_is_late(self) -> None:
        self.sh("sed -i s/nofail/nofail,x-systemd.automount/ /etc/fstab; systemctl daemon-reload\n"
                "systemctl stop weftd@scratch; systemctl start scratch.automount; ! ls /scratch")
        self.assertIn("last-words", self.sh("systemctl start weftd@scratch; ls /scratch"))
        self.sh("systemctl stop scratch.mount scratch.automount")

    def test_9_purging_stops_the_servers_and_leaves_their_data(self) -> None:
        sums = ("find /srv/d0/ost/objects /srv/d1/ost/objects /srv/*/weft.label /etc/weft "
                "-type f -exec md5sum {} + | sort")
        before = self.sh(sums)
        self.sh("dpkg --purge weft-server weft-client")
        self.assertEqual(self.sh("systemctl --no-legend --state=active list-units 'weft*'"), "")
        self.assertEqual(self.sh(sums), before)
        self.sh(INSTALL)
        self.sh(f"systemctl start weftd@scratch weftd@more; mount /scratch; {FIO} --verify_only")
        self.machine.shut_down("poweroff")
