"""One array's audio in, events out."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from beamscribe.devices import InputError, Samples
from beamscribe.streaming.events import Done, Event, Level, Notice
from beamscribe.streaming.frontend import FrontEnd, Output
from beamscribe.streaming.language import Language
from beamscribe.streaming.recognition.transcriber import Transcriber
from beamscribe.streaming.settings import USUAL_PAUSE, StreamSettings
from beamscribe.streaming.signals import Monitored, Routed

_BLOCKS_AHEAD = 40
"""In a file's half seconds, more than the model's longest window."""
_BRIDGED_SECONDS = 0.3
"""A shorter gap is filled with silence, so that it does not end an utterance."""


class Stream:
    """Made by `Recognizer.stream`. Call it from one thread at a time.

    Controls take effect after the audio that has been fed so far.
    """

    def __init__(
        self, front_end: FrontEnd, transcriber: Transcriber, language: Language, settings: StreamSettings
    ) -> None:
        self._front_end, self._transcriber, self._language = front_end, transcriber, language
        self.settings, self.rate, self.channels = settings, front_end.rate, front_end.channels
        self.muted = self._finished = False
        self.monitor: Callable[[Monitored], None] | None = None
        """Is given the beam and the microphones, for people to listen to."""
        self.observer: Callable[[float, Samples], None] | None = None
        """Is given each piece of audio that is not muted, with the time of its start."""
        self._fit_pause()

    @property
    def seconds(self) -> float:
        """The time that the stream has reached."""
        return self._front_end.seconds

    @property
    def backlog(self) -> float:
        """Seconds of speech that wait for the model. With the inline executor it is always 0."""
        return self._transcriber.backlog

    @property
    def is_waiting(self) -> bool:
        """Whether a final, or a step towards one, waits for the model."""
        return self._transcriber.is_waiting

    @property
    def levels(self) -> list[Level]:
        return self._front_end.health.levels

    def feed(self, audio: ArrayLike) -> list[Event]:
        """Take in (samples, channels) audio of any length: floats with full scale at 1, or signed integers."""
        return self._take(self._enhance(audio))

    def feed_all(self, blocks: Iterable[ArrayLike]) -> Iterator[Event]:
        """The events of `feed` on each block. Another thread reads and enhances them, so the model never waits.

        Make no other call until it ends, as the front end is ahead of the events.
        """
        enhanced = (list(self._enhance(block)) for block in blocks)
        pool = ThreadPoolExecutor(1, "front-end")
        coming = deque(pool.submit(next, enhanced, None) for _ in range(_BLOCKS_AHEAD))
        try:
            while (outputs := coming.popleft().result()) is not None:
                coming.append(pool.submit(next, enhanced, None))
                yield from self._take(outputs)
        finally:
            pool.shutdown(cancel_futures=True)

    def poll(self) -> list[Event]:
        """The events of model work that has ended in the background since the last call."""
        return self._take(())

    def flush(self) -> list[Event]:
        """End the utterances in progress."""
        return self._take(self._front_end.drain())

    def skip(self, seconds: float) -> list[Event]:
        """End the utterances in progress, and move the clock on."""
        return self._take(self._front_end.drain(skip=self._samples_in(seconds)))

    def gap(self, seconds: float) -> list[Event]:
        """Say that audio was lost here, so that later times stay true."""
        at, lost = self.seconds, self._samples_in(seconds)
        message = (
            f"Audio was lost from {at:.2f} s to {at + seconds:.2f} s. If this recurs, check the load and the cables."
        )
        warning = Notice(type="warning", code="audio_lost", message=message)
        if seconds < _BRIDGED_SECONDS:
            return [warning, *self.feed(np.zeros((lost, self.channels), np.float32))]
        return [warning, *self.skip(seconds)]

    def expect(self, grammar: str | None = None, phrases: str | Sequence[str] | None = None) -> None:
        """Replace the grammar or the phrases, given as text, from the next utterance. Empty text removes one."""
        self._language = self._language.changed(grammar, phrases)
        self._transcriber.expect(self._language.decoder)
        self._fit_pause()

    def steer(self, **directions: Any) -> None:
        """Change `look`, `ignore` or both. `look=None` listens all round again."""
        if unknown := directions.keys() - {"look", "ignore"}:
            raise InputError(f"Steering takes `look` and `ignore`, not {', '.join(sorted(unknown))}.")
        settings = self.settings.updated(directions)
        self._front_end.steer(settings)
        self.settings = settings

    def mute(self, muted: bool = True) -> list[Event]:
        """While muted, audio moves the clock on and is otherwise discarded."""
        self.muted = muted
        return self.flush() if muted else []

    def finish(self) -> list[Event]:
        """The last finals, then `Done`. It waits for the model."""
        if self._finished:
            return []
        self._finished = True
        return [*self.flush(), *self._transcriber.poll(wait=True), Done(duration=self.seconds)]

    def abandon(self) -> list[Event]:
        """End at once, without the model. The utterances in progress are rejected."""
        self._finished = True
        return [*self._transcriber.cancel()]

    def _fit_pause(self) -> None:
        """A grammar would reject both halves of a sentence that was cut, so it is never hurried."""
        usual = USUAL_PAUSE if self._language.decoder.language.closed else self._transcriber.free_pause
        self._front_end.end_after(self.settings.endpoint.pause or usual)

    def _samples_in(self, seconds: float) -> int:
        if not (math.isfinite(seconds) and seconds >= 0):
            raise InputError(f"A gap lasts a number of seconds from 0 up, not {seconds}.")
        return round(seconds * self.rate)

    def _enhance(self, audio: ArrayLike) -> Iterator[Output]:
        if self._finished:
            raise InputError("This stream has finished. Open another for more audio.")
        samples, began = np.asarray(audio), self.seconds
        if self.muted:
            yield from self._front_end.drain(skip=len(samples))
            return
        self._front_end.monitor = self.monitor
        yield from self._front_end.push(samples)
        if self.observer:
            self.observer(began, samples)

    def _take(self, outputs: Iterable[Output]) -> list[Event]:
        events: list[Event] = []
        for output in outputs:
            if isinstance(output, Routed):
                self._transcriber.push(output)
                events += self._transcriber.poll()
            else:
                events.append(output)
        return [*events, *self._transcriber.poll(), *self._transcriber.partials()]
