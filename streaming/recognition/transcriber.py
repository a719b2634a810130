"""Turns the front end's signals into utterance events.

Signals are handled strictly in order, and every decision that shapes a final rests on them and on
passes that always run. Waiting for a pass only delays the signals behind it.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from itertools import count

from beamscribe.models.acoustic import AcousticModel, Scores
from beamscribe.models.features import RATE
from beamscribe.streaming.events import Event, Partial
from beamscribe.streaming.recognition.executors import Executor, Ticket
from beamscribe.streaming.recognition.utterance import Utterance
from beamscribe.streaming.recognition.window import Window
from beamscribe.streaming.settings import StreamSettings
from beamscribe.streaming.signals import Audio, Offset, Onset, Pause, Routed

_COMMIT_SECONDS = 6.0
"""A pause commits an open window of at least this length."""
_LONGEST_SECONDS = 14.0
"""An open window of this length is committed up to a gap between words, pause or not."""
_LOOK_AHEAD_SECONDS = 2.0
_PARTIAL_SECONDS = 0.25
_PARTIAL_SHARE = 0.04
"""Partials are at least this share of the open window apart, which bounds their cost."""

Steps = Generator[Event | Ticket, None, None]


@dataclass
class _Speech:
    utterance: Utterance
    window: Window
    shown: tuple[str, str] = ("", "")


class Transcriber:
    def __init__(
        self, model: AcousticModel, settings: StreamSettings, executor: Executor, wake: Callable[[], None]
    ) -> None:
        self._model, self._settings, self._executor, self._wake = model, settings, executor, wake
        self._signals: deque[Routed] = deque()
        self._onsets: dict[int, int] = {}
        self._speech: dict[int, _Speech] = {}
        self._numbers = count(1)
        self._steps: Iterator[Event | Ticket] = iter(())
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
                self._steps = self._handle(*self._signals.popleft())
            else:
                return

    def partials(self) -> Iterator[Partial]:
        """Start the partials that are due, and give those that have ended."""
        if not self._settings.partials or self._awaited:
            return
        for speech in self._speech.values():
            window = speech.window
            scores = window.fresh_scores()
            due = window.seconds_unscored >= max(_PARTIAL_SECONDS, _PARTIAL_SHARE * window.seconds_open)
            if due and not window.is_scoring:
                window.score(required=False)
                scores = scores if (newer := window.fresh_scores()) is None else newer
            if scores is not None:
                yield from self._show(speech, scores)

    def cancel(self) -> None:
        for speech in self._speech.values():
            speech.window.cancel()

    def _handle(self, branch: int, signal: Audio | Onset | Pause | Offset) -> Steps:
        match signal:
            case Onset(talker):
                self._onsets[branch] = talker
            case Audio():
                self._backlog -= len(signal.samples)
                yield from self._hear(branch, signal)
            case Pause():
                yield from self._pause(self._speech[branch])
            case Offset():
                speech = self._speech[branch]
                if speech.window.end - speech.window.committed >= self._model.frame_samples:
                    speech.utterance.commit((yield from self._score(speech.window)))
                yield self._speech.pop(branch).utterance.closing()

    def _hear(self, branch: int, audio: Audio) -> Steps:
        if talker := self._onsets.pop(branch, None):
            window = Window(self._model, self._executor, self._wake, audio.start)
            self._speech[branch] = _Speech(self._begin(talker, audio.start), window)
        speech = self._speech[branch]
        speech.utterance.hear(audio)
        speech.window.append(audio)
        if talker:
            yield speech.utterance.opening()
        at_cap = speech.utterance.seconds >= self._settings.endpoint.max_utterance
        if at_cap or speech.window.seconds_open >= _LONGEST_SECONDS:
            scores = yield from self._score(speech.window)
            self._commit(speech, scores[: self._widest_gap(speech.utterance, scores)])
        if at_cap:
            yield speech.utterance.closing()
            speech.utterance, speech.shown = (
                self._begin(speech.utterance.talker, speech.window.committed),
                ("", ""),
            )
            for heard in speech.window.audio:
                speech.utterance.hear(heard)
            yield speech.utterance.opening()

    def _pause(self, speech: _Speech) -> Steps:
        window = speech.window
        window.score(required=True)  # The final's pass, begun now in case the talker has finished.
        if window.seconds_open >= _COMMIT_SECONDS:
            scores = yield from self._score(window)
            whole_frames = (window.end - window.committed) // self._model.frame_samples
            self._commit(speech, scores[:whole_frames])
            if self._settings.partials:
                yield from self._show(speech, scores[whole_frames:])

    def _score(self, window: Window) -> Generator[Ticket, None, Scores]:
        ticket = window.score(required=True)
        yield ticket
        scores = ticket.result()
        assert scores is not None
        return window.open_frames(scores)

    def _widest_gap(self, utterance: Utterance, scores: Scores) -> int:
        """The frame amid the longest silence that is past the first third, and that the model has heard beyond."""
        look_ahead = round(_LOOK_AHEAD_SECONDS * RATE / self._model.frame_samples)
        first, last = len(scores) // 3, len(scores) - min(look_ahead, len(scores) // 4)
        gaps = [range(max(gap.start, first), min(gap.stop, last)) for gap in utterance.gaps(scores)]
        gaps = [gap for gap in gaps if gap.start <= gap.stop] or [range(0)]
        widest = max(reversed(gaps), key=len)
        return widest.start + len(widest) // 2 or last

    def _begin(self, talker: int, start: int) -> Utterance:
        return Utterance(self._model, self._settings.search, next(self._numbers), talker, start)

    def _commit(self, speech: _Speech, scores: Scores) -> None:
        speech.utterance.commit(scores)
        speech.window.commit(len(scores))

    def _show(self, speech: _Speech, scores: Scores) -> Iterator[Partial]:
        partial = speech.utterance.partial(scores)
        if (partial.text, partial.stable) != speech.shown:
            speech.shown = partial.text, partial.stable
            yield partial
