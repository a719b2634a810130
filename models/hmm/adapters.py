"""Adapters move a scorer towards one talker or room, from frames whose states are known or guessed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamscribe.models.hmm.parts import SILENCE, Adapter, Frames, Labelled, Scorer
from beamscribe.models.hmm.scorers.gmm import SCALE, Gmm, shares
from beamscribe.models.hmm.scorers.mlp import Mlp, descend, gradients

Floats = NDArray[Any]

_MAP_PRIOR_FRAMES = 10
_REMEMBERED_FRAMES = 6000


class Map:
    """μ' = (τμ + Σγx) / (τ + Σγ) for each Gaussian."""

    def __init__(self, scorer: Scorer) -> None:
        assert isinstance(scorer, Gmm)
        self._start = self._current = scorer
        self._counts = np.zeros_like(scorer.parameters["log_weights"])
        self._sums = np.zeros_like(scorer.parameters["means"])

    def learn(self, data: Labelled) -> Scorer:
        occupancy, (states, places) = self._current.occupancy(data), np.unique(data.symbols, return_inverse=True)
        for place, state in enumerate(states):
            own = places == place
            self._counts[:, state] += occupancy[own].sum(0)
            self._sums[:, state] += occupancy[own].T @ data.frames[own]
        self._current = self._start.with_means(self._means(self._start.parameters["means"]))
        return self._current

    def _means(self, means: Frames) -> Floats:
        adapted: Floats = (_MAP_PRIOR_FRAMES * means + self._sums) / (_MAP_PRIOR_FRAMES + self._counts[..., None])
        return adapted


class Mllr(Map):
    """μ' = Wξ with ξ = [1; μ], for the W of greatest likelihood. Silence has an offset of its own.

    Row i solves G_i w = k_i, with G_i = Σγξξᵀ/σ_i² and k_i = Σγx_iξ/σ_i².
    """

    _PRIOR_FRAMES = 1e-2

    def _means(self, means: Frames) -> Floats:
        return means + self._shift(self._sums - self._counts[..., None] * means)

    def _shift(self, residuals: Floats) -> Floats:
        """The change of all the means that best explains each Gaussian's Σγ(x − μ)."""
        means, variances = self._start.parameters["means"], self._start.parameters["variances"]
        is_silence = np.broadcast_to((np.arange(means.shape[1]) == SILENCE)[:, None], (*means.shape[:2], 1))
        extended = np.concatenate([is_silence, ~is_silence, means * ~is_silence], axis=-1)
        seen, used = self._counts > 0.1, self._start.parameters["log_weights"] > -100
        precisions, inputs = 1 / variances[seen].T, extended[seen]
        # A row at a time: all at once would take tens of megabytes in a live stream.
        normal = np.stack([(inputs.T * weights) @ inputs for weights in self._counts[seen] * precisions])
        # The prior is centred on the identity, and is worth so many frames of the model's own speech.
        spread = np.diag(np.r_[0.1, 0.1, (means[used] ** 2).mean(0) + 1e-6])
        normal = normal + self._PRIOR_FRAMES * spread * (1 / variances[used]).mean(0)[:, None, None]
        rows = np.linalg.solve(normal, ((residuals[seen].T * precisions) @ inputs)[..., None])[..., 0]
        shift: Floats = extended @ rows.T.astype(np.float32)
        return shift


class Maplr(Mllr):
    """MLLR with a Gaussian prior on W, so that a little data moves the model a little."""

    _PRIOR_FRAMES = 150.0


class Aaplr(Maplr):
    """From MAPLR's W, climbs J = Σ_t P(state_t | x_t), the sum of the posteriors and not of their logarithms.

    Each step is MAPLR's own solve, applied to ∇J = Σ P_t (γ_right − γ_all)(x − μ)ξ/σ².
    """

    _STEPS, _STEP_SIZE = 3, 2.0
    _data: Labelled | None = None

    def learn(self, data: Labelled) -> Scorer:
        both = [data] if self._data is None else [self._data, data]
        self._data = Labelled(*(np.concatenate(part)[-_REMEMBERED_FRAMES:] for part in zip(*both, strict=True)))
        super().learn(data)
        scorer, (frames, symbols) = self._current, self._data
        for _ in range(self._STEPS):
            means, right = scorer.parameters["means"], (np.arange(len(frames)), symbols)
            posteriors = shares(scorer(frames) * np.float32(0.3 / SCALE), axis=1)
            pull = -posteriors[right][:, None] * posteriors
            pull[right] += posteriors[right]
            weights = (shares(scorer.components(frames), axis=1) * pull[:, None]).transpose(1, 2, 0)
            residuals = weights @ frames - weights.sum(-1, keepdims=True) * means
            scorer = scorer.with_means(means + self._shift(self._STEP_SIZE * residuals))
        return scorer


class Bias:
    """One gradient step an utterance on the biases of a network's first layer. It is cheap enough to run live."""

    _RATE, _KEEP = 3.0, 0.95

    def __init__(self, scorer: Scorer) -> None:
        self._start = self._parameters = scorer.parameters

    def learn(self, data: Labelled) -> Scorer:
        start, step = self._start["bias0"], self._RATE * min(1, len(data.frames) / 300)
        gradient = gradients(self._parameters, data, ["bias0"])[0]["bias0"]
        self._parameters = self._start | {
            "bias0": start + self._KEEP * (self._parameters["bias0"] - start) - step * gradient
        }
        return Mlp(self._parameters)


class Tuning:
    """Trains the whole network a little further."""

    _RATE, _EPOCHS = 1e-4, 4

    def __init__(self, scorer: Scorer) -> None:
        self._parameters = {name: values.copy() for name, values in scorer.parameters.items()}

    def learn(self, data: Labelled) -> Scorer:
        descend(self._parameters, data, self._EPOCHS, self._RATE)
        return Mlp(self._parameters)


ADAPTERS: dict[str, type[Adapter]] = {
    "map": Map,
    "mllr": Mllr,
    "maplr": Maplr,
    "aaplr": Aaplr,
    "bias": Bias,
    "tuning": Tuning,
}
