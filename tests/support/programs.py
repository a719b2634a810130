"""Other processes: the system's programs, and the product's own commands."""

import contextlib
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BEAMSCRIBE = [sys.executable, "-m", "beamscribe.cli"]


def need(program):
    return shutil.which(program) or shutil.which(program, path="/usr/sbin") or pytest.skip(f"needs {program}")


def beamscribe(*arguments, **options):
    done = subprocess.run([*BEAMSCRIBE, *map(str, arguments)], capture_output=True, timeout=300, **options)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


class Process(contextlib.AbstractContextManager):
    """A program whose output, and errors, can be waited for."""

    def __init__(self, *command, **options):
        self.popen = subprocess.Popen(
            [*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
        )
        self.seen, self._lines = [], queue.Queue()
        threading.Thread(
            target=lambda: [*map(self._lines.put, self.popen.stdout), self._lines.put(None)], daemon=True
        ).start()

    def until(self, part):
        while (line := self._lines.get(timeout=120)) is not None:
            self.seen.append(line)
            if part in line:
                return line
        pytest.fail(f"it ended without printing {part!r}: {''.join(self.seen)}")

    def __exit__(self, *_):
        self.popen.terminate()
        try:
            self.popen.wait(15)
        finally:
            self.popen.kill()


def serving(*arguments, port=0, **options):
    """A `beamscribe serve` that is ready, with its `address`."""
    process = Process(*BEAMSCRIBE, "serve", "--port", port, *arguments, **options)
    with contextlib.ExitStack() as stack:
        stack.enter_context(process)
        process.address = process.until("Ready at").split("http://")[1].split("/")[0]
        stack.pop_all()
    return process
