"""One array's audio in, events out."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from beamscribe.devices import Array, InputError
from beamscribe.models.acoustic import AcousticModel
from beamscribe.streaming.events import Done, Event, Notice
from beamscribe.streaming.frontend import FrontEnd, Output
from beamscribe.streaming.recognition.executors import Executor
from beamscribe.streaming.recognition.transcriber import Transcriber
from beamscribe.streaming.settings import StreamSettings
from beamscribe.streaming.signals import Routed

_BRIDGED_SECONDS = 0.3
"""A shorter gap is filled with silence, so that it does not end an utterance."""


class Stream:
    """Made by `Recognizer.stream`. Call it from one thread at a time.

    Controls take effect after the audio that has been fed so far.
    """

    def __init__(
        self,
        model: AcousticModel,
        settings: StreamSettings,
        array: Array | None,
        rate: int,
        channels: int,
        executor: Executor,
        wake: Callable[[], None],
    ) -> None:
        self.settings, self.rate, self.channels = settings, rate, channels
        self._front_end = FrontEnd(settings, array, rate, channels)
        self._transcriber = Transcriber(model, settings, executor, wake)
        self._muted = self._finished = False

    @property
    def backlog(self) -> float:
        """Seconds of speech that wait for the model. With the inline executor it is always 0."""
        return self._transcriber.backlog

    def feed(self, audio: ArrayLike) -> list[Event]:
        """Take in (samples, channels) audio of any length: floats with full scale at 1, or signed integers."""
        if self._finished:
            raise InputError("This stream has finished. Open another for more audio.")
        if self._muted:
            return self._take(self._front_end.drain(skip=len(np.asarray(audio))))
        return self._take(self._front_end.push(audio))

    def poll(self) -> list[Event]:
        """The events of model work that has ended in the background since the last call."""
        return self._take(())

    def flush(self) -> list[Event]:
        """End the utterances in progress."""
        return self._take(self._front_end.drain())

    def gap(self, seconds: float) -> list[Event]:
        """Say that audio was lost here, so that later times stay true."""
        if not (math.isfinite(seconds) and seconds >= 0):
            raise InputError(f"A gap lasts a number of seconds from 0 up, not {seconds}.")
        at, lost = self._front_end.seconds, round(seconds * self.rate)
        message = f"Audio was lost from {at:.2f} s to {at + seconds:.2f} s. If this recurs, lighten the machine's load."
        warning = Notice(type="warning", code="audio_lost", message=message)
        if seconds < _BRIDGED_SECONDS:
            return [warning, *self.feed(np.zeros((lost, self.channels), np.float32))]
        return [warning, *self._take(self._front_end.drain(skip=lost))]

    def steer(self, **directions: Any) -> None:
        """Change `look`, `ignore` or both. `look=None` listens all round again."""
        if unknown := directions.keys() - {"look", "ignore"}:
            raise InputError(f"Steering takes `look` and `ignore`, not {', '.join(sorted(unknown))}.")
        settings = self.settings.updated(directions)
        self._front_end.steer(settings)
        self.settings = settings

    def mute(self, muted: bool = True) -> list[Event]:
        """While muted, audio moves the clock on and is otherwise discarded."""
        self._muted = muted
        return self.flush() if muted else []

    def finish(self) -> list[Event]:
        """The last finals, then `Done`. It waits for the model."""
        if self._finished:
            return []
        self._finished = True
        return [*self.flush(), *self._transcriber.poll(wait=True), Done(duration=self._front_end.seconds)]

    def abandon(self) -> None:
        """Stop the model's work for a stream whose results nobody will read."""
        self._finished = True
        self._transcriber.cancel()

    def _take(self, outputs: Iterable[Output]) -> list[Event]:
        events: list[Event] = []
        for output in outputs:
            if isinstance(output, Routed):
                self._transcriber.push(output)
                events += self._transcriber.poll()
            else:
                events.append(output)
        return [*events, *self._transcriber.poll(), *self._transcriber.partials()]
