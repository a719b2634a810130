"""What the rest of the product knows about an acoustic model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from beamscribe.models.search import Graph

Scores = NDArray[np.float32]
"""Log-probabilities, (frames, symbols)."""


class ScoringJob(Protocol):
    """One call of a model on one window of audio."""

    def run(self) -> Scores | None:
        """Score the window, or give None if the job is cancelled first."""

    def cancel(self) -> None:
        """Stop the job, from any thread, even while it runs."""


class AcousticModel(Protocol):
    """Turns 16 kHz mono audio into scores for the search. It is shared between streams and threads."""

    folder: Path
    frame_samples: int
    graph: Graph
    pieces: Sequence[str]
    """The text of each of the graph's labels. A leading space begins a word."""

    def job(self, samples: NDArray[np.float32]) -> ScoringJob:
        """Prepare to score (samples,) of audio. No work is done until the job runs."""
