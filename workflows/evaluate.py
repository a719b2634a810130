"""Word errors, direction error and speed on recordings with known text."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import jiwer
import numpy as np

from beamscribe.devices import Array, open_audio
from beamscribe.models.language import plain_words
from beamscribe.streaming import Recognizer, Settings
from beamscribe.streaming.events import Done, Final
from beamscribe.streaming.spatial.geometry import turn
from beamscribe.workflows.manifest import Recording
from beamscribe.workflows.transcribe import transcribe


@dataclass(frozen=True)
class Result:
    """What came out for one recording."""

    recording: Recording
    finals: list[Final]
    seconds: float
    cpu_seconds: float

    @property
    def words(self) -> int:
        return len(plain_words(self.recording.text))

    @property
    def errors(self) -> int:
        return word_errors(self.recording.text, " ".join(final.text for final in self.finals))

    @property
    def direction_errors(self) -> list[float]:
        """Degrees between each utterance and each final that overlaps it."""
        return [
            abs(float(turn(said.azimuth, final.azimuth)))
            for said in self.recording.utterances
            if said.azimuth is not None and said.start is not None and said.end is not None
            for final in self.finals
            if final.azimuth is not None and final.start < said.end and final.end > said.start
        ]


@dataclass(frozen=True)
class Summary:
    """`wer` is in per cent, and `cpu` in CPU seconds per second of audio."""

    condition: str
    recordings: int
    words: int
    errors: int
    wer: float | None
    direction_p50: float | None
    direction_p95: float | None
    cpu: float | None


def word_errors(said: str, heard: str) -> int:
    counts = jiwer.process_words(" ".join(plain_words(said)), " ".join(plain_words(heard)))
    return counts.substitutions + counts.deletions + counts.insertions


def evaluate(recognizer: Recognizer, recordings: Sequence[Recording], settings: Settings) -> Iterator[Result]:
    """An array or a look direction in the settings overrides the manifest's. Every file is checked first."""
    for recording in recordings:
        open_audio(recording.audio).close()
    for recording in recordings:
        name = settings.array or recording.array
        steered = settings.updated({"look": recording.look}) if settings.look is None else settings
        began = time.process_time()
        with open_audio(recording.audio) as audio:
            *events, done = transcribe(recognizer, audio, Array.load(name) if name else None, steered.for_stream())
        assert isinstance(done, Done)
        finals = sorted((event for event in events if isinstance(event, Final)), key=lambda final: final.start)
        yield Result(recording, finals, done.duration, time.process_time() - began)


def by_condition(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.recording.condition, []).append(result)
    return groups


def summarise(condition: str, results: Sequence[Result]) -> Summary:
    words, errors = sum(result.words for result in results), sum(result.errors for result in results)
    angles = [angle for result in results for angle in result.direction_errors]
    median, worst = np.percentile(angles, [50, 95]).tolist() if angles else (None, None)
    seconds = sum(result.seconds for result in results)
    cpu = sum(result.cpu_seconds for result in results) / seconds if seconds else None
    return Summary(condition, len(results), words, errors, 100 * errors / words if words else None, median, worst, cpu)
