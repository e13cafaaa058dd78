# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --no-mount --kernel 6.1
# vm-full: --no-mount --kernel 6.12
"""The ways in which a stock kernel comes to have Weft mounted."""

import os
import shutil
from pathlib import Path

from cluster import MIB, DataTest, noise, rig, run

MODULES = Path(os.environ["WEFT_MODULES"])
SYSTEM_PATH = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"}


def kernel_modules_needed():
    needed = run("modinfo", "-F", "depends", MODULES / "lnetlike/kernel/weftnet.ko",
                 MODULES / "kmod/weft.ko")
    return sorted(set(needed.replace(",", " ").split()) - {"weftnet"})


class Install(DataTest):
    def setUp(self):
        Path("/sbin/mount.weft").unlink(missing_ok=True)
        self.assertFalse(Path("/sys/module/weftnet").exists())
        self.addCleanup(rig, "unload")
        self.addCleanup(rig, "umount")

    def test_from_an_initramfs(self):
        """A root that holds only busybox, the two modules and the key."""
        root = Path("/run/initramfs")
        for directory in ("a", "b"):
            (root / directory).mkdir(parents=True)
        for file in ("/bin/busybox", "/etc/weft/scratch.key", MODULES / "kmod/weft.ko",
                     MODULES / "lnetlike/kernel/weftnet.ko"):
            shutil.copy(file, root)
        for module in kernel_modules_needed():
            run("modprobe", module)
        run("chroot", root, "/busybox", "sh", "-ec", """
            /busybox insmod weftnet.ko
            /busybox insmod weft.ko
            read -r key <scratch.key
            /busybox mount -t weft -o key=$key 192.0.2.1:/scratch /a
            /busybox mount -t weft -o key=$key 192.0.2.1:/scratch /b
            /busybox cp busybox /a/early
            """)
        self.assert_holds(root / "b/early", Path("/bin/busybox").read_bytes())
        self.assertNotIn((root / "scratch.key").read_text().strip(),
                         Path("/proc/mounts").read_text())

    def install(self):
        """The host compiles and indexes, which the guest would need minutes for."""
        staged, release = Path(os.environ["WEFT_SHARE"], "staged"), os.uname().release
        modules = staged / "lib/modules" / release
        run("on", "host", "make", "-s", "install", f"KERNEL={os.environ['WEFT_KERNEL']}",
            f"DESTDIR={staged}", "PREFIX=/usr")
        run("on", "host", "sh", "-ec", 'cd "$0"; ln -s "$1/kernel" .; cp "$1"/modules.[bo]* .',
            modules, Path("/lib/modules", release).resolve())
        run("on", "host", "depmod", "-b", staged, release)
        Path("/lib/modules", release).unlink()
        run("sh", "-ec", 'tar -cC "$0" . | tar -xC / --keep-directory-symlink', staged)

    def test_make_install(self):
        self.install()
        for page in ("man8/weftd.8", "man8/weftctl.8", "man8/mount.weft.8", "man1/weft.1"):
            self.assertIn(".TH", Path("/usr/share/man", page).read_text())
        for program in ("weftd", "weftctl", "weft"):
            self.assertIn(program, run(program, "--help", env=SYSTEM_PATH))

        run("modprobe", "weft")
        self.assertIn("\tweft\n", Path("/proc/filesystems").read_text())
        run("modprobe", "-r", "weft")
        self.assertFalse(Path("/sys/module/weftnet").exists())

        for mount in ("/mnt/a", "/mnt/b"):
            run("mount", "-t", "weft", "weft-server:/scratch", mount, env=SYSTEM_PATH)
        Path("/mnt/a/installed").write_bytes(noise(0, 2 * MIB))
        self.assert_holds("/mnt/b/installed", noise(0, 2 * MIB))
