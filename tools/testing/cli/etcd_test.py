# SPDX-License-Identifier: GPL-2.0-or-later
"""The MGT in etcd: several MGSs, their failures and etcd's, the move, and TLS."""

import errno
import itertools
import os
import shutil
import signal
import socket
import ssl
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from backups import MGT, Backup, record
from cluster import only_in_full
from daemons import PATIENCE, ServerTest, wait_until
from etcd import Etcd, Proxy
from wire import OST0, Client

GET_MAP, REGISTER, GET_SETTINGS, PUT_SETTINGS, SET_TARGET = range(0x10, 0x15)
MAP_QUERY, MAP, TARGET, INTERFACE, SETTINGS = range(0x10, 0x15)
WAIT, DRAINING, ANY_OST = 1, 1, OST0 | 0xffff
LOST = "as an MGS does while it has lost etcd"


def ip(text):
    return socket.inet_pton(socket.AF_INET6, f"::ffff:{text}")


def target(number, uuid=bytes(16), version=0, flags=0, host="127.0.0.1"):
    """Nothing listens at its address."""
    return record(TARGET, struct.pack("<16sQIII4x", uuid, version, number, 1, flags),
                  ip(host) + struct.pack("<HB5x", 1, 1))


def settings(version, filler=b""):
    return record(SETTINGS, struct.pack("<Q8x", version)) + record(0x7fff, b"", filler)


class Asker:
    """Speaks to one MGS. As a mount does, it asks again when that hangs up."""

    def __init__(self, mgs, key):
        self.address, self.key = mgs.address, key

    def once(self, opcode, body=b"", meanwhile=lambda: None, **bulk):
        client = Client(self.address, self.key)
        with client.socket:
            client.submit(MGT, opcode, body, **bulk)
            meanwhile()
            return client.answer()

    def call(self, *request, **options):
        def attempt():
            try:
                return self.once(*request, **options)
            except ConnectionError:
                return None
        return wait_until(attempt)

    def register(self, more=b"", **entry):
        body = record(MAP, bytes(56)) + target(ANY_OST, os.urandom(16), **entry) + more
        version, number = struct.unpack_from("<16xQI", self.call(REGISTER, body)[0][TARGET])
        return number, version

    def flag(self, number, flags):
        try:
            self.call(SET_TARGET, target(number, flags=flags))
        except OSError as error:
            return error.errno
        return 0

    def map(self, since=0, flags=0, **options):
        """Its version, and each OST's version, flags and first IP address."""
        osts, more = {}, True
        while more:
            found, bulk = self.call(GET_MAP, record(MAP_QUERY, struct.pack("<QI4x", since, flags)),
                                    room=1 << 20, **options)
            since, more = struct.unpack_from("<Q40xI", found[MAP])
            at = 0
            while at < len(bulk):
                size, version, number, state = struct.unpack_from("<4xI16xQI4xI", bulk, at)
                if number >= OST0:
                    osts[number] = version, state, bulk[at + 48:at + 48 + min(size, 16)]
                at += 48 + size
        return since, osts

    def settings(self):
        return self.call(GET_SETTINGS, record(MAP_QUERY, bytes(16)), room=256 << 10)[1]


class EtcdTest(ServerTest):
    """While etcd elects a leader, a program may complain and yet succeed."""

    def setUp(self):
        super().setUp()
        (self.top / "scratch.key").chmod(0o600)
        self.prefix = f"/{self.top.name}"
        self.keys = f"{self.prefix}/scratch:"

    def succeeds(self, *arguments):
        result = self.run_program("weftctl", *arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def place(self, *urls):
        return ["--etcd", ",".join(urls or self.etcd.urls), "--etcd-prefix", self.prefix]

    def format_mgs(self, name, *more, urls=(), fs="scratch"):
        return self.succeeds("format", "--fs", fs, "--mgt", *self.place(*urls), *more, name)

    def start_mgs(self, name, *more, **options):
        self.format_mgs(name, *more, **options)
        return self.start(name)

    def words(self, line, *mgss, timeout=PATIENCE):
        return [*line.split(), "--key", "scratch.key", "--timeout", str(timeout), "--mgs",
                ",".join(mgs.address for mgs in mgss)]

    def ctl(self, line, *mgss):
        return self.succeeds(*self.words(line, *mgss))

    def pools(self, *mgss):
        return [row.split()[0] for row in self.ctl("pool list", *mgss).splitlines()[1:]]

    def mgss(self, mgs):
        return [entry["addresses"][0] for entry in self.status(mgs)["targets"]
                if entry["kind"] == "MGT"]

    def asker(self, mgs):
        return Asker(mgs, (self.top / "scratch.key").read_text())

    def cannot_start(self, words, *arguments, key="scratch.key"):
        self.fails(1, words, "weftd", "--key", key, "--listen", "127.0.0.1:0", *arguments)


class Shared(EtcdTest):
    @classmethod
    def setUpClass(cls):
        cls.etcd = cls.enterClassContext(Etcd(3))

    def setUp(self):
        super().setUp()
        self.etcd.revive()

    def proxy(self):
        return self.enterContext(Proxy(self.etcd.urls[0]))

    def test_two_mgss_serve_one_map(self):
        self.assertEqual(self.format_mgs("a", "--mdt"), "")
        self.assertIn("b joins filesystem scratch", self.format_mgs("b"))
        a, b = self.start("a"), self.start("b")
        self.format_ost("d0", mgs=b.address)
        self.start("d0")
        self.assertEqual(self.targets(a), {"MGT": True, "MDT0": True, "OST0": True})
        wait_until(lambda: self.mgss(a) == [a.address, b.address])
        wait_until(lambda: self.mgss(b) == [b.address, a.address])
        self.ctl("pool new flash", a)
        self.assertEqual(self.pools(b), ["flash"])

        version, _ = self.asker(a).map()
        news = wait_until(lambda: self.asker(a).map(version, WAIT,
                                                    meanwhile=self.asker(b).register)[1])
        self.assertEqual(news[OST0 + 1][0], version + 1)

        self.fails(1, "leave out --mdt", "weftctl", "format", "--fs", "scratch", "--mgt", "--mdt",
                   *self.place(), "c")
        self.assertEqual(self.contents("c"), {})
        self.assertEqual(self.format_mgs("other", fs="scratch2"), "")
        self.assertEqual(list(self.etcd.keys(f"{self.prefix}/scratch2:")), ["head"])

    def test_changes_through_both_at_once(self):
        askers = [self.asker(self.start_mgs(name)) for name in "ab"]
        with ThreadPoolExecutor(8) as pool:
            given = dict(pool.map(lambda asker: asker.register(), askers * 16))
            self.assertEqual(sorted(given), list(range(OST0, OST0 + 32)))
            self.assertEqual(sorted(given.values()), list(range(3, 3 + 32)))
            errors = pool.map(lambda asker, ost: asker.flag(ost, DRAINING), askers * 16, given)
            self.assertEqual(sorted(errors), [0] * 31 + [errno.ENOSPC])
        self.assertEqual(askers[0].map(), askers[1].map())
        self.assertEqual(askers[0].map()[0], 2 + 32 + 31)

    def test_a_target_beside_one_mgs_is_not_beside_the_other(self):
        a, b = (self.asker(self.start_mgs(name)) for name in "ab")
        b.register(record(INTERFACE, ip("192.0.2.9") + bytes([120]) + bytes(7)), host="0.0.0.0")
        self.assertEqual(b.map()[1][OST0][2], ip("127.0.0.1"))
        self.assertEqual(a.map()[1][OST0][2], ip("192.0.2.9"))

    def test_an_mgs_and_a_member_are_killed(self):
        a, b = self.start_mgs("a"), self.start_mgs("b")
        both = f"{a.address},{b.address}"
        self.weftctl("format", "--fs", "scratch", "--mdt", "--mgs", both, "meta")
        self.start("meta")
        a.stop(signal.SIGKILL)
        self.etcd.kill(0)
        self.format_ost("d0", mgs=both)
        self.start("d0")
        # It ends when the MDT has heard of it.
        self.ctl("pool new flash", a, b)
        self.assertEqual(self.pools(self.start("a")), ["flash"])

    @only_in_full
    def test_an_mgs_is_listed_while_it_lives(self):
        proxy = self.proxy()
        a, b, c = self.start_mgs("a"), self.start_mgs("b"), self.start_mgs("c", urls=[proxy.url])
        wait_until(lambda: len(self.mgss(a)) == 3)
        b.stop(signal.SIGKILL)
        proxy.cut()
        wait_until(lambda: len(self.etcd.keys(f"{self.keys}servers/")) == 1)
        proxy.mend()
        wait_until(lambda: self.mgss(a) == [a.address, c.address])

    @only_in_full
    def test_a_member_freezes(self):
        a = self.start_mgs("a", "--mdt")
        self.etcd.running[0].send_signal(signal.SIGSTOP)
        self.addCleanup(self.etcd.kill, 0)
        self.assertEqual(self.asker(a).register()[0], OST0)

    def test_weftd_stops_while_etcd_is_silent(self):
        proxy, asked, ended = self.proxy(), threading.Event(), threading.Event()
        self.addCleanup(ended.set)
        mgs = self.start_mgs("a", "--mdt", urls=[proxy.url])

        def stall(request, forward):
            asked.set()
            ended.wait()
        proxy.meddle = stall
        self.assertTrue(asked.wait(PATIENCE))
        mgs.stop()

    def test_the_quorum_is_lost_and_regained(self):
        self.format_mgs("a", "--mdt")
        self.format_ost("d0")
        a, b = self.start("a", "d0"), self.start_mgs("b")
        self.etcd.kill(1, 2)
        self.format_ost("d1", mgs=f"{a.address},{b.address}")
        late = self.launch("d1")
        late.says(f"waiting for the MGS .*{LOST}")
        client = Client(a.address, (self.top / "scratch.key").read_text())
        with client.socket, client:
            client.create(b"meanwhile")
            client.write(99, b"data")
            self.assertEqual(client.read(99, 4), b"data")
        wait_until(lambda: LOST in self.run_program(
            "weftctl", *self.words("status", a, timeout=1)).stderr)
        b.stop()
        b = self.launch("b")
        b.says("waiting for the MGS")

        self.etcd.revive()
        self.assertEqual(late.ready().targets, "OST1")
        self.assertEqual(list(self.targets(b.ready())), ["MGT", "MDT0", "OST0", "OST1"])

    def test_clients_leave_an_mgs_that_has_lost_etcd(self):
        proxy = self.proxy()
        a, b = self.start_mgs("a", urls=[proxy.url]), self.start_mgs("b")
        self.weftctl("format", "--fs", "scratch", "--mdt", "--mgs", f"{a.address},{b.address}", "m")
        self.start("m")
        proxy.cut()
        self.ctl("pool new flash", a, b)
        with self.assertRaises(ConnectionError):
            self.asker(a).once(GET_MAP, record(MAP_QUERY, bytes(16)), room=4096)
        proxy.mend()
        self.assertEqual(self.pools(a), ["flash"])

    @only_in_full
    def test_targets_start_beside_an_mgs_that_has_lost_etcd(self):
        proxy, b = self.proxy(), self.start_mgs("b")
        self.format_mgs("a", "--mdt", urls=[proxy.url])
        self.format_ost("d0")
        proxy.cut()
        a = self.start("--mgs", b.address, "a", "d0")
        self.assertEqual(self.targets(b), {"MGT": True, "MDT0": True, "OST0": True})
        proxy.mend()
        wait_until(lambda: self.mgss(b) == [b.address, a.address])

    def test_a_change_whose_answer_is_lost_takes_effect_once(self):
        proxy = self.proxy()
        a = self.asker(self.start_mgs("a", urls=[proxy.url]))
        b = self.asker(self.start_mgs("b"))

        def lose_an_answer(change, meanwhile):
            done = threading.Event()

            def meddle(request, forward):
                reply = forward()
                if b'"MOD"' not in request or b"succeeded" not in reply:
                    return reply
                proxy.mend()
                meanwhile()
                done.set()
            proxy.meddle = meddle
            result = change()
            self.assertTrue(done.wait(PATIENCE))
            return result

        self.assertEqual(lose_an_answer(a.register, b.register), (OST0, 3))
        self.assertEqual(b.map()[0], 4)
        self.assertEqual(lose_an_answer(lambda: a.flag(OST0, DRAINING), lambda: b.flag(OST0, 0)), 0)
        self.assertEqual(b.map()[1][OST0][:2], (6, 0))
        lose_an_answer(lambda: a.call(PUT_SETTINGS, bulk=settings(1)),
                       lambda: b.call(PUT_SETTINGS, bulk=settings(2)))
        self.assertEqual(a.settings(), settings(2))

    def test_a_change_that_etcd_refuses_holds_up_no_reader(self):
        proxy = self.proxy()
        mgs = self.start_mgs("a", urls=[proxy.url])
        asker, refusal = self.asker(mgs), b'{"error":"full","message":"no room","code":8}'
        proxy.meddle = lambda request, forward: refusal if b"request_put" in request else forward()
        with self.assertRaises(ConnectionError):
            asker.once(PUT_SETTINGS, bulk=settings(1))
        self.assertEqual(asker.map(), (2, {}))
        proxy.mend()
        asker.call(PUT_SETTINGS, bulk=settings(1))
        self.assertEqual(asker.settings(), settings(1))

    def test_garbled_answers_are_outlived(self):
        proxy = self.proxy()
        mgs = self.start_mgs("a", urls=[proxy.url])
        asker = self.asker(mgs)
        asker.register()
        before = asker.map()
        swaps = [(b"{", b"<"), (b'"header"', b'"x"'), (b'"responses"', b'"x"'),
                 (b'"kvs":[', b'"kvs":[7,'), (b'"value":"', b'"value":"!'),
                 (b'"value":"', b'"value":"AAAA'), (b'"value":', b'"value":[],"x":'),
                 (b'"mod_revision":"', b'"mod_revision":"-'),
                 (b'"mod_revision":"', b'"mod_revision":"' + b"9" * 30),
                 (b'"response_range":{', b'"response_range":{"more":true,')]

        def meddle(request, forward):
            return forward().replace(*swaps.pop()) if swaps and b"_range" in request else forward()
        proxy.meddle = meddle
        while swaps:
            self.assertEqual(asker.map(), before)
        self.assertEqual(asker.map(), before)
        mgs.says("its answer is malformed")

    def test_a_map_that_is_not_right_is_not_served(self):
        a = self.start_mgs("a")
        older = self.etcd.keys(self.keys)
        self.asker(a).register()
        self.etcd.delete(f"{self.keys}entries/")
        for name, value in older.items():
            self.etcd.put(self.keys + name, value)
        a.says("older than one that this MGS has served")
        a.stop()

        head = older["head"]
        for value, words in [(head[:72] + b"\x80" + head[73:], "has a newer format"),
                             (head[:96] + b"\2" + head[97:], "is damaged"),
                             (head[:24] + bytes(16) + head[40:], "another filesystem")]:
            self.etcd.put(f"{self.keys}head", value)
            self.cannot_start(words, "a")
        self.etcd.delete(f"{self.keys}head")
        self.cannot_start("it has no map of this filesystem", "a")
        self.fails(1, "it has keys, but no map", "weftctl", "format", "--fs", "scratch", "--mgt",
                   *self.place(), "b")

    def test_a_removed_key_starts_no_mgs(self):
        a = self.start_mgs("a", "--mdt")
        self.format_mgs("b")
        for name in "second", "stranger":
            self.weftctl("keygen", f"{name}.key")
        self.ctl("key add second second.key", a)
        self.cannot_start("not one of the filesystem's full keys", "b", key="stranger.key")

    def embedded(self):
        self.format_meta()
        self.format_ost("d0")
        mgs = self.start("meta", "d0")
        self.ctl("pool new flash", mgs)
        return mgs

    def saved_map(self, mgs):
        """But for the addresses, which a restart changes."""
        self.ctl("backup saved", mgs)
        entries = Backup((self.top / "saved").read_bytes()).entries[MGT]
        return entries.pop(b"h")[16:], entries.pop(b"s"), {
            name: value[:24] + value[32:48] for name, value in entries.items()}

    def test_move_backup_and_restore(self):
        mgs = self.embedded()
        before = self.saved_map(mgs)
        self.fails(1, "in use", "weftctl", "move-mgt", *self.place(), "meta")
        mgs.stop()
        self.fails(1, "d0 has no MGT", "weftctl", "move-mgt", *self.place(), "d0")
        self.succeeds("move-mgt", *self.place(), "meta")
        self.assertEqual(self.contents("meta/mgt"), {})
        self.assertEqual((self.top / "meta/weft.label").read_bytes()[16], 1)  # a required feature
        self.succeeds("move-mgt", *self.place(*self.etcd.urls[::-1]), "meta")
        mgs, second = self.start("meta", "d0"), self.start_mgs("b")
        self.assertEqual(self.saved_map(second), before)
        mgs.stop()
        second.stop()

        self.weftctl("restore", "saved", "restored")
        mgs = self.start("restored", "d0")
        self.assertEqual(self.pools(mgs), ["flash"])
        mgs.stop()
        self.etcd.delete(f"{self.keys}servers/")
        there = self.etcd.keys(self.keys)
        self.fails(1, "it has a map already", "weftctl", "move-mgt", *self.place(), "restored")
        self.assertEqual(self.etcd.keys(self.keys), there)
        self.etcd.delete(self.keys)
        self.succeeds("move-mgt", *self.place(), "restored")
        self.assertEqual(self.saved_map(self.start("restored", "d0")), before)

    @only_in_full
    def test_a_move_that_is_interrupted_at_each_step(self):
        self.embedded().stop()
        proxy, outcomes = self.proxy(), set()
        for step in itertools.count():
            self.prefix = f"/{self.top.name}/{step}"
            shutil.copytree(self.top / "meta", self.top / f"m{step}")
            calls = itertools.count()

            def meddle(request, forward):
                reply = forward()
                return reply if next(calls) < step else None
            proxy.meddle = meddle
            move = "move-mgt", *self.place(proxy.url), f"m{step}"
            if not self.run_program("weftctl", *move).returncode:
                break
            proxy.mend()
            head = self.etcd.keys(f"{self.prefix}/scratch:").get("head")
            is_live = bool(head) and not head[100]
            is_given_up = bool((self.top / f"m{step}/weft.label").read_bytes()[16])
            outcomes.add((is_given_up, is_live))
            if is_given_up:
                self.cannot_start("run weftctl move-mgt again", f"m{step}")
            self.succeeds(*move)
            mgs = self.start(f"m{step}", "d0")
            self.assertEqual(self.pools(mgs), ["flash"])
            mgs.stop()
        self.assertEqual(outcomes - {(True, False)}, {(False, False), (True, True)})

    def test_a_move_that_stops_before_the_map_is_live(self):
        self.embedded().stop()
        proxy = self.proxy()
        label = self.top / "meta/weft.label"
        proxy.meddle = lambda request, forward: None if label.read_bytes()[16] else forward()
        self.fails(1, "no member of etcd", "weftctl", "move-mgt", *self.place(proxy.url), "meta")
        self.cannot_start("run weftctl move-mgt again", "meta")
        self.fails(1, "a move has not ended", "weftctl", "format", "--fs", "scratch", "--mgt",
                   *self.place(), "b")
        self.succeeds("move-mgt", *self.place(), "meta")
        self.assertEqual(self.pools(self.start("meta", "d0")), ["flash"])

    @only_in_full
    def test_the_largest_map(self):
        self.weftctl("format", "--fs", "scratch", "--mgt", "--mdt", "meta")
        mgs = self.start("meta")
        self.ctl("backup saved", mgs)
        mgs.stop()
        backup = Backup((self.top / "saved").read_bytes())
        for index in range(65534):
            backup.entries[MGT][b"t" + (OST0 + index).to_bytes(4)] = target(
                OST0 + index, os.urandom(16), 100 + index)
        (self.top / "large").write_bytes(bytes(backup))
        self.weftctl("restore", "--mgt", "large", "a")
        self.succeeds("move-mgt", *self.place(), "a")
        a, b = self.asker(self.start("a")), self.asker(self.start_mgs("b"))
        self.assertEqual(a.register()[0], OST0 + 65534)
        largest = settings(1, os.urandom((256 << 10) - 32))
        a.call(PUT_SETTINGS, bulk=largest)
        self.assertEqual(b.settings(), largest)
        self.assertEqual(len(b.map()[1]), 65535)
        self.assertEqual(a.map(), b.map())


class Guarded(EtcdTest):
    def certify(self, name, *options):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/O={name}", "-keyout",
                        f"{name}.private", "-out", f"{name}.pem", *options],
                       cwd=self.top, check=True, capture_output=True)

    def test_tls(self):
        for name in "ca", "stranger":
            self.certify(name)
        for name in "member", "mgs":
            self.certify(name, "-CA", "ca.pem", "-CAkey", "ca.private", "-addext",
                         "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE")
        tls = ssl.create_default_context(cafile=self.top / "ca.pem")
        tls.load_cert_chain(self.top / "mgs.pem", self.top / "mgs.private")
        self.etcd = self.enterContext(Etcd(
            1, "--client-cert-auth", "--trusted-ca-file", self.top / "ca.pem", "--cert-file",
            self.top / "member.pem", "--key-file", self.top / "member.private", tls=tls))
        own = "--etcd-cert", "mgs.pem", "--etcd-key", "mgs.private"
        command = "weftctl", "format", "--fs", "scratch", "--mgt", *self.place()
        self.fails(1, "certificate verification failed", *command, "--etcd-ca", "stranger.pem",
                   *own, "a")
        self.fails(1, "no member of etcd", *command, "--etcd-ca", "ca.pem", "a")
        self.assertEqual(self.etcd.keys(self.keys), {})
        mgs = self.start_mgs("a", "--mdt", "--etcd-ca", "ca.pem", *own)
        self.assertEqual(self.targets(mgs), {"MGT": True, "MDT0": True})

    def test_a_password_is_used_and_never_shown(self):
        self.etcd = self.enterContext(Etcd(1, "--bcrypt-cost", "4"))
        good, bad = (self.etcd.urls[0].replace("//", f"//root:{password}@")
                     for password in ("sesame%2C", "sesame"))
        mgs = self.start_mgs("a", urls=[good])
        self.assertEqual((self.top / "a/weft.label").stat().st_mode & 0o777, 0o600)
        self.etcd.call("auth/user/add", name="root", password="sesame,")
        self.etcd.call("auth/user/grant", user="root", role="root")
        self.etcd.call("auth/enable")
        self.assertEqual(self.asker(mgs).register()[0], OST0)
        result = self.run_program("weftctl", "format", "--fs", "scratch", "--mgt",
                                  *self.place(bad), "b")
        self.assertIn("invalid user ID or password", result.stderr)
        self.etcd.kill(0)
        mgs.says(f"etcd at {self.etcd.urls[0]}: .*connect")
        self.assertNotIn("sesame", result.stderr + mgs.log.read_text())

    def test_bad_options(self):
        url = "http://127.0.0.1:1"
        for words, *options in [
                ("number 1 does not start with http", "--etcd", "me:sesame@127.0.0.1:1"),
                ("number 2 does not start with http", "--etcd", f"{url},"),
                ("is not of the form", "--etcd", "http://me:sesame,x@127.0.0.1:1"),
                ("more than a host and a port", "--etcd", f"{url}/sesame"),
                ("both a user and a password", "--etcd", "http://sesame@127.0.0.1:1"),
                ("number 17 is one too many", "--etcd", ",".join([url] * 17)),
                ("takes 1 to 2047 bytes", "--etcd", ""),
                ("unknown option --etdc ", "--etdc=http://me:sesame@127.0.0.1:1"),
                ("only letters", "--etcd", url, "--etcd-prefix", "a:b"),
                ("need --etcd", "--etcd-prefix", "a"),
                ("go together", "--etcd", url, "--etcd-cert", "scratch.key"),
                ("cannot read absent", "--etcd", url, "--etcd-ca", "absent"),
                ("is not https", "--etcd", url, "--etcd-ca", "scratch.key")]:
            with self.subTest(words):
                result = self.run_program("weftctl", "format", "--fs", "s", "--mgt", *options, "a")
                self.assertIn(words, result.stderr)
                self.assertNotIn("sesame", result.stderr)
                self.assertEqual(result.returncode, 2)
        self.fails(2, "is for an MGT", "weftctl", "format", "--fs", "s", "--ost", "--etcd", url,
                   "a")
        self.fails(2, "takes --etcd and one directory", "weftctl", "move-mgt", "a")
        self.fails(1, f"etcd at {url}: ", "weftctl", "format", "--fs", "s", "--mgt", "--etcd", url,
                   "a")
        self.assertEqual(self.contents("a"), {})
