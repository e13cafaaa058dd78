# SPDX-License-Identifier: GPL-2.0-or-later
"""Random steps through two mounts must give what tmpfs gives. See tools/testing/model.

WEFT_SEED and WEFT_STEPS choose another run.
"""

import os
import subprocess
import tempfile

from cluster import FULL, MIB, TwoMountTest, run

STEPS = int(os.environ.get("WEFT_STEPS", 20000 if FULL else 1000))


class Model(TwoMountTest):
    def agree(self, seed, stripe_size, *borders):
        with tempfile.TemporaryDirectory(dir="/dev/shm") as reference:
            numbers = [os.environ.get("WEFT_SEED", seed), STEPS, stripe_size, *borders]
            result = subprocess.run(["weft-model", reference, self.a, self.b, *map(str, numbers)],
                                    capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_small_stripes(self):
        run("weft", "setstripe", *"-E 192K -c 1 -S 64K -E 832K -c 3 -E eof -c -1".split(), self.a)
        self.agree(1, 64 << 10, 192 << 10, 832 << 10)

    def test_built_in_layout(self):
        self.agree(2, MIB, 8 * MIB, 1024 * MIB)
