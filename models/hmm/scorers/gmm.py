"""Mixtures of diagonal Gaussians."""

from typing import Self

import numpy as np
from numba import njit

from beamscribe.models.hmm.parts import Frames, Labelled, Parameters, Symbols
from beamscribe.models.hmm.recipe import Recipe

SCALE = np.float32(0.12)

_FRAMES_PER_GAUSSIAN = 50
_MAX_FRAMES = 12_000
_VARIANCE_DOUBT = 8
_UNUSED = -1e4


def _expanded(frames: Frames) -> Frames:
    return np.hstack([frames**2, frames, np.ones((len(frames), 1), np.float32)])


def _coefficients(log_weights: Frames, means: Frames, variances: Frames) -> Frames:
    """The vectors whose product with [x², x, 1] is ln w·N(x; μ, σ²), on the last axis."""
    constant = log_weights - (means**2 / variances + np.log(2 * np.pi * variances)).sum(-1) / 2
    return np.concatenate([-0.5 / variances, means / variances, constant[..., None]], axis=-1, dtype=np.float32)


def shares(log_values: Frames, axis: int) -> Frames:
    """The softmax. Its floor keeps clear of subnormal numbers, which are slow."""
    values: Frames = np.exp(np.maximum(log_values - log_values.max(axis, keepdims=True), -40))
    return values / values.sum(axis, keepdims=True)  # type: ignore[no-any-return]


@njit(cache=True, nogil=True, fastmath=True)
def _log_sum(components: Frames) -> Frames:
    """ln Σ exp over the mixtures, with exp(x) as (1 + x/16)¹⁶, which vectorises and is right to 0.02."""
    num_frames, num_mixtures, num_states = components.shape
    totals = np.empty((num_frames, num_states), np.float32)
    for t in range(num_frames):
        best, total = components[t, 0].copy(), np.zeros(num_states, np.float32)
        for m in range(1, num_mixtures):
            for s in range(num_states):
                best[s] = max(best[s], components[t, m, s])
        for m in range(num_mixtures):
            for s in range(num_states):
                total[s] += (
                    max(np.float32(1) + (components[t, m, s] - best[s]) * np.float32(1 / 16), np.float32(0.1)) ** 16
                )
        totals[t] = best + np.log(total)
    return totals


def _mixture(frames: Frames, size: int, floor: Frames) -> tuple[Frames, Frames, Frames]:
    """EM, from one Gaussian up, splitting the heaviest."""
    spread, expanded, width = np.maximum(frames.var(0), floor), _expanded(frames), frames.shape[1]
    counts, means, variances = np.ones(1, np.float32), frames.mean(0)[None], spread[None]
    rng = np.random.default_rng(0)
    while len(counts) < size:
        split = np.argsort(-counts)[: size - len(counts)]
        step = 0.2 * np.sqrt(variances[split]) * rng.choice([-1, 1], (len(split), width))
        means[split], counts[split] = means[split] - step, counts[split] / 2
        means, variances = (
            np.vstack([means, means[split] + 2 * step]),
            np.vstack([variances, variances[split]]),
        )
        counts = np.append(counts, counts[split])
        for _ in range(5):
            sums = shares(_coefficients(np.log(counts), means, variances) @ expanded.T, axis=0) @ expanded
            counts = sums[:, -1] + np.float32(1e-3)
            means = sums[:, width:-1] / counts[:, None]
            scatter = sums[:, :width] - counts[:, None] * means**2 + _VARIANCE_DOUBT * spread
            variances = np.maximum(scatter / (counts[:, None] + _VARIANCE_DOUBT), floor)
    return np.log(counts / counts.sum()), means, variances


class Gmm:
    """`log_weights` is (mixtures, states); `means` and `variances` are (mixtures, states, dimensions)."""

    @classmethod
    def fit(cls, data: Labelled, parents: Symbols, recipe: Recipe) -> Parameters:
        frames, symbols = data
        shape, floor = (recipe.mixtures, len(parents)), 0.02 * frames.var(0) + np.float32(1e-6)
        log_weights, means = (
            np.full(shape, _UNUSED, np.float32),
            np.zeros((*shape, frames.shape[1]), np.float32),
        )
        variances, families = np.ones_like(means), parents[symbols]
        for state, parent in enumerate(parents):
            members = np.flatnonzero((families if parent == state else symbols) == state)
            members = members if len(members) > 1 else np.arange(len(frames))
            size = int(np.clip(len(members) // _FRAMES_PER_GAUSSIAN, 1, recipe.mixtures))
            fitted = _mixture(frames[members[:: 1 + len(members) // _MAX_FRAMES]], size, floor)
            log_weights[:size, state], means[:size, state], variances[:size, state] = fitted
        return {"log_weights": log_weights, "means": means, "variances": variances}

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        coefficients = _coefficients(parameters["log_weights"], parameters["means"], parameters["variances"])
        self._matrix = np.ascontiguousarray(coefficients.reshape(-1, coefficients.shape[-1]).T)

    def for_talker(self) -> Self:
        return self

    def with_means(self, means: Frames) -> "Gmm":
        return Gmm(self.parameters | {"means": means.astype(np.float32)})

    def components(self, frames: Frames) -> Frames:
        """ln w·N for every Gaussian: (frames, mixtures, states)."""
        flat = _expanded(frames) @ self._matrix
        return flat.reshape(len(frames), *self.parameters["log_weights"].shape)

    def occupancy(self, data: Labelled) -> Frames:
        """Each frame's share among its own state's Gaussians: (frames, mixtures)."""
        states, places = np.unique(data.symbols, return_inverse=True)
        own = self._matrix.reshape(-1, *self.parameters["log_weights"].shape)[..., states].T.copy()
        return shares((own[places] @ _expanded(data.frames)[..., None])[..., 0], axis=1)

    def __call__(self, frames: Frames) -> Frames:
        total: Frames = SCALE * _log_sum(self.components(frames))
        return total
