"""A small multilayer perceptron, whose posteriors over the states are divided by the states' priors."""

import logging
from collections.abc import Iterable
from itertools import pairwise
from typing import Self

import numpy as np
from numba import njit
from scipy import sparse

from beamscribe.models.hmm.parts import Frames, Labelled, Parameters, Symbols
from beamscribe.models.hmm.recipe import Recipe
from beamscribe.models.hmm.scorers.gmm import shares

_LAYERS = 4
_SCALE = np.float32(0.2)
_BATCH = 512
_RATE = 2e-3
_DECAY = 0.1
_INPUT_NOISE = 0.3
_MIN_UPDATES = 300
_PRIOR_POWER = 0.7

logger = logging.getLogger(__name__)


def _forward(parameters: Parameters, frames: Frames) -> list[Frames]:
    """The input of each layer, and then the logits."""
    values = [(frames - parameters["mean"]) * parameters["scale"]]
    for layer in range(_LAYERS):
        output = values[-1] @ parameters[f"weight{layer}"]
        output += parameters[f"bias{layer}"]
        values.append(np.maximum(output, 0, out=output) if layer < _LAYERS - 1 else output)
    return values


def gradients(parameters: Parameters, data: Labelled, wanted: Iterable[str]) -> tuple[Parameters, float]:
    """Of the mean cross-entropy, and that loss itself."""
    *inputs, logits = _forward(parameters, data.frames)
    error, right, names = shares(logits, axis=1), (np.arange(len(logits)), data.symbols), set(wanted)
    loss = -float(np.log(error[right]).mean())
    error[right] -= 1
    error /= len(error)
    found: Parameters = {}
    for layer in reversed(range(_LAYERS)):
        if f"weight{layer}" in names:
            found[f"weight{layer}"] = inputs[layer].T @ error
        if f"bias{layer}" in names:
            found[f"bias{layer}"] = error.sum(0)
        if layer:
            error = error @ parameters[f"weight{layer}"].T
            error *= inputs[layer] > 0
    return found, loss


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _adam_step(values: Frames, gradient: Frames, moments: Frames, rate: float, keep: float) -> None:
    first, second, step, shrink = moments[0], moments[1], np.float32(rate), np.float32(keep)
    for i in range(len(values)):
        first[i] += np.float32(0.1) * (gradient[i] + np.float32(1e-15) - first[i])
        second[i] += np.float32(0.01) * (gradient[i] * gradient[i] + np.float32(1e-14) - second[i])
        values[i] = shrink * values[i] - step * first[i] / np.sqrt(second[i])


def descend(parameters: Parameters, data: Labelled, epochs: float, rate: float, decay: float = 0) -> None:
    """AdamW in place, with a rate that rises briefly and then falls to 0, and noise on the inputs."""
    names = [f"{kind}{layer}" for layer in range(_LAYERS) for kind in ("weight", "bias")]
    moments = {name: np.zeros((2, parameters[name].size), np.float32) for name in names}
    rng, updates, loss = (
        np.random.default_rng(0),
        max(_MIN_UPDATES, round(epochs * len(data.frames) / _BATCH)),
        0.0,
    )
    noise = rng.standard_normal((16 * _BATCH, data.frames.shape[1]), np.float32)
    noise *= _INPUT_NOISE / parameters["scale"]
    for update in range(1, updates + 1):
        rows, at = rng.integers(len(data.frames), size=_BATCH), rng.integers(len(noise) - _BATCH)
        found, latest = gradients(
            parameters, Labelled(data.frames[rows] + noise[at : at + _BATCH], data.symbols[rows]), names
        )
        step, loss = (
            rate * min(update / 100, 1) * (1 - update / updates),
            loss + (latest - loss) / min(update, 100),
        )
        for name, gradient in found.items():
            _adam_step(parameters[name].ravel(), gradient.ravel(), moments[name], step, 1 - step * decay)
        if update % (updates // 10) == 0:
            logger.info("Training the network: %d %%, cross-entropy %.3f", round(100 * update / updates), loss)


class Mlp:
    """A parent state's posterior is the sum of its own and its children's."""

    @classmethod
    def fit(cls, data: Labelled, parents: Symbols, recipe: Recipe) -> Parameters:
        rng, sample = np.random.default_rng(0), data.frames[:: 1 + len(data.frames) // 50_000]
        counts = np.bincount(data.symbols, minlength=len(parents)).astype(np.float32) + 1
        parameters: Parameters = {"parents": parents, "priors": counts / counts.sum()}
        parameters |= {"mean": sample.mean(0), "scale": 1 / (sample.std(0) + np.float32(1e-3))}
        for layer, shape in enumerate(pairwise([sample.shape[1], *[recipe.width] * (_LAYERS - 1), len(parents)])):
            parameters[f"weight{layer}"] = rng.standard_normal(shape, np.float32) / np.float32(np.sqrt(shape[0]))
            parameters[f"bias{layer}"] = np.zeros(shape[1], np.float32)
        descend(parameters, data, recipe.epochs, _RATE, _DECAY)
        return parameters

    def __init__(self, parameters: Parameters) -> None:
        self.parameters, parents = parameters, parameters["parents"]
        states = np.arange(len(parents))
        lineage = sparse.csr_array((np.ones(len(parents), np.float32), (parents, states)), (len(states),) * 2)
        self._sums = lineage.maximum(sparse.eye_array(len(states), dtype=np.float32))
        self._log_priors = np.float32(_PRIOR_POWER) * np.log(self._sums @ parameters["priors"])

    def for_talker(self) -> Self:
        return self

    def __call__(self, frames: Frames) -> Frames:
        posteriors = (self._sums @ shares(_forward(self.parameters, frames)[-1], axis=1).T).T
        scores: Frames = _SCALE * (np.log(posteriors) - self._log_priors)
        return scores
