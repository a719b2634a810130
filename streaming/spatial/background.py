"""What the room sounds like when nobody who matters is talking."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamscribe.models.voice.features import array_traits
from beamscribe.streaming.spectral.algebra import (
    accumulate,
    energy,
    identity,
    loaded,
    mean_diagonal,
    whiten,
    whitener,
)
from beamscribe.streaming.spectral.stft import NUM_BINS, TINY, Reals, Spectra, blocks_in, power

_MEMORY = blocks_in(6)
_PRIOR_BLOCKS = 0.3
_LOADING = 1e-3
_REFRESH_BLOCKS = 4
_LONG_GONE = 300
_USELESS = 1e6
"""The variance given to a microphone that has failed, so that no weight falls on it."""


class View(NamedTuple):
    """A block's (frames, microphones, bins) after a `whitening`, and their power summed over the microphones."""

    whitening: Spectra
    frames: Spectra
    total: Reals

    @classmethod
    def of(cls, spectra: Spectra, whitening: Spectra) -> "View":
        frames = whiten(whitening, spectra)
        return cls(whitening, frames, energy(frames))


class Background:
    """The spatial covariance Φ of the sound in pauses, and the whitening that makes that sound featureless.

    After whitening, a fan or a television is as likely to come from any direction as from its own, at
    whatever level it plays. Until pauses have been heard, Φ is the `diffuse` coherence.
    """

    def __init__(self, diffuse: Spectra) -> None:
        self.diffuse = diffuse
        self._prior = diffuse + np.float32(0.1) * identity(len(diffuse))
        self._covariance = np.zeros_like(diffuse)
        self._blocks = 0
        self._viewed: tuple[Spectra, View] | None = None
        self.working: NDArray[np.bool_] = np.ones(len(diffuse), bool)
        self.use(self.working)

    def use(self, working: NDArray[np.bool_]) -> None:
        """Rely on these microphones alone. One that comes back starts as unrelated to the others."""
        level = np.diagonal(self._covariance)[:, self.working].mean(1)
        for microphone in np.flatnonzero(working & ~self.working):
            self._covariance[microphone] = self._covariance[:, microphone] = 0
            self._covariance[microphone, microphone] = level
        self.working, self.num_working = working, int(working.sum())
        self._penalty = (_USELESS * ~working).astype(np.float32)
        self.plain = self.whitener(self._prior)
        size = self.num_working
        pairs = (power(self.diffuse[working][:, working]).sum((0, 1)).mean() - size) / max(1, size * (size - 1))
        self.traits = array_traits(size, float(pairs))
        self._refresh()

    def learn(self, spectra: Spectra) -> None:
        if not spectra.any():
            return
        self._blocks += 1
        share = np.float32(1 / min(self._blocks, _MEMORY))
        weights = np.full((len(spectra), NUM_BINS), share / len(spectra), np.float32)
        # A crash or a blast of noise must not go on outweighing the room once it is over.
        keep = 0.5 if self.level.sum() > _LONG_GONE * energy(spectra).sum() / spectra[..., 0].size else 1 - share
        accumulate(self._covariance, np.full(NUM_BINS, keep, np.float32), spectra, weights)
        if self._blocks < 4 * _REFRESH_BLOCKS or self._blocks % _REFRESH_BLOCKS == 0:
            self._refresh()

    def view(self, spectra: Spectra) -> View:
        """The block as it is when the background has a power of `level` everywhere.

        Several stages ask for the same block, so the latest answer is kept.
        """
        if self._viewed is None or self._viewed[0] is not spectra:
            self._viewed = spectra, View.of(spectra, self.whitening)
        return self._viewed[1]

    def whitener(self, covariance: Spectra) -> Spectra:
        """The whitening of any covariance with a diagonal near 1, blind to the microphones that have failed."""
        return whitener(covariance, self._penalty)

    def _refresh(self) -> None:
        doubt = np.float32(_PRIOR_BLOCKS / (_PRIOR_BLOCKS + self._blocks))
        self.level: Reals = mean_diagonal(self._covariance) + TINY
        self.shape = (1 - doubt) * loaded(self._covariance, _LOADING) + doubt * self._prior
        self.whitening = self.whitener(self.shape)
        self._viewed = None
