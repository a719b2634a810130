"""One utterance: its search, and the events that report it."""

import cmath
import math
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from beamscribe.models.acoustic import AcousticModel, Scores
from beamscribe.models.features import RATE
from beamscribe.models.language import Decoder, Match
from beamscribe.models.search import Path, Search, Spoken, spell
from beamscribe.streaming.events import Alternative, Final, Partial, Rejected, SpeechStart, Word
from beamscribe.streaming.settings import StreamSettings
from beamscribe.streaming.signals import Audio

_HORIZON_SECONDS = 10
_FEW_WORDS = 3


class Utterance:
    """Scores are committed to it for good, or tried out after those for a partial."""

    def __init__(
        self,
        model: AcousticModel,
        decoder: Decoder,
        settings: StreamSettings,
        number: int,
        talker: int,
        start: int,
    ) -> None:
        self._model, self._decoder, self._settings = model, decoder, settings
        self._number, self.talker, self.start = number, talker, start
        self._search, self._settled = self._new_search(1), Path()
        self._promised = self._settled
        """What was settled before the latest commit, and so the most that a partial can have called stable."""
        self._scores: list[Scores] = []
        self._num_frames, self._end = 0, start
        self._bearing = 0j
        self._azimuth: float | None = None
        self._shown = "", ""
        self.symbols: NDArray[np.int32] = np.zeros(0, np.int32)
        """After a final, the symbol of each frame."""

    def hear(self, audio: Audio) -> None:
        self._end, self._azimuth = audio.start + len(audio.samples), audio.azimuth
        if audio.azimuth is not None:
            self._bearing += cmath.rect(1 if audio.voiced else 1e-6, math.radians(audio.azimuth))

    @property
    def seconds(self) -> float:
        return (self._end - self.start) / RATE

    @property
    def is_between_words(self) -> bool:
        path, graph = self._settled.then(self._search.best() or Path()), self._decoder.graph
        return bool((graph.symbol[path.arcs[-3:]] == graph.silence).all())

    def commit(self, scores: Scores) -> None:
        self._promised, self._settled = self._settled, self._settled.then(self._search.advance(scores))
        self._scores.append(scores)
        self._num_frames += len(scores)

    def gaps(self, scores: Scores) -> list[range]:
        """The frames of `scores` that lie before, between and after its words."""
        words = [word for word in self._try(scores) if word.end > self._num_frames]
        edges = [(0, 0), *((word.start - self._num_frames, word.end - self._num_frames) for word in words)]
        return [range(before[1], after[0]) for before, after in pairwise([*edges, (len(scores), 0)])]

    def opening(self) -> SpeechStart:
        return SpeechStart(utterance=self._number, start=self.start / RATE, azimuth=self._azimuth, talker=self.talker)

    def partial(self, scores: Scores | None = None) -> Partial | None:
        """None if it would say the same as the last one."""
        # The last settled word may yet gain a piece, and a grammar may yet reject them all.
        stable = "" if self._decoder.language.closed else _text(self._spell(self._settled)[:-1])
        if (shown := (_text(self._try(scores)), stable)) == self._shown:
            return None
        self._shown = shown
        return Partial(utterance=self._number, text=shown[0], stable=stable, azimuth=self._azimuth, talker=self.talker)

    def rejection(self, reason: Literal["no_words", "outside_grammar", "interrupted"]) -> Rejected:
        return Rejected(utterance=self._number, start=self.start / RATE, end=self._end / RATE, reason=reason)

    def closing(self) -> Final | Rejected:
        if not self._num_frames:
            return self.rejection("no_words")
        graph, language, scores = self._decoder.graph, self._decoder.language, np.concatenate(self._scores)
        ending = self._search.best(final=True) or (None if language.closed else self._search.best())
        path = self._settled.then(ending) if ending else Path()
        spoken, symbols = self._spell(path), graph.symbol[path.arcs]
        match: Match | None = Match(None, [])
        if language.closed and (scores.argmax(1) != graph.silence).any():
            allowed = self._model.tolerance * self._settings.search.tolerance * (symbols != graph.silence).sum()
            fits = spoken and scores.max(1).sum() - path.scores.sum() <= allowed
            match = language.match([word.text for word in spoken]) if fits else None
        elif language.closed:
            spoken = []
        if match is None or not spoken:
            return self.rejection("no_words" if match else "outside_grammar")
        words = self._timed(spoken, self._model.confidences(spoken, scores, symbols))
        confidence = sum(word.confidence for word in words) / len(words)
        is_slight = not language.closed and len(words) <= _FEW_WORDS and len(self._spell(self._promised)) < 2
        if is_slight and confidence < self._model.least_confidence:
            return self.rejection("no_words")
        self.symbols = symbols
        return Final(
            utterance=self._number,
            text=_text(spoken),
            start=words[0].start,
            end=words[-1].end,
            azimuth=None if self._azimuth is None else math.degrees(cmath.phase(self._bearing)),
            talker=self.talker,
            confidence=confidence,
            words=words,
            rule=match.rule,
            tags=match.tags,
            alternatives=self._alternatives(scores, _text(spoken)) if self._settings.alternatives else [],
        )

    def _timed(self, spoken: list[Spoken], confidences: list[float]) -> list[Word]:
        end = min(self._end / RATE, self._time(self._num_frames))
        starts = [min(self._time(word.start), end) for word in spoken]
        return [
            Word(
                word=word.text,
                start=start,
                end=min(self._time(word.end) + self._model.word_tail, limit),
                confidence=sure,
            )
            for word, sure, (start, limit) in zip(spoken, confidences, pairwise([*starts, end]), strict=True)
        ]

    def _alternatives(self, scores: Scores, best: str) -> list[Alternative]:
        """From a search of their own, so that asking for them never changes the text."""
        search = self._new_search(variants=2 * self._settings.alternatives)
        settled, totals = search.advance(scores), dict[str, float]()
        for total, ending in search.endings():
            totals.setdefault(best, total)
            if len(totals) < self._settings.alternatives and (text := _text(self._spell(settled.then(ending)))):
                totals.setdefault(text, total)
        shares = {text: math.exp(total - totals[best]) for text, total in totals.items()} or {best: 1.0}
        return [Alternative(text=text, confidence=share / sum(shares.values())) for text, share in shares.items()]

    def _new_search(self, variants: int) -> Search:
        model, settings = self._model, self._settings.search
        seconds = _HORIZON_SECONDS if variants == 1 else 2 * self._settings.endpoint.max_utterance
        return Search(
            self._decoder.graph,
            beam=settings.beam or model.beam,
            max_active=(settings.max_active or model.max_active) * min(variants, 4),
            horizon=int(min(seconds, 60) * RATE) // model.frame_samples,
            variants=variants,
        )

    def _try(self, scores: Scores | None) -> list[Spoken]:
        trial = self._search.fork()
        path = self._settled if scores is None else self._settled.then(trial.advance(scores))
        return self._spell(path.then(trial.best() or Path()))

    def _spell(self, path: Path) -> list[Spoken]:
        return spell(path, self._decoder.graph, self._decoder.pieces)

    def _time(self, frame: int) -> float:
        return (self.start + frame * self._model.frame_samples) / RATE


def _text(words: list[Spoken]) -> str:
    return " ".join(word.text for word in words)
