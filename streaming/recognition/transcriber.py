"""Turns the front end's signals into utterance events.

Signals are handled strictly in order, and every decision that shapes a final rests on them and on
passes that always run. Waiting for a pass only delays the signals behind it.
"""

import abc
from collections import deque
from collections.abc import Iterator
from itertools import count

from beamscribe.models.acoustic import AcousticModel
from beamscribe.models.features import RATE
from beamscribe.models.language import Decoder
from beamscribe.streaming.events import Event, Partial, Rejected
from beamscribe.streaming.recognition.executors import Ticket
from beamscribe.streaming.recognition.utterance import Utterance
from beamscribe.streaming.settings import USUAL_PAUSE, StreamSettings
from beamscribe.streaming.signals import Audio, Offset, Onset, Pause, Routed

Steps = Iterator[Event | Ticket]
"""Events to hand on, and passes to wait for."""


class Transcriber(abc.ABC):
    """A subclass scores the audio in the way that its kind of model needs."""

    free_pause = USUAL_PAUSE
    """The seconds without speech that end an utterance of free text, unless a setting says otherwise."""

    def __init__(self, model: AcousticModel, decoder: Decoder, settings: StreamSettings) -> None:
        self._any_model, self._decoder, self._settings = model, decoder, settings
        self._signals: deque[Routed | Decoder] = deque()
        self._onsets: dict[int, int] = {}
        self._utterances: dict[int, Utterance] = {}
        self._numbers = count(1)
        self._steps: Steps = iter(())
        self._awaited: Ticket | None = None
        self._backlog = 0

    @property
    def backlog(self) -> float:
        """Seconds of speech that wait behind a pass."""
        return self._backlog / RATE

    @property
    def is_waiting(self) -> bool:
        return self._awaited is not None

    def push(self, routed: Routed) -> None:
        self._signals.append(routed)
        self._backlog += len(routed.signal.samples) if isinstance(routed.signal, Audio) else 0

    def expect(self, decoder: Decoder) -> None:
        """Use `decoder` for the utterances that begin after the signals so far."""
        if self._signals and isinstance(self._signals[-1], Decoder):
            self._signals.pop()
        self._signals.append(decoder)

    def poll(self, *, wait: bool = False) -> Iterator[Event]:
        """The events that are ready. With `wait`, those of every signal so far."""
        while self._awaited is None or wait or self._awaited.done():
            self._awaited = None
            step = next(self._steps, None)
            if isinstance(step, Ticket):
                self._awaited = step
            elif step is not None:
                yield step
            elif self._signals:
                self._steps = self._handle(self._signals.popleft())
            else:
                return

    def partials(self) -> list[Partial]:
        if not self._settings.partials or self._awaited:
            return []
        return [partial for branch in self._utterances if (partial := self._partial(branch))]

    def cancel(self) -> list[Rejected]:
        """Drop all the work in hand, and close the utterances that have begun."""
        rejections = [utterance.rejection("interrupted") for utterance in self._utterances.values()]
        self._signals.clear()
        self._utterances, self._steps, self._awaited, self._backlog = {}, iter(()), None, 0
        return rejections

    def _handle(self, item: Routed | Decoder) -> Steps:
        match item:
            case Decoder():
                self._decoder = item
            case Routed(branch, Onset(talker)):
                self._onsets[branch] = talker
            case Routed(branch, Audio() as audio):
                self._backlog -= len(audio.samples)
                if number := self._onsets.pop(branch, None):
                    self._start(branch, number, audio.start)
                    yield self._begin(branch, number, audio.start, [audio])
                self._utterances[branch].hear(audio)
                yield from self._hear(branch, audio)
            case Routed(branch, Pause()):
                yield from self._pause(branch)
            case Routed(branch, Offset()):
                yield from self._end(branch)
                del self._utterances[branch]

    def _begin(self, branch: int, talker: int, start: int, heard: list[Audio]) -> Event:
        utterance = Utterance(self._any_model, self._decoder, self._settings, next(self._numbers), talker, start)
        self._utterances[branch] = utterance
        for audio in heard:
            utterance.hear(audio)
        return utterance.opening()

    @abc.abstractmethod
    def _start(self, branch: int, talker: int, start: int) -> None:
        """A talker's speech begins at this sample."""

    @abc.abstractmethod
    def _hear(self, branch: int, audio: Audio) -> Steps: ...

    @abc.abstractmethod
    def _pause(self, branch: int) -> Steps: ...

    @abc.abstractmethod
    def _end(self, branch: int) -> Steps: ...

    @abc.abstractmethod
    def _partial(self, branch: int) -> Partial | None: ...
