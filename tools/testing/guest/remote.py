# SPDX-License-Identifier: GPL-2.0-or-later
"""A process on the second client guest, which runs what a test sends it."""

import pickle
import select
import subprocess
import sys


class OtherGuest:
    """Calls functions in a process on client2."""

    def __init__(self):
        self.process = subprocess.Popen(["on", "client2", sys.executable, __file__],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def start(self, function, *arguments):
        pickle.dump((function, arguments), self.process.stdin)
        self.process.stdin.flush()

    def answers_within(self, seconds):
        return bool(select.select([self.process.stdout], [], [], seconds)[0])

    def result(self):
        value = pickle.load(self.process.stdout)
        if isinstance(value, Exception):
            raise value
        return value

    def __call__(self, function, *arguments):
        self.start(function, *arguments)
        return self.result()

    def close(self):
        self.process.communicate()

    def forget(self):
        """Its guest has lost power."""
        self.process.kill()
        self.process.communicate()


def serve():
    while sys.stdin.buffer.peek(1):
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            value = function(*arguments)
        except Exception as error:
            value = error
        pickle.dump(value, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
