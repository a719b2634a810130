"""Mixtures of diagonal Gaussians."""

from typing import Self

import numpy as np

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
        self._coefficients = _coefficients(parameters["log_weights"], parameters["means"], parameters["variances"])

    def for_talker(self) -> Self:
        return self

    def with_means(self, means: Frames) -> "Gmm":
        return Gmm(self.parameters | {"means": means.astype(np.float32)})

    def components(self, frames: Frames) -> Frames:
        """ln w·N for every Gaussian: (frames, mixtures, states)."""
        flat = _expanded(frames) @ self._coefficients.reshape(-1, self._coefficients.shape[-1]).T
        return flat.reshape(len(frames), *self._coefficients.shape[:2])

    def occupancy(self, data: Labelled) -> Frames:
        """Each frame's share among its own state's Gaussians: (frames, mixtures)."""
        return shares(np.einsum("mnd,nd->nm", self._coefficients[:, data.symbols], _expanded(data.frames)), axis=1)

    def __call__(self, frames: Frames) -> Frames:
        components = self.components(frames)
        best = components.max(1)
        components -= best[:, None]
        total: Frames = best + np.log(np.exp(np.maximum(components, -30, out=components), out=components).sum(1))
        return SCALE * total
