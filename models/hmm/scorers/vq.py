"""Discrete densities over three codebooks: cepstra, their slopes, and the energy with its slope."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from beamscribe.models.hmm.parts import Frames, Labelled, Parameters, Symbols, cluster, nearest
from beamscribe.models.hmm.recipe import Recipe
from beamscribe.models.hmm.scorers.gmm import shares

_CODEWORDS = 256
_SCALE = np.float32(0.4)
_DOUBT = 30


def _streams(width: int) -> list[NDArray[np.intp]]:
    count = width // 3
    return [np.arange(1, count), np.arange(count + 1, 2 * count), np.array([0, count])]


class Vq:
    """ln b(x) = Σ over codebooks of ln P(nearest codeword | state)."""

    @classmethod
    def fit(cls, data: Labelled, parents: Symbols, recipe: Recipe) -> Parameters:
        """Counts are smoothed towards those of nearby codewords, and then towards the parent's."""
        scale = 1 / np.sqrt(data.frames.std(0) + np.float32(1e-6))
        scale[len(scale) // 3] *= 2
        parameters: Parameters = {"scale": scale}
        for number, columns in enumerate(_streams(len(scale))):
            points = data.frames[:, columns] * scale[columns]
            codebook = cluster(points, _CODEWORDS)
            counts = np.zeros((len(parents), len(codebook)), np.float32)
            np.add.at(counts, (data.symbols, nearest(points, codebook)), 1)
            distances = ((codebook[:, None] - codebook) ** 2).sum(-1)
            counts = 0.5 * counts + 0.5 * counts @ shares(-2 * distances / (np.sort(distances)[:, 1:2] + 1e-9), axis=1)
            families = np.full_like(counts, 0.02)
            np.add.at(families, parents, counts)
            prior = (families / families.sum(1, keepdims=True))[parents]
            counts = np.where((parents == np.arange(len(parents)))[:, None], prior, counts + _DOUBT * prior)
            parameters[f"codebook{number}"] = codebook
            parameters[f"table{number}"] = np.log(counts / counts.sum(1, keepdims=True)).T.copy()
        return parameters

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters

    def for_talker(self) -> Self:
        return self

    def __call__(self, frames: Frames) -> Frames:
        scaled = frames * self.parameters["scale"]
        tables = [
            self.parameters[f"table{number}"][nearest(scaled[:, columns], self.parameters[f"codebook{number}"])]
            for number, columns in enumerate(_streams(frames.shape[1]))
        ]
        total: Frames = _SCALE * (tables[0] + tables[1] + tables[2])
        return total
