"""The three kinds of part that a recipe chooses by name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from beamscribe.models.hmm.recipe import Recipe

Frames = NDArray[np.float32]
"""(frames, dimensions), 100 frames a second."""
Symbols = NDArray[np.int32]
"""The state of each frame. Silence is 0."""
Parameters = dict[str, NDArray[Any]]

SILENCE = 0


class Labelled(NamedTuple):
    frames: Frames
    symbols: Symbols


class Transform(Protocol):
    """One talker's instance. Its output trails its input by up to `look_ahead` frames."""

    look_ahead: int

    @classmethod
    def fit(cls, utterances: Sequence[Labelled], recipe: "Recipe") -> Parameters: ...

    def __init__(self, parameters: Parameters) -> None: ...

    def __call__(self, frames: Frames, last: bool) -> Frames:
        """`last` ends the utterance: all that is held comes out."""


class Scorer(Protocol):
    parameters: Parameters

    @classmethod
    def fit(cls, data: Labelled, parents: Symbols, recipe: "Recipe") -> Parameters:
        """A frame also counts for the parent of its state: the same state without its context."""

    def __init__(self, parameters: Parameters) -> None: ...

    def for_talker(self) -> "Scorer":
        """Itself, unless it keeps anything from frame to frame."""

    def __call__(self, frames: Frames) -> Frames:
        """Log-likelihoods (frames, states), scaled down for how much each frame repeats its neighbours."""


class Adapter(Protocol):
    def __init__(self, scorer: Scorer) -> None: ...

    def learn(self, data: Labelled) -> Scorer:
        """The scorer, adapted to this and to all the data before it."""


def pooled(utterances: Sequence[Labelled], most: int = 200_000) -> Labelled:
    """Up to about `most` frames, evenly from all the utterances."""
    step = 1 + sum(len(each.symbols) for each in utterances) // most
    frames, symbols = (np.concatenate([part[::step] for part in parts]) for parts in zip(*utterances, strict=True))
    return Labelled(frames, symbols)


def nearest(points: Frames, codebook: Frames) -> NDArray[np.intp]:
    indices: NDArray[np.intp] = (2 * points @ codebook.T - (codebook**2).sum(1)).argmax(1)
    return indices


def cluster(points: Frames, size: int) -> Frames:
    """A k-means codebook of up to `size` rows."""
    from scipy.cluster.vq import kmeans

    sample = points[:: 1 + len(points) // 20_000]
    codebook: Frames = kmeans(sample, min(size, len(sample)), iter=1, thresh=2e-3, seed=0)[0]
    return codebook
