"""Gaussian mixtures that allow for noise which training did not have."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.special import expit

from beamscribe.models.hmm.parts import Frames, Parameters
from beamscribe.models.hmm.scorers.gmm import Gmm
from beamscribe.models.hmm.transforms.spectral import cosines

_PERIOD, _HISTORY = 50, 600
_UNION_SCALE = np.float32(0.2)
_MOST_IGNORED = 8


def combined_means(means: Frames, noise: Frames) -> Frames:
    """μ' = DCT ln(exp IDCT μ + exp IDCT n). The slopes shrink in each band by the speech's share of it."""
    transform = cosines(len(noise))
    bands = means.reshape(-1, 3, len(noise)) @ transform.T
    speech, added = bands[:, 0].copy(), transform @ noise
    bands *= expit(speech - added)[:, None]
    bands[:, 0] = np.logaddexp(speech, added)
    combined: Frames = (bands @ transform).reshape(means.shape)
    return combined


class Pmc(Gmm):
    """Parallel model combination, of the means. The noise is the quietest fifth of the talker's last 6 s."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters, self._combined = parameters, Gmm(parameters)
        self._history: Frames = np.zeros((0, parameters["means"].shape[-1] // 3), np.float32)
        self._fresh = _PERIOD

    def for_talker(self) -> "Pmc":
        return Pmc(self.parameters)

    def __call__(self, frames: Frames) -> Frames:
        self._history = np.concatenate([self._history, frames[:, : self._history.shape[1]]])[-_HISTORY:]
        self._fresh += len(frames)
        if len(frames) and self._fresh >= _PERIOD:
            noise = self._history[self._history[:, 0].argsort()[: 1 + len(self._history) // 5]].mean(0)
            self._combined, self._fresh = self.with_means(combined_means(self.parameters["means"], noise)), 0
        return self._combined(frames)


@njit(cache=True, nogil=True, fastmath=True)
def union_posteriors(likelihoods: Frames, weights: NDArray[np.float64], most_ignored: int) -> NDArray[np.float64]:
    """max over m of P(Gaussian | any subset that ignores m streams), from (streams, Gaussians) likelihoods.

    The sum over subsets of each size is an elementary symmetric polynomial, built up a stream at a time.
    """
    sums = np.zeros((most_ignored + 1, len(weights)))
    sums[0] = weights
    for stream in likelihoods:
        for ignored in range(most_ignored, 0, -1):
            for g in range(len(weights)):
                sums[ignored, g] = sums[ignored, g] * stream[g] + sums[ignored - 1, g]
        sums[0] *= stream
    best = np.zeros(len(weights))
    for row in sums:
        best = np.maximum(best, row * (1 / (row.sum() + 1e-300)))
    return best


class Universal(Gmm):
    """Ming's universal compensation: each Gaussian is judged on the pairs of features that fit it best."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters, width = parameters, parameters["means"].shape[-1] // 2 * 2
        self._shape = parameters["log_weights"].shape
        self._weights = np.exp(parameters["log_weights"].ravel().astype(np.float64))
        means, variances = (parameters[name][..., :width].reshape(-1, width).T for name in ("means", "variances"))
        constant = -(means**2 / variances + np.log(variances)).reshape(width // 2, 2, -1).sum(1, keepdims=True) / 2
        terms = [
            (-0.5 / variances).reshape(width // 2, 2, -1),
            (means / variances).reshape(width // 2, 2, -1),
        ]
        self._streams = np.concatenate([*terms, np.where(self._weights > 0, constant, -1e4)], axis=1, dtype=np.float32)

    def __call__(self, frames: Frames) -> Frames:
        pairs = frames[:, : 2 * len(self._streams)].reshape(len(frames), len(self._streams), 1, 2)
        posteriors = np.empty((len(frames), self._shape[1]))
        for t, expanded in enumerate(np.concatenate([pairs**2, pairs, np.ones_like(pairs[..., :1])], axis=-1)):
            fits = (expanded @ self._streams)[:, 0]
            likelihoods = np.exp(np.maximum(fits - fits.max(1, keepdims=True), -30))
            posteriors[t] = union_posteriors(likelihoods, self._weights, _MOST_IGNORED).reshape(self._shape).sum(0)
        return _UNION_SCALE * np.log(posteriors + 1e-100).astype(np.float32)
