"""The audio that a whole-window model scores again and again until it is committed."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from beamscribe.models.acoustic import Scores, WindowModel
from beamscribe.models.features import RATE
from beamscribe.streaming.recognition.executors import Executor, Ticket
from beamscribe.streaming.signals import Audio

_CONTEXT_SECONDS = 2.0


class _Pass(NamedTuple):
    ticket: Ticket
    end: int
    required: bool


class Window:
    """From a little before the committed point to the newest audio. Positions are samples of the stream."""

    def __init__(self, model: WindowModel, executor: Executor, wake: Callable[[], None], start: int) -> None:
        self._model, self._executor, self._wake = model, executor, wake
        self.audio: deque[Audio] = deque()
        self._start = self.committed = self.end = self._scored_end = start
        self._pass: _Pass | None = None
        self._shown = False

    @property
    def seconds_open(self) -> float:
        return (self.end - self.committed) / RATE

    @property
    def seconds_unscored(self) -> float:
        return (self.end - self._scored_end) / RATE

    def append(self, audio: Audio) -> None:
        self.audio.append(audio)
        self.end += len(audio.samples)

    def score(self, *, required: bool) -> Ticket:
        """Start a pass over the window, unless one that will do is under way."""
        if not (self._pass and self._pass.required and self._pass.end == self.end):
            self.cancel()
            samples = np.concatenate([audio.samples for audio in self.audio])[self._start - self.end :]
            ticket = self._executor.submit(self._model.job(samples), required=required, on_done=self._wake)
            self._pass, self._scored_end, self._shown = _Pass(ticket, self.end, required), self.end, False
        return self._pass.ticket

    @property
    def is_scoring(self) -> bool:
        return self._pass is not None and not self._shown

    def fresh_scores(self) -> Scores | None:
        """The open frames of the latest pass, once, when it has ended."""
        if self._pass is None or self._shown or not self._pass.ticket.done():
            return None
        self._shown = True
        scores = self._pass.ticket.result()
        return None if scores is None else self.open_frames(scores)

    def open_frames(self, scores: Scores) -> Scores:
        return scores[(self.committed - self._start) // self._model.frame_samples :]

    def commit(self, num_frames: int) -> None:
        step = self._model.frame_samples
        self.committed += num_frames * step
        self._start = max(self._start, self.committed - round(_CONTEXT_SECONDS * RATE / step) * step)
        while len(self.audio) > 1 and self.audio[1].start <= self._start:
            self.audio.popleft()
        self._pass = None

    def cancel(self) -> None:
        if self._pass:
            self._pass.ticket.cancel()
