"""What the rest of the product knows about an acoustic model. It is shared between streams and threads."""

import pathlib
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from beamscribe.models.language import Speller
from beamscribe.models.search import Spoken

Scores = NDArray[np.float32]
"""Log-probabilities, (frames, symbols)."""
NOISE_FLOOR = 0.1
"""The `noise_floor` that suits a neural model, and a person who listens."""


class _Model(Protocol):
    folder: pathlib.Path
    frame_samples: int
    beam: float
    max_active: int
    tolerance: float
    """The nats by which a grammar's sentence may trail the best symbols, for each frame that is not silence."""
    least_confidence: float
    """A few words with less are taken for noise."""
    noise_floor: float
    """The least gain of a noise filter. Below it, the filter's artefacts cost more than the noise."""
    word_tail: float
    """Seconds for which a word goes on after its last frame."""
    streams_per_core: int

    @property
    def speller(self) -> Speller: ...

    def confidences(self, words: list[Spoken], scores: Scores, symbols: NDArray[np.int32]) -> list[float]:
        """How likely each word is to be right, given the scores and the symbol chosen in each frame."""


class ScoringJob(Protocol):
    """One call of a model on one window of audio."""

    def run(self) -> Scores | None:
        """Score the window, or give None if the job is cancelled first."""

    def cancel(self) -> None:
        """Stop the job, from any thread, even while it runs."""


@runtime_checkable
class WindowModel(_Model, Protocol):
    """Scores a whole window at once. Its scores for a frame change as the window grows."""

    def job(self, samples: NDArray[np.float32]) -> ScoringJob:
        """Prepare to score (samples,) of 16 kHz audio. No work is done until the job runs."""


class Listener(Protocol):
    """What a frame model has learnt of one talker. It hears their utterances in turn."""

    def hear(self, samples: NDArray[np.float32], last: bool = False) -> Scores:
        """The scores of the frames that these samples complete. `last` ends the utterance."""

    def learn(self, symbols: NDArray[np.int32], confidence: float) -> None:
        """Take the symbol of each frame of the latest utterance as its transcript."""


class FrameModel(_Model, Protocol):
    """Scores each frame once, as it comes."""

    def listener(self) -> Listener: ...


AcousticModel = WindowModel | FrameModel
