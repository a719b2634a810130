"""Beamformers. Each gives weights w with wᴴd = 1 for the talker's steering vector d; the beam is wᴴy."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spectral.algebra import (
    accumulate,
    distortionless,
    loaded,
    project,
    transform,
)
from beamscribe.streaming.spectral.stft import BLOCK_FRAMES, NUM_BINS, TINY, Spectra, blocks_in, power

_MPDR_MEMORY = blocks_in(3)
_MPDR_PRIOR = 0.5
_MPDR_LOADING = 1e-3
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


class Mpdr:
    """Power-weighted MPDR, which starts from the background and goes on learning while the talker speaks.

    Φ = Σ yyᴴ/λ, with λ the power of the beam, so bins that the talker fills count for little. The
    steering vector is corrected towards the measured transfer function h = Σ ys* / Σ|s|², where s is
    the beam on the given steering vector. That absorbs errors of gain and position, and early echoes.
    """

    def __init__(self) -> None:
        self._covariance: Spectra | None = None
        self._cross: Spectra = np.zeros((1, NUM_BINS), np.complex64)
        self._energy = np.zeros(NUM_BINS, np.float32)
        self._blocks = 0

    def weights(self, spectra: Spectra, steering: Spectra, background: Background) -> Spectra:
        if self._covariance is None:
            self._covariance, self._whitening = np.zeros_like(background.shape), background.whitening
        self._blocks += 1
        beam = project(distortionless(self._whitening, steering), spectra)
        heard, keep = power(beam), np.float32(1 - 1 / _TRANSFER_MEMORY)
        self._cross = keep * self._cross + (spectra * beam.conj()[:, None]).sum(0) * steering.conj()
        self._energy = keep * self._energy + heard.sum(0)
        trust = np.float32(_TRANSFER_TRUST * self._blocks / (self._blocks + 8))
        transfer = steering * (1 - trust + trust * self._cross / (self._energy + TINY))

        usual = 1 / power(background.whiten(steering[None])[0]).sum(0)
        floor = usual * background.level + 1e-3 * power(spectra).mean(1) + TINY
        share = np.float32(1 / _MPDR_MEMORY)
        weights = share / BLOCK_FRAMES / np.maximum((heard + heard.mean(0)) / 2, floor)
        accumulate(self._covariance, np.full(NUM_BINS, 1 - share, np.float32), spectra, weights)
        prior = np.float32(_MPDR_PRIOR) / usual
        self._whitening = background.whitener(loaded(self._covariance + prior * background.shape, _MPDR_LOADING))
        return distortionless(self._whitening, transfer)


BEAMFORMERS: dict[str, Callable[[], Beamformer]] = {
    "mpdr": Mpdr,
    "mvdr": Mvdr,
    "superdirective": Superdirective,
    "griffiths-jim": GriffithsJim,
    "delay-and-sum": DelayAndSum,
    "none": FirstMicrophone,
}
