"""One utterance: its search, and the events that report it."""

import cmath
import math
from itertools import pairwise

from beamscribe.models.acoustic import AcousticModel, Scores
from beamscribe.models.features import RATE
from beamscribe.models.search import Path, Search, Spoken, spell
from beamscribe.streaming.events import Final, Partial, Rejected, SpeechStart, Word
from beamscribe.streaming.settings import SearchSettings
from beamscribe.streaming.signals import Audio

_HORIZON_SECONDS = 10
_WORD_TAIL_SECONDS = 0.16
"""CTC marks where a word's last piece begins. The word goes on for about this long."""


class Utterance:
    """Scores are committed to it for good, or tried out after those for a partial."""

    def __init__(
        self, model: AcousticModel, settings: SearchSettings, number: int, talker: int, start: int
    ) -> None:
        self._model, self._number, self.talker, self.start = model, number, talker, start
        horizon = _HORIZON_SECONDS * RATE // model.frame_samples
        self._search = Search(
            model.graph, beam=settings.beam, max_active=settings.max_active, horizon=horizon
        )
        self._settled = Path()
        self._num_frames = 0
        self._end = start
        self._bearing = 0j
        self._azimuth: float | None = None

    def hear(self, audio: Audio) -> None:
        self._end, self._azimuth = audio.start + len(audio.samples), audio.azimuth
        if audio.azimuth is not None:
            self._bearing += cmath.rect(1 if audio.voiced else 1e-6, math.radians(audio.azimuth))

    @property
    def seconds(self) -> float:
        return (self._end - self.start) / RATE

    @property
    def committed_end(self) -> int:
        """The sample at which the committed scores end."""
        return self.start + self._num_frames * self._model.frame_samples

    def commit(self, scores: Scores) -> None:
        self._settled = self._settled.then(self._search.advance(scores))
        self._num_frames += len(scores)

    def gaps(self, scores: Scores) -> list[range]:
        """The frames of `scores` that lie before, between and after its words."""
        words = [word for word in self._try(scores) if word.end > self._num_frames]
        edges = [(0, 0), *((word.start - self._num_frames, word.end - self._num_frames) for word in words)]
        return [range(before[1], after[0]) for before, after in pairwise([*edges, (len(scores), 0)])]

    def opening(self) -> SpeechStart:
        return SpeechStart(
            utterance=self._number, start=self.start / RATE, azimuth=self._azimuth, talker=self.talker
        )

    def partial(self, scores: Scores) -> Partial:
        # The last settled word may yet gain a piece.
        stable = self._spell(self._settled)[:-1]
        return Partial(
            utterance=self._number,
            text=" ".join(word.text for word in self._try(scores)),
            stable=" ".join(word.text for word in stable),
            azimuth=self._azimuth,
            talker=self.talker,
        )

    def closing(self) -> Final | Rejected:
        path = self._search.best(final=True)
        end = min(self._end, self.committed_end) / RATE
        if path is None or not (spoken := self._spell(self._settled.then(path))):
            return Rejected(utterance=self._number, start=self.start / RATE, end=end)
        starts = [min(self._time(word.start), end) for word in spoken]
        words = [
            Word(
                word=word.text,
                start=start,
                end=min(self._time(word.end) + _WORD_TAIL_SECONDS, following),
                confidence=word.confidence,
            )
            for word, (start, following) in zip(spoken, pairwise([*starts, end]), strict=True)
        ]
        return Final(
            utterance=self._number,
            text=" ".join(word.word for word in words),
            start=words[0].start,
            end=words[-1].end,
            azimuth=None if self._azimuth is None else math.degrees(cmath.phase(self._bearing)),
            talker=self.talker,
            confidence=sum(word.confidence for word in spoken) / len(spoken),
            words=words,
        )

    def _try(self, scores: Scores) -> list[Spoken]:
        trial = self._search.fork()
        return self._spell(self._settled.then(trial.advance(scores)).then(trial.best() or Path()))

    def _spell(self, path: Path) -> list[Spoken]:
        return spell(path, self._model.graph, self._model.pieces)

    def _time(self, frame: int) -> float:
        return (self.start + frame * self._model.frame_samples) / RATE
