"""Live input from a device, which is found again by name if it goes away."""

import contextlib
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from typing import Any

from beamscribe.devices.array import Array
from beamscribe.devices.errors import InputError
from beamscribe.devices.recorder import Request
from beamscribe.devices.ring import Ring
from beamscribe.devices.source import Alert, Gap, Samples

BUFFER_SECONDS = 10.0
_STALL_SECONDS = 3.0
_OPEN_SECONDS = 20.0
_RETRY_SECONDS = 0.4
_ZEROS_SECONDS = 3.0
ONLY_ZEROS = (
    "gives only zeros. Allow this program to use the microphone in the system's privacy settings, and "
    "check that the device is not muted."
)
# PortAudio's own shutdown can hang on a device that has gone.
_RECORDER = "import os; from beamscribe.devices.recorder import main; main(); os._exit(0)"


class _Recorder:
    """One run of the recording process. It is killed if it is silent past its deadline."""

    def __init__(self, request: Request) -> None:
        self.deadline = time.monotonic() + _OPEN_SECONDS
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _RECORDER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # ALSA reports every device that it probes.
        )
        assert self.process.stdin
        with contextlib.suppress(OSError), self.process.stdin as pipe:
            pickle.dump(request, pipe)
        threading.Thread(target=self._watch, name="capture-watchdog", daemon=True).start()

    def receive(self) -> Any:
        """The next message, or None once the process has ended."""
        assert self.process.stdout
        try:
            return pickle.load(self.process.stdout)
        except (EOFError, pickle.UnpicklingError):
            return None

    def close(self) -> None:
        with self.process:
            self.process.kill()

    def _watch(self) -> None:
        overdue = 0
        while self.process.poll() is None:
            time.sleep(0.2)
            # Twice running, as the reader needs a moment to catch up after this process was suspended.
            overdue = overdue + 1 if time.monotonic() > self.deadline else 0
            if overdue > 1:
                self.process.kill()


class Microphone:
    """A live source at the device's own rate. Without an `array`, a device with a known name gets its preset."""

    def __init__(self, name: str | None, array: Array | None = None, channels: int | None = None) -> None:
        self._recorder = _Recorder(Request(name, array, channels))
        if not isinstance(opened := self._recorder.receive(), Request):
            self._recorder.close()
            raise opened or InputError("The audio driver does not answer. Plug the device in again.")
        assert opened.rate
        assert opened.channels
        self._request, self.name, self.array = opened, opened.name, opened.array
        self.rate, self.channels = opened.rate, opened.channels
        self._ring = Ring(BUFFER_SECONDS, self.rate, self.channels)
        self._alerts: deque[Alert] = deque(maxlen=16)
        self._started, self._closed = False, threading.Event()
        self._heard_at, self._zeros = time.monotonic(), 0
        self._thread = threading.Thread(target=self._supervise, name="capture", daemon=True)
        self._thread.start()

    def start(self) -> None:
        self._started = True

    def read(self) -> Samples | Gap | Alert:
        # The audio from before a loss comes ahead of the news of it.
        waits = len(self._alerts) == 1 and self._alerts[0].code == "device_lost" and not self._ring.is_empty
        return self._alerts.popleft() if self._alerts and not waits else self._ring.read()

    def close(self) -> None:
        self._closed.set()
        self._recorder.process.kill()
        self._thread.join()

    def _supervise(self) -> None:
        lost = False
        while True:
            with contextlib.closing(self._recorder):
                while not self._closed.is_set() and (arrived := self._recorder.receive()) is not None:
                    if isinstance(arrived, Gap):
                        self._ring.lose(round(arrived.seconds * self.rate) * self._started)
                    elif not isinstance(arrived, Request | InputError) and len(arrived):
                        self._hear(arrived, lost)
                        lost = False
            if not lost and not self._closed.is_set():
                message = f"'{self.name}' has stopped sending audio. Check its cable; it is tried until it is back."
                self._alerts.append(Alert("device_lost", message))
            lost = True
            if self._closed.wait(_RETRY_SECONDS):
                return
            self._recorder = _Recorder(self._request)

    def _hear(self, samples: Samples, after_loss: bool) -> None:
        now = time.monotonic()
        away, self._heard_at, self._recorder.deadline = now - self._heard_at, now, now + _STALL_SECONDS
        if after_loss:
            self._alerts.append(Alert("device_restored", f"'{self.name}' is back after {away:.1f} s."))
        if not self._started:
            return
        if after_loss:
            self._ring.lose(max(0, round(away * self.rate) - len(samples)))
        self._ring.write(samples)
        before, self._zeros = self._zeros, 0 if samples.any() else self._zeros + len(samples)
        if before < _ZEROS_SECONDS * self.rate <= self._zeros:
            self._alerts.append(Alert("silent_input", f"'{self.name}' {ONLY_ZEROS}"))
