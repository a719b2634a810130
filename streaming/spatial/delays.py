"""Delay estimators. Each remembers the last quarter second, and discounts the background."""

from typing import Protocol

import numpy as np
from scipy import fft

from beamscribe.devices.array import MAX_APERTURE
from beamscribe.models.features import RATE
from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spatial.geometry import SPEED_OF_SOUND, Delays, Geometry, steering_vectors
from beamscribe.streaming.spectral.algebra import kernel
from beamscribe.streaming.spectral.stft import FRAME, NUM_BINS, TINY, Reals, Spectra, power

_FIRST_BIN = 8
BAND = slice(_FIRST_BIN, 168)
"""250 Hz to 5.25 kHz, where speech is strong and an array has some resolution."""

_STRIDE = 2
"""Neighbouring bins say much the same, so blocks take turns at them."""
_KEEP = np.float32(0.7)
_ABOVE = 3.0
"""Correlations use the bins with this many times the background's power."""
_UPSAMPLING = 4
_LAG_SECONDS = 1 / RATE / _UPSAMPLING


class DelayEstimator(Protocol):
    def respond(self, spectra: Spectra, background: Background) -> Reals:
        """Hear a block. How well each place on the grid explains the recent sound: (rings, azimuths)."""


@kernel
def _squared_coherence(beams: Reals, frames: Spectra, total: Reals, first: int) -> Reals:
    """Mean |gᴴz|⁴ / ‖z‖⁴ for unit beams g and frames z, over every other bin of the band from `first`.

    `beams` is (the band's bins, microphones, 2, places), real and imaginary parts apart so that places vectorise.
    """
    num_bins, size, _, num_places = beams.shape
    summed = np.zeros(num_places, np.float32)
    real, imaginary = np.empty_like(summed), np.empty_like(summed)
    for f in range(first, num_bins, _STRIDE):
        for t in range(len(frames)):
            real[:], imaginary[:] = 0, 0
            scale = np.float32(1) / np.sqrt(total[t, _FIRST_BIN + f] + TINY)
            for m in range(size):
                a, b = scale * frames[t, m, _FIRST_BIN + f].real, scale * frames[t, m, _FIRST_BIN + f].imag
                for p in range(num_places):
                    real[p] += beams[f, m, 0, p] * a + beams[f, m, 1, p] * b
                    imaginary[p] += beams[f, m, 0, p] * b - beams[f, m, 1, p] * a
            for p in range(num_places):
                summed[p] += (real[p] * real[p] + imaginary[p] * imaginary[p]) ** 2
    return summed * np.float32(_STRIDE / (num_bins * len(frames)))


@kernel
def _unit_beams(whitening: Spectra, steering: Reals) -> Reals:
    """Wd / ‖Wd‖ for lower-triangular W. Both d and the result are (bins, microphones, 2, places)."""
    num_bins, size, _, num_places = steering.shape
    beams = np.zeros_like(steering)
    for f in range(num_bins):
        norm = np.zeros(num_places, np.float32)
        for i in range(size):
            for j in range(i + 1):
                a, b = whitening[i, j, f].real, whitening[i, j, f].imag
                for p in range(num_places):
                    beams[f, i, 0, p] += a * steering[f, j, 0, p] - b * steering[f, j, 1, p]
                    beams[f, i, 1, p] += a * steering[f, j, 1, p] + b * steering[f, j, 0, p]
            for p in range(num_places):
                norm[p] += beams[f, i, 0, p] ** 2 + beams[f, i, 1, p] ** 2
        norm[:] = np.float32(1) / np.sqrt(norm)
        for i in range(size):
            for p in range(num_places):
                beams[f, i, 0, p] *= norm[p]
                beams[f, i, 1, p] *= norm[p]
    return beams


class Pscm:
    """Power spectral coherence measure: the coherence between the microphones and the steered beam.

    With each microphone in turn as the reference, the real coherence of a time-frequency bin comes to
    C = |dᴴy| / ‖d‖‖y‖. Here y and the steering vector d are first whitened by the background, and the
    response is the mean of C⁴, which favours the bins that one source has to itself.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._shape = geometry.delays.shape[:2]
        steering = np.stack([steering_vectors(delays)[:, BAND] for delays in np.concatenate(geometry.delays)]).T
        self._steering = np.ascontiguousarray(np.stack([steering.real, steering.imag], axis=2))
        self._whitening: Spectra | None = None
        self._blocks = 0
        self._response: Reals = np.zeros(self._shape, np.float32)

    def respond(self, spectra: Spectra, background: Background) -> Reals:
        if background.whitening is not self._whitening:
            self._whitening = background.whitening
            self._beams = _unit_beams(self._whitening[..., BAND], self._steering)
        self._blocks += 1
        _, frames, total = background.view(spectra)
        heard = _squared_coherence(self._beams, frames, total, self._blocks % _STRIDE)
        self._response = _KEEP * self._response + (1 - _KEEP) * heard.reshape(self._shape)
        return self._response


class _Correlator:
    """Running cross-correlations between the first working microphone and each of the others."""

    def __init__(self, num_microphones: int, phase_only: bool) -> None:
        self._phase_only = phase_only
        self._cross: Spectra = np.zeros((num_microphones, NUM_BINS), np.complex64)
        self._energy: Reals = np.zeros(num_microphones, np.float32)

    def __call__(self, spectra: Spectra, background: Background) -> Reals:
        """Normalised correlations (microphones, lags), with lags `_LAG_SECONDS` apart and wrapping round."""
        heard, reference = power(spectra).mean(axis=1) + TINY, int(background.working.argmax())
        above = background.view(spectra).total / (spectra.shape[1] * background.level)
        weights = np.zeros_like(above)
        weights[:, BAND] = np.square(np.maximum(1 - _ABOVE / (above + TINY), 0.01))[:, BAND]
        weights /= heard if self._phase_only else 1
        # The background's own correlation is taken out, or a fan would outweigh a talker.
        usual = background.level * background.shape[:, reference] * weights.sum(0)
        cross = (spectra * (weights * spectra[:, reference].conj())[:, None]).sum(0) - usual
        self._cross = _KEEP * self._cross + cross * background.working[:, None]
        self._energy = _KEEP * self._energy + (power(spectra) * weights[:, None]).sum((0, 2))
        size, level = FRAME * _UPSAMPLING, np.sqrt(self._energy + TINY)
        correlations: Reals = fft.irfft(self._cross, size) * (size / 2 / (level * level[reference]))[:, None]
        return correlations


class Tdcm:
    """Time-domain coherence measure: Σ_m Σ_n x₀[n]·x_m[n + τ_m], normalised by energy.

    The sum is taken through the FFT, and read between samples at each place's geometric lags τ_m.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._correlator = _Correlator(geometry.delays.shape[-1], phase_only=False)
        self._lags = geometry.delays / _LAG_SECONDS

    def respond(self, spectra: Spectra, background: Background) -> Reals:
        correlations = self._correlator(spectra, background)
        reference, *others = np.flatnonzero(background.working)
        lags = self._lags[..., others] - self._lags[..., [reference]]
        below, above = (correlations[others, np.floor(lags).astype(int) + step] for step in (0, 1))
        response: Reals = (below + lags % 1 * (above - below)).mean(-1).astype(np.float32)
        return response


class GccPhat:
    """Time differences of arrival from the peaks of the phase-transformed cross-correlation.

    `measure` needs no geometry. With one, `respond` rates each place by how many of the measured delays
    it agrees with.
    """

    def __init__(self, num_microphones: int, geometry: Geometry | None = None) -> None:
        self._correlator, self._geometry = _Correlator(num_microphones, phase_only=True), geometry
        reach = (geometry.distances.max() if geometry else MAX_APERTURE) / SPEED_OF_SOUND
        self._lags = np.arange(-(farthest := int(reach / _LAG_SECONDS) + 2), farthest + 1)

    def measure(self, spectra: Spectra, background: Background) -> Delays:
        """Hear a block. The delays of the strongest recent sound, to a fraction of a sample."""
        correlations = self._correlator(spectra, background)
        best = self._lags[correlations[:, self._lags].argmax(axis=1)]
        around = np.take_along_axis(correlations, best[:, None] + np.arange(-1, 2), axis=1)
        delays: Delays = (best + vertex(*around.T)) * _LAG_SECONDS * correlations.any(axis=1)
        return delays - float(delays.mean())

    def respond(self, spectra: Spectra, background: Background) -> Reals:
        assert self._geometry is not None
        misses = (self._geometry.delays - self.measure(spectra, background))[..., background.working] * RATE
        response: Reals = (1 / (1 + (misses[..., 1:] - misses[..., :1]) ** 2)).mean(-1).astype(np.float32)
        return response


@kernel
def vertex(before: Reals, peak: Reals, after: Reals) -> Reals:
    """Where the parabola through three evenly spaced values peaks, in steps from the middle one."""
    offset: Reals = np.minimum(np.maximum((after - before) / (2 * (2 * peak - before - after) + TINY), -0.5), 0.5)
    return offset
