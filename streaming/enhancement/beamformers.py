"""Beamformers. Each gives weights w with wᴴd = 1 for the talker's steering vector d; the beam is wᴴy."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spectral.algebra import (
    accumulate,
    distortionless,
    energy,
    kernel,
    loaded,
    project,
    transform,
    whiten,
)
from beamscribe.streaming.spectral.stft import BLOCK_FRAMES, NUM_BINS, TINY, Reals, Spectra, blocks_in, power

_MPDR_MEMORY = blocks_in(3)
_MPDR_PRIOR = 0.5
_MPDR_LOADING = 1e-3
_MPDR_REFRESH = 2
"""Blocks between inversions of Φ."""
_TRANSFER_MEMORY = blocks_in(3)
_TRANSFER_TRUST = 0.7


class Beamformer(Protocol):
    def weights(self, spectra: Spectra, steering: Spectra, background: Background) -> Spectra:
        """Hear a block. The (microphones, bins) weights for it."""


class FirstMicrophone:
    def weights(self, spectra: Spectra, steering: Spectra, background: Background) -> Spectra:
        weights = np.zeros_like(steering)
        weights[background.working.argmax()] = 1
        return weights


class DelayAndSum:
    """w = d / M. The delays are phase shifts, so they need not be whole samples."""

    def weights(self, spectra: Spectra, steering: Spectra, background: Background) -> Spectra:
        return steering * (background.working / background.num_working).astype(np.float32)[:, None]


class Superdirective:
    """The least output in diffuse noise: w ∝ (Γ + εI)⁻¹d."""

    def weights(self, spectra: Spectra, steering: Spectra, background: Background) -> Spectra:
        return distortionless(background.plain, steering)


class GriffithsJim:
    """Delay-and-sum, less an adaptive filter on the channels with the talker blocked out.

    The filter a descends the gradient of the output's power in pauses alone: with the blocking matrix
    B = I − ddᴴ/M and w = d/M − Ba, a ← a + BΦw / tr Φ.
    """

    _STEPS = 8

    def __init__(self) -> None:
        self._canceller: Spectra = np.zeros((1, NUM_BINS), np.complex64)

    def weights(self, spectra: Spectra, steering: Spectra, background: Background) -> Spectra:
        fixed = steering / np.float32(len(steering))
        for _ in range(self._STEPS):
            weights: Spectra = fixed - self._canceller + steering * (fixed.conj() * self._canceller).sum(0)
            gradient = transform(background.shape, weights[None])[0] / np.float32(len(steering))
            self._canceller = fixed - weights + gradient
        return weights


class Mvdr:
    """The least output in the background that was learnt in pauses: w ∝ Φ⁻¹d."""

    def weights(self, spectra: Spectra, steering: Spectra, background: Background) -> Spectra:
        return distortionless(background.whitening, steering)


@kernel
def _transfer(spectra: Spectra, beam: Spectra, steering: Spectra, cross: Spectra, own: Reals, trust: float) -> Spectra:
    """d moved by `trust` towards h = Σ ys* / Σ|s|². The sums, `cross` relative to d and `own`, take in the block."""
    keep, result = np.float32(1 - 1 / _TRANSFER_MEMORY), np.empty_like(steering)
    own[:] = keep * own + power(beam).sum(axis=0)
    rest, scale = np.float32(1 - trust), np.float32(trust) / (own + TINY)
    for i in range(len(steering)):
        fresh = np.zeros(len(own), np.complex64)
        for t in range(len(beam)):
            for f in range(len(own)):
                fresh[f] += spectra[t, i, f] * np.conj(beam[t, f])
        for f in range(len(own)):
            cross[i, f] = keep * cross[i, f] + fresh[f] * np.conj(steering[i, f])
            result[i, f] = steering[i, f] * (rest + scale[f] * cross[i, f])
    return result


@kernel
def _learn_residue(covariance: Spectra, spectra: Spectra, beam: Spectra, noise: Reals) -> None:
    """Add yyᴴ/λ to Φ. λ is the beam's power, and no less than the `noise` that the beam usually has."""
    heard, share = power(beam), np.float32(1 / _MPDR_MEMORY)
    floor = noise + np.float32(1e-3 / spectra.shape[1]) * energy(spectra) + TINY
    smooth = (heard + heard.sum(axis=0) / np.float32(BLOCK_FRAMES)) / np.float32(2)
    weights = share / np.float32(BLOCK_FRAMES) / np.maximum(smooth, floor)
    accumulate(covariance, np.full(NUM_BINS, 1 - share, np.float32), spectra, weights)


class Mpdr:
    """Power-weighted MPDR, which starts from the background and goes on learning while the talker speaks.

    Φ = Σ yyᴴ/λ, with λ the power of the beam, so bins that the talker fills count for little. The
    steering vector is corrected towards the measured transfer function h = Σ ys* / Σ|s|², where s is
    the beam on the given steering vector. That absorbs errors of gain and position, and early echoes.
    """

    def __init__(self) -> None:
        self._covariance: Spectra | None = None
        self._working: NDArray[np.bool_] | None = None
        self._own = np.zeros(NUM_BINS, np.float32)
        self._blocks = 0

    def weights(self, spectra: Spectra, steering: Spectra, background: Background) -> Spectra:
        if self._covariance is None:
            self._covariance, self._cross = np.zeros_like(background.shape), np.zeros_like(steering)
        array_gain = energy(whiten(background.whitening, steering[None]))[0]
        if self._blocks % _MPDR_REFRESH == 0 or self._working is not background.working:
            blend = self._covariance + (_MPDR_PRIOR * array_gain).astype(np.complex64) * background.shape
            self._whitening, self._working = background.whitener(loaded(blend, _MPDR_LOADING)), background.working
        self._blocks += 1
        beam = project(distortionless(self._whitening, steering), spectra)
        _learn_residue(self._covariance, spectra, beam, background.level / array_gain)
        trust = _TRANSFER_TRUST * self._blocks / (self._blocks + 8)
        return distortionless(self._whitening, _transfer(spectra, beam, steering, self._cross, self._own, trust))


BEAMFORMERS: dict[str, Callable[[], Beamformer]] = {
    "mpdr": Mpdr,
    "mvdr": Mvdr,
    "superdirective": Superdirective,
    "griffiths-jim": GriffithsJim,
    "delay-and-sum": DelayAndSum,
    "none": FirstMicrophone,
}
