"""Gains that remove the noise left in a beam."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.ndimage import uniform_filter1d

from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spectral.algebra import kernel, power_along, project, quadratic, whiten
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
        noise: Reals = quadratic(self.background.shape, self.weights) * self.background.level + TINY
        return noise


class PostFilter(Protocol):
    def gain(self, beam: Beam) -> Reals:
        """(frames, bins) gains from 0 to 1."""


class Unfiltered:
    def gain(self, beam: Beam) -> Reals:
        return np.ones(beam.output.shape, np.float32)


@kernel
def _decision_directed(heard: Reals, noise: Reals, speech: Reals) -> Reals:
    """Gains for (frames, bins) powers. `speech` is the last frame's estimate, and is brought up to date."""
    gains = np.empty_like(heard)
    for t in range(len(heard)):
        for f in range(len(speech)):
            expected = _MEMORY * speech[f] + (1 - _MEMORY) * max(heard[t, f] - noise[t, f], 0)
            gains[t, f] = expected / (expected + noise[t, f])
            speech[f] = gains[t, f] ** 2 * heard[t, f]
    return gains


class Wiener:
    """G = ξ / (1 + ξ) against the steady background, with the signal-to-noise ratio ξ decision-directed."""

    def __init__(self) -> None:
        self._speech: Reals = np.zeros(NUM_BINS, np.float32)

    def gain(self, beam: Beam) -> Reals:
        return _decision_directed(power(beam.output), self._noise(beam), self._speech)

    def _noise(self, beam: Beam) -> Reals:
        return np.tile(beam.usual_noise(), (len(beam.output), 1))


class Spatial(Wiener):
    """A Wiener filter whose noise rises and falls with the sound that comes from other directions.

    That sound includes the talker's own echoes, so the noise is capped at a few times the background:
    in a quiet room the filter does nothing.
    """

    def _noise(self, beam: Beam) -> Reals:
        background = beam.background
        whitening, frames, total = background.view(beam.spectra)
        aside = total - power_along(whitening, frames, beam.steering)[0]
        rise = aside / (max(1, background.num_working - 1) * background.level)
        noise: Reals = beam.usual_noise() * np.minimum(np.maximum(rise, 1e-3), _CAP) + TINY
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
        diffuse = quadratic(beam.background.diffuse, steering)
        coherence = np.clip((diffuse / size - 1) / (size - 1), 0, 0.99)
        passed = quadratic(beam.background.diffuse, beam.weights)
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
    white = whiten(plain, beam.spectra)
    own, others = (power_along(plain, white, steering)[0] for steering in (beam.steering, other))
    gains: Reals = np.clip(_CROSSTALK * own / (others + TINY), 0, 1)
    return gains


POSTFILTERS: dict[str, Callable[[], PostFilter]] = {
    "spatial": Spatial,
    "coherence": Coherence,
    "wiener": Wiener,
    "spectral-subtraction": SpectralSubtraction,
    "none": Unfiltered,
}
