"""Transcribes with a model that scores each frame once. It is quick enough to run in the stream's own thread."""

import numpy as np

from beamscribe.models.acoustic import FrameModel, Listener
from beamscribe.models.language import Decoder
from beamscribe.streaming.events import Final, Partial
from beamscribe.streaming.recognition.transcriber import Steps, Transcriber
from beamscribe.streaming.settings import StreamSettings
from beamscribe.streaming.signals import Audio

_MAX_TALKERS = 16
_LAST_CHANCE_SECONDS = 2.0
"""So long before the cap, an utterance is cut at the first silence."""


class FrameTranscriber(Transcriber):
    free_pause = 0.4  # Its words need no context from across a pause, so an early end costs none.

    def __init__(self, model: FrameModel, decoder: Decoder, settings: StreamSettings) -> None:
        super().__init__(model, decoder, settings)
        self._model = model
        self._talkers: dict[int, Listener] = {}
        self._listeners: dict[int, Listener] = {}
        self._changed: set[int] = set()

    def _start(self, branch: int, talker: int, start: int) -> None:
        """A listener is on loan to the branch, as two branches may for a moment share a talker's number."""
        self._listeners[branch] = self._talkers.pop(talker) if talker in self._talkers else self._model.listener()

    def _hear(self, branch: int, audio: Audio) -> Steps:
        utterance = self._utterances[branch]
        left = self._settings.endpoint.max_utterance - utterance.seconds
        utterance.commit(self._listeners[branch].hear(audio.samples))
        self._changed.add(branch)
        if left <= 0 or (left <= _LAST_CHANCE_SECONDS and utterance.is_between_words):
            yield from self._close(branch)
            end = audio.start + len(audio.samples)
            yield self._begin(branch, utterance.talker, end, [audio._replace(voiced=False)])

    def _pause(self, branch: int) -> Steps:
        return iter(())

    def _end(self, branch: int) -> Steps:
        yield from self._close(branch)
        self._talkers[self._utterances[branch].talker] = self._listeners.pop(branch)
        if len(self._talkers) > _MAX_TALKERS:
            del self._talkers[next(iter(self._talkers))]

    def _close(self, branch: int) -> Steps:
        utterance, listener = self._utterances[branch], self._listeners[branch]
        utterance.commit(listener.hear(np.zeros(0, np.float32), last=True))
        yield (result := utterance.closing())
        if isinstance(result, Final) and self._settings.adaptation:
            listener.learn(utterance.symbols, result.confidence)

    def _partial(self, branch: int) -> Partial | None:
        if branch not in self._changed:
            return None
        self._changed.remove(branch)
        return self._utterances[branch].partial()
