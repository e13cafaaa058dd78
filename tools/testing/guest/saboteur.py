# SPDX-License-Identifier: GPL-2.0-or-later
"""saboteur.py cut|crash PLACE...: a proxy for weftd, which runs on the server node.

After a line on its input it strikes once at each step of the protocol, at each of the places
`before`, `inside` and `after` the step's frame: it cuts the connection, or first kills and starts
weftd. Every later line brings the steps so far, as JSON, and ends that.
"""

import json
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress

HEADER = struct.Struct("<4xBBHI4xQ4xI16x")
REQUEST, REPLY, PING = 6, 7, 10
BULK_IN, SESSION, BATCH = 0x4, 0x20, 0x2a
CALLER = 1

struck, lock, armed = set(), threading.Lock(), threading.Event()


def step_of(kind, opcode, body):
    """The frame's type, its opcode, and a session's verb or a batch's first change."""
    place = 0
    while kind == REQUEST and opcode in (SESSION, BATCH) and place < len(body):
        record, fixed, tail = struct.unpack_from("<HHI", body, place)
        if record != CALLER:
            return kind, opcode, body[place + 8] if opcode == SESSION else record
        place += 8 + fixed + (tail + 7) // 8 * 8
    return kind, opcode, 0


def place_to_strike(step):
    with lock:
        for place in sys.argv[2:] if armed.is_set() and step[0] < PING else []:
            if (*step, place) not in struck:
                struck.add((*step, place))
                return place
    return None


def relay(source, sink, requests):
    with suppress(OSError), source.makefile("rb") as stream:
        while len(header := stream.read(HEADER.size)) == HEADER.size:
            kind, flags, opcode, body_size, number, bulk_size = HEADER.unpack(header)
            frame = header + stream.read(body_size + (0 if flags & BULK_IN else bulk_size))
            step = step_of(kind, opcode, frame[HEADER.size:][:body_size])
            if kind == REQUEST:
                requests[number] = step
            elif kind == REPLY:
                step = (REPLY, *requests.pop(number)[1:])
            place = place_to_strike(step)
            sink.sendall(frame[:{"before": 0, "inside": len(frame) * 3 // 4}.get(place)])
            if place and sys.argv[1] == "crash":
                with lock:
                    subprocess.run(["rig", "restart", "--kill"], check=True)
            if place:
                break
    for end in source, sink:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


def accept(listener):
    while True:
        client, requests = listener.accept()[0], {}
        try:
            server = socket.create_connection(("192.0.2.1", 7988))
        except OSError:
            client.close()
            continue
        for source, sink in (client, server), (server, client):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=relay, args=(source, sink, requests), daemon=True).start()


if __name__ == "__main__":
    threading.Thread(target=accept, args=[socket.create_server(("192.0.2.1", 7000))],
                     daemon=True).start()
    print("ready", flush=True)
    sys.stdin.readline()
    armed.set()
    print("armed", flush=True)
    for _ in sys.stdin:
        with lock:
            armed.clear()
            print(json.dumps(sorted(struck)), flush=True)
