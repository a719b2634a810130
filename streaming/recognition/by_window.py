"""Transcribes with a model that scores whole windows: it scores the open one again as it grows."""

from collections.abc import Callable, Generator

from beamscribe.models.acoustic import Scores, WindowModel
from beamscribe.models.features import RATE
from beamscribe.models.language import Decoder
from beamscribe.streaming.events import Partial, Rejected
from beamscribe.streaming.recognition.executors import Executor, Ticket
from beamscribe.streaming.recognition.transcriber import Steps, Transcriber
from beamscribe.streaming.recognition.window import Window
from beamscribe.streaming.settings import StreamSettings
from beamscribe.streaming.signals import Audio

_COMMIT_SECONDS = 6.0
"""A pause commits an open window of at least this length."""
_LONGEST_SECONDS = 14.0
"""An open window of this length is committed up to a gap between words, pause or not."""
_LOOK_AHEAD_SECONDS = 2.0
_PARTIAL_SECONDS = 0.25
_PARTIAL_SHARE = 0.04
"""Partials are at least this share of the open window apart, which bounds their cost."""


class WindowTranscriber(Transcriber):
    def __init__(
        self,
        model: WindowModel,
        decoder: Decoder,
        settings: StreamSettings,
        executor: Executor,
        wake: Callable[[], None],
    ) -> None:
        super().__init__(model, decoder, settings)
        self._model, self._executor, self._wake = model, executor, wake
        self._windows: dict[int, Window] = {}

    def cancel(self) -> list[Rejected]:
        while self._windows:
            self._windows.popitem()[1].cancel()
        return super().cancel()

    def _start(self, branch: int, talker: int, start: int) -> None:
        self._windows[branch] = Window(self._model, self._executor, self._wake, start)

    def _hear(self, branch: int, audio: Audio) -> Steps:
        window, utterance = self._windows[branch], self._utterances[branch]
        window.append(audio)
        at_cap = utterance.seconds >= self._settings.endpoint.max_utterance
        if at_cap or window.seconds_open >= _LONGEST_SECONDS:
            scores = yield from self._score(window)
            self._commit(branch, scores[: self._widest_gap(utterance.gaps(scores), len(scores))])
        if at_cap:
            yield utterance.closing()
            yield self._begin(branch, utterance.talker, window.committed, list(window.audio))

    def _pause(self, branch: int) -> Steps:
        window = self._windows[branch]
        window.score(required=True)  # The final's pass, begun now in case the talker has finished.
        if window.seconds_open >= _COMMIT_SECONDS:
            scores = yield from self._score(window)
            whole_frames = (window.end - window.committed) // self._model.frame_samples
            self._commit(branch, scores[:whole_frames])
            if self._settings.partials and (partial := self._utterances[branch].partial(scores[whole_frames:])):
                yield partial

    def _end(self, branch: int) -> Steps:
        window, utterance = self._windows[branch], self._utterances[branch]
        if window.end - window.committed >= self._model.frame_samples:
            utterance.commit((yield from self._score(window)))
        del self._windows[branch]
        yield utterance.closing()

    def _partial(self, branch: int) -> Partial | None:
        """Starts a pass if one is due, and reads one that has ended."""
        window = self._windows[branch]
        scores = window.fresh_scores()
        due = window.seconds_unscored >= max(_PARTIAL_SECONDS, _PARTIAL_SHARE * window.seconds_open)
        if due and not window.is_scoring:
            window.score(required=False)
            scores = scores if (newer := window.fresh_scores()) is None else newer
        return None if scores is None else self._utterances[branch].partial(scores)

    def _score(self, window: Window) -> Generator[Ticket, None, Scores]:
        ticket = window.score(required=True)
        yield ticket
        scores = ticket.result()
        assert scores is not None
        return window.open_frames(scores)

    def _widest_gap(self, gaps: list[range], num_frames: int) -> int:
        """The frame amid the longest silence that is past the first third, and that the model has heard beyond."""
        look_ahead = round(_LOOK_AHEAD_SECONDS * RATE / self._model.frame_samples)
        first, last = num_frames // 3, num_frames - min(look_ahead, num_frames // 4)
        gaps = [range(max(gap.start, first), min(gap.stop, last)) for gap in gaps]
        widest = max(reversed([gap for gap in gaps if gap.start <= gap.stop] or [range(0)]), key=len)
        return widest.start + len(widest) // 2 or last

    def _commit(self, branch: int, scores: Scores) -> None:
        self._utterances[branch].commit(scores)
        self._windows[branch].commit(len(scores))
