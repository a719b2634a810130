"""Gains that remove the noise left in a beam."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.ndimage import uniform_filter1d

from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spatial.delays import unit
from beamscribe.streaming.spectral.algebra import project, transform
from beamscribe.streaming.spectral.stft import NUM_BINS, TINY, Reals, Spectra, power

_MEMORY = 0.85
_CAP = 3.0
_CROSSTALK = 2.0


class Beam(NamedTuple):
    """A block of the beam, (frames, bins), and what it was made from."""

    output: Spectra
    spectra: Spectra
    steering: Spectra
    weights: Spectra
    background: Background

    def usual_noise(self) -> Reals:
        """wᴴΦw: the power of the background in the beam, (bins,)."""
        passed = project(self.weights, transform(self.background.shape, self.weights[None]))[0].real
        noise: Reals = passed * self.background.level + TINY
        return noise


class PostFilter(Protocol):
    def gain(self, beam: Beam) -> Reals:
        """(frames, bins) gains from 0 to 1."""


class Unfiltered:
    def gain(self, beam: Beam) -> Reals:
        return np.ones(beam.output.shape, np.float32)


class Wiener:
    """G = ξ / (1 + ξ) against the steady background, with the signal-to-noise ratio ξ decision-directed."""

    def __init__(self) -> None:
        self._speech: Reals = np.zeros(NUM_BINS, np.float32)

    def gain(self, beam: Beam) -> Reals:
        heard = power(beam.output)
        gains = np.empty_like(heard)
        for t, noise in enumerate(np.broadcast_to(self._noise(beam), heard.shape)):
            speech = _MEMORY * self._speech + (1 - _MEMORY) * np.maximum(heard[t] - noise, 0)
            gains[t] = speech / (speech + noise)
            self._speech = gains[t] ** 2 * heard[t]
        return gains

    def _noise(self, beam: Beam) -> Reals:
        return beam.usual_noise()


class Spatial(Wiener):
    """A Wiener filter whose noise rises and falls with the sound that comes from other directions.

    That sound includes the talker's own echoes, so the noise is capped at a few times the background:
    in a quiet room the filter does nothing.
    """

    def _noise(self, beam: Beam) -> Reals:
        background = beam.background
        white = background.whiten(beam.spectra)
        ahead = power(project(unit(background.whiten(beam.steering[None]))[0], white))
        aside = (power(white).sum(1) - ahead) / max(1, background.num_working - 1)
        noise: Reals = beam.usual_noise() * np.clip(aside / background.level, 1e-3, _CAP) + TINY
        return noise


class SpectralSubtraction:
    """G = √(1 − 2N/|y|²), for steady noise N."""

    def gain(self, beam: Beam) -> Reals:
        heard = uniform_filter1d(power(beam.output), 3) + TINY
        gains: Reals = np.sqrt(np.maximum(1 - 2 * beam.usual_noise() / heard, 0))
        return gains


class Coherence:
    """A Wiener filter from the coherence of the aligned channels, with low-frequency spectral weighting.

    With P the mean power of a channel, C the mean real cross-power of a pair and Γ the mean coherence
    of diffuse noise, the noise is N = (P − C)/(1 − Γ). As Γ nears 1 at low frequencies that estimate
    fails, so the gain is weighted by Γ towards that of a one-channel Wiener filter.
    """

    def __init__(self) -> None:
        self._single = Wiener()
        self._smoothed: Reals = np.zeros((2, NUM_BINS), np.float32)

    def gain(self, beam: Beam) -> Reals:
        size, steering = len(beam.steering), beam.steering
        own = power(beam.spectra).mean(1)
        cross = (power(project(steering, beam.spectra)) / size - own) / (size - 1)
        diffuse = project(steering, transform(beam.background.diffuse, steering[None]))[0].real
        coherence = np.clip((diffuse / size - 1) / (size - 1), 0, 0.99)
        passed = project(beam.weights, transform(beam.background.diffuse, beam.weights[None]))[0].real
        gains = np.empty_like(own)
        for t in range(len(gains)):
            self._smoothed += 0.4 * (np.stack([own[t], cross[t]]) - self._smoothed)
            noise = np.maximum(self._smoothed[0] - self._smoothed[1], 0) / (1 - coherence)
            speech = np.maximum(self._smoothed[0] - noise, 0)
            gains[t] = speech / (speech + passed * noise + TINY)
        weighted: Reals = (1 - coherence) * gains + coherence * self._single.gain(beam)
        return weighted


def crosstalk_gain(beam: Beam, other: Spectra) -> Reals:
    """Turns down the bins that fit another talker's steering vector better than the beam's own."""
    plain = beam.background.plain
    fits = power(
        transform(unit(transform(plain, np.stack([beam.steering, other]))).conj(), transform(plain, beam.spectra))
    )
    gains: Reals = np.clip(_CROSSTALK * fits[:, 0] / (fits[:, 1] + TINY), 0, 1)
    return gains


POSTFILTERS: dict[str, Callable[[], PostFilter]] = {
    "spatial": Spatial,
    "coherence": Coherence,
    "wiener": Wiener,
    "spectral-subtraction": SpectralSubtraction,
    "none": Unfiltered,
}
