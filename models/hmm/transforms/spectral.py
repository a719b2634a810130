"""Transforms of one frame at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, linalg

from beamscribe.models.hmm.bands import NUM_BANDS
from beamscribe.models.hmm.parts import Frames, Labelled, Parameters, pooled
from beamscribe.models.hmm.recipe import Recipe
from beamscribe.models.hmm.transforms.base import Base

_LDA_DIMENSIONS = 40
_SUBBANDS = 13


def cosines(count: int) -> Frames:
    """The orthonormal DCT from bands to cepstra, (bands, count). Its transpose leads back."""
    matrix: Frames = fft.dct(np.eye(NUM_BANDS, dtype=np.float32), norm="ortho")[:, :count].copy()
    return matrix


def discriminants(data: Labelled) -> NDArray[Any]:
    """Columns v with the greatest vᵀΣ_total v / vᵀΣ_within v first, each of unit variance within a state."""
    centred = data.frames.astype(np.float64) - data.frames.mean(0)
    sums = np.zeros((data.symbols.max() + 1, centred.shape[1]))
    np.add.at(sums, data.symbols, centred)
    total, between = centred.T @ centred, (sums / np.maximum(np.bincount(data.symbols), 1)[:, None]).T @ sums
    within = total - between + 1e-4 * np.diag(total.diagonal() + 1e-6)
    vectors: NDArray[Any] = linalg.eigh(total, within)[1][:, ::-1] * np.sqrt(len(centred))
    return vectors.astype(np.float32)


class Cepstra(Base):
    """The first, c₀, is the frame's energy."""

    @classmethod
    def fit(cls, utterances: Sequence[Labelled], recipe: Recipe) -> Parameters:
        return {"matrix": cosines(recipe.num_cepstra)}

    def __call__(self, frames: Frames, last: bool) -> Frames:
        projected: Frames = frames @ self.parameters["matrix"]
        return projected


class Lda(Cepstra):
    """The 40 directions that best tell the states apart."""

    @classmethod
    def fit(cls, utterances: Sequence[Labelled], recipe: Recipe) -> Parameters:
        return {"matrix": discriminants(pooled(utterances))[:, :_LDA_DIMENSIONS].copy()}


class Subbands(Base):
    """13 log bands through 1 − z⁻¹ across frequency. Noise in one band stays in two of the 12 outputs."""

    _STARTS = np.linspace(0, NUM_BANDS, _SUBBANDS, endpoint=False).round().astype(int)

    def __call__(self, frames: Frames, last: bool) -> Frames:
        return np.diff(np.logaddexp.reduceat(frames, self._STARTS, axis=1), axis=1)
