# SPDX-License-Identifier: GPL-2.0-or-later
"""A running filesystem for the tests of weftctl's commands."""

import json
import os
import socket
from http.client import HTTPConnection

from daemons import PATIENCE, ServerTest
from wire import Client

# An escape sequence, a C1 control, a line's end, a quote, a backslash and a byte that is no UTF-8.
HOSTILE = b'\x1b[2J\xc2\x9b\n"\\\xff\t$(x)'
SHOWN = r'\x1b[2J\xc2\x9b\x0a"\\\xff\x09$(x)'


def only_in_full(test):
    """Leaves a slow test to make test-full. One that was skipped would fail."""
    return test if os.environ.get("WEFT_FULL") else None


def get(address, path):
    connection = HTTPConnection(address, timeout=PATIENCE)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


class ClusterTest(ServerTest):
    """The MGS has the MDT and OST0."""

    def setUp(self):
        super().setUp()
        (self.top / "scratch.key").chmod(0o600)
        self.format_meta()
        self.format_ost("d0")
        self.mgs = self.start(*self.mgs_options(), "meta", "d0")

    def mgs_options(self):
        return []

    def add_server(self, *arguments, **options):
        self.format_ost("d1", mgs=self.mgs.address)
        return self.start(*arguments, "d1", **options)

    def restart(self, *arguments):
        self.mgs.stop()
        self.mgs = self.start(*arguments, "meta", "d0", listen=self.mgs.address)

    def words(self, line, *more, key="scratch"):
        return [*line.split(), *more, "--fs", "scratch", "--mgs", self.mgs.address, "--key",
                f"{key}.key"]

    def ctl(self, *line, **key):
        return self.weftctl(*self.words(*line, **key))

    def json(self, *line, **key):
        text = self.ctl(*line, "--json", **key)
        self.assertTrue(text.isascii())
        return json.loads(text)

    def table(self, *line, **key):
        return [row.split() for row in self.ctl(*line, **key).splitlines()]

    def refuses(self, status, words, *line, **key):
        return self.fails(status, words, "weftctl", *self.words(*line, **key))

    def refuses_all(self, *cases):
        for case in cases:
            with self.subTest(case):
                self.assertEqual(self.refuses(*case), "")

    def new_key(self, name):
        (self.top / f"{name}.key").touch(0o600)
        (self.top / f"{name}.key").write_text(os.urandom(32).hex())

    def add_key(self, name, *options, **key):
        self.new_key(name)
        self.ctl(f"key add {name} {name}.key", *options, **key)

    def client(self, key="scratch", server=None, **options):
        client = Client((server or self.mgs).address, (self.top / f"{key}.key").read_text(),
                        **options)
        self.addCleanup(client.socket.close)
        return client

    def denied(self, error, call, *arguments, **options):
        with self.assertRaises(OSError) as caught:
            call(*arguments, **options)
        self.assertEqual(os.strerror(caught.exception.errno or 0), os.strerror(error))
