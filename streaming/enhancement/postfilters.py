"""Gains that remove the noise left in a beam."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.ndimage import uniform_filter1d

from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spectral.algebra import energy, kernel, power_along, project, quadratic, whiten
from beamscribe.streaming.spectral.stft import NUM_BINS, TINY, Reals, Spectra, power

_MEMORY = 0.85
_SMOOTHING = 0.4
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


@kernel
def _by_coherence(own: Reals, cross: Reals, coherence: Reals, passed: Reals, smoothed: Reals) -> Reals:
    """Gains for a beam that lets `passed` of diffuse noise through. `smoothed` keeps the recent own and cross power."""
    gains = np.empty_like(own)
    for t in range(len(own)):
        for f in range(len(passed)):
            smoothed[0, f] += _SMOOTHING * (own[t, f] - smoothed[0, f])
            smoothed[1, f] += _SMOOTHING * (cross[t, f] - smoothed[1, f])
            noise = max(smoothed[0, f] - smoothed[1, f], 0) / (1 - coherence[f])
            speech = max(smoothed[0, f] - noise, 0)
            gains[t, f] = speech / (speech + passed[f] * noise + TINY)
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
        background, single = beam.background, self._single.gain(beam)
        size, steering = background.num_working, beam.steering * background.working[:, None]
        if size == 1:
            return single
        own = np.divide(energy(beam.spectra), size)
        cross: Reals = (power(project(steering, beam.spectra)) / np.float32(size) - own) / np.float32(size - 1)
        coherence = np.minimum(np.maximum((quadratic(background.diffuse, steering) / size - 1) / (size - 1), 0), 0.99)
        gains = _by_coherence(own, cross, coherence, quadratic(background.diffuse, beam.weights), self._smoothed)
        weighted: Reals = gains + coherence * (single - gains)
        return weighted


class Blend:
    """`Coherence` in the bins where the background is diffuse, and `Spatial` in those where it has a place.

    A beam can null a source, but not a crowd. So the weight on the first is wᴴΦw / wᴴΓw: what the beam lets
    through of the background, against what it would of diffuse noise.
    """

    def __init__(self) -> None:
        self._coherence, self._spatial = Coherence(), Spatial()

    def gain(self, beam: Beam) -> Reals:
        actual, diffuse = (quadratic(noise, beam.weights) for noise in (beam.background.shape, beam.background.diffuse))
        spatial, weight = self._spatial.gain(beam), actual / np.maximum(actual, diffuse)
        blended: Reals = spatial + weight * (self._coherence.gain(beam) - spatial)
        return blended


def crosstalk_gain(beam: Beam, other: Spectra) -> Reals:
    """Turns down the bins that fit another talker's steering vector better than the beam's own."""
    plain = beam.background.plain
    white = whiten(plain, beam.spectra)
    own, others = (power_along(plain, white, steering)[0] for steering in (beam.steering, other))
    gains: Reals = np.clip(_CROSSTALK * own / (others + TINY), 0, 1)
    return gains


POSTFILTERS: dict[str, Callable[[], PostFilter]] = {
    "blend": Blend,
    "spatial": Spatial,
    "coherence": Coherence,
    "wiener": Wiener,
    "spectral-subtraction": SpectralSubtraction,
    "none": Unfiltered,
}
