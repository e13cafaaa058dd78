# SPDX-License-Identifier: GPL-2.0-or-later
"""A real etcd on loopback, and a proxy that can get between it and an MGS."""

import base64
import json
import os
import subprocess
import tempfile
import threading
import urllib.error
import urllib.request
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from cluster import free_address
from daemons import PATIENCE, wait_until


def encoded(data):
    return base64.b64encode(data).decode()


def post(url, body, tls=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                         urllib.request.HTTPSHandler(context=tls))
    try:
        with opener.open(url, body, PATIENCE) as reply:
            return reply.read()
    except urllib.error.HTTPError as error:
        return error.read()


class Etcd:
    def __init__(self, size, *options, tls=None):
        self.directory = tempfile.TemporaryDirectory(dir="/var/tmp")
        self.options, self.tls, self.running = options, tls, {}
        addresses = set()
        while len(addresses) < 2 * size:
            addresses.add(free_address())
        self.peers = [f"http://{addresses.pop()}" for _ in range(size)]
        self.urls = [f"{'https' if tls else 'http'}://{address}" for address in addresses]

    def __enter__(self):
        try:
            self.revive()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.kill(*self.running)
        self.directory.cleanup()

    def revive(self):
        """Starts the members that do not run, and waits until all of them serve."""
        top = Path(self.directory.name)
        cluster = ",".join(f"m{number}={peer}" for number, peer in enumerate(self.peers))
        for number, (peer, url) in enumerate(zip(self.peers, self.urls)):
            if number in self.running:
                continue
            with open(top / f"{number}.log", "a") as log:
                self.running[number] = subprocess.Popen(
                    ["etcd", "--name", f"m{number}", "--data-dir", top / f"{number}",
                     "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
                     "--listen-client-urls", url, "--advertise-client-urls", url,
                     "--initial-cluster", cluster, "--unsafe-no-fsync", *self.options],
                    stdout=log, stderr=log, env={"PATH": os.environ["PATH"]})
        for number in self.running:
            self.call("kv/range", number, key=encoded(b"-"))

    def kill(self, *numbers):
        for number in numbers:
            process = self.running.pop(number)
            process.kill()
            process.wait()

    def call(self, method, member=0, **request):
        def attempt():
            assert self.running[member].poll() is None, \
                Path(self.directory.name, f"{member}.log").read_text()
            try:
                reply = json.loads(post(f"{self.urls[member]}/v3/{method}",
                                        json.dumps(request).encode(), self.tls))
            except (OSError, HTTPException):
                return None
            return reply if "header" in reply else None
        return wait_until(attempt)

    def keys(self, prefix):
        reply = self.call("kv/range", key=encoded(prefix.encode()),
                          range_end=encoded(prefix.encode() + b"\xff"))
        return {base64.b64decode(pair["key"]).decode().removeprefix(prefix):
                base64.b64decode(pair.get("value", "")) for pair in reply.get("kvs", [])}

    def put(self, key, value):
        self.call("kv/put", key=encoded(key.encode()), value=encoded(value))

    def delete(self, prefix):
        self.call("kv/deleterange", key=encoded(prefix.encode()),
                  range_end=encoded(prefix.encode() + b"\xff"))


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/v3/watch" and (reply := self.server.meddle(
                body, lambda: post(self.server.member + self.path, body))) is not None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply)

    def log_message(self, *arguments):
        pass


class Proxy(ThreadingHTTPServer):
    """Lets no watch through. meddle(request, forward) gives each answer, or None to hang up."""

    def __init__(self, member):
        super().__init__(("127.0.0.1", 0), Relay)
        self.member, self.url = member, f"http://127.0.0.1:{self.server_port}"
        self.mend()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def mend(self):
        self.meddle = lambda request, forward: forward()

    def cut(self):
        self.meddle = lambda request, forward: None

    def handle_error(self, *arguments):
        """An MGS may give up on a call at any time."""

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
