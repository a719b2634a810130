"""Measurements of an array from a few seconds of its audio, for `doctor` and `calibrate`."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy import fft, signal

from beamscribe.devices import Alert, Gap, InputError, LiveSource, Samples
from beamscribe.models.features import RATE
from beamscribe.streaming.spatial.geometry import Geometry

_WINDOW = 1024
_UPSAMPLING = 8
HERTZ = fft.rfftfreq(_WINDOW, 1 / RATE)
_BAND = (HERTZ > 200) & (HERTZ < 5000)


def capture(source: LiveSource, seconds: float) -> Samples:
    source.start()
    pieces = [np.zeros((0, source.channels), np.float32)]
    while sum(map(len, pieces)) < seconds * source.rate and (arrived := source.read()) is not None:
        if isinstance(arrived, Alert) and arrived.code == "device_lost":
            raise InputError("The device stopped sending audio. Check its cable, and try again.")
        if not isinstance(arrived, Alert | Gap):
            pieces.append(arrived)
        time.sleep(0.05)
    return np.concatenate(pieces)


class Fit(NamedTuple):
    """The place that best explains the delays. `quality` is 1 if it explains them all."""

    azimuth: float
    quality: float


class Survey:
    """Of (samples, microphones) audio."""

    def __init__(self, microphones: Samples, rate: int) -> None:
        if len(microphones) < rate // 2:
            raise InputError("There is under half a second of audio. Give a few seconds, with someone talking.")
        samples = soxr.resample(np.ascontiguousarray(np.nan_to_num(microphones)), rate, RATE)
        spectra = signal.stft(samples - samples.mean(0), nperseg=_WINDOW, axis=0)[2].astype(np.complex128)
        power = (np.abs(spectra[_BAND]) ** 2).sum(0)
        self.decibels: NDArray[np.float64] = 10 * np.log10(power.mean(1) + 1e-20)
        """Each microphone's level in the band of speech."""
        # A bin that has just risen well above its usual level holds a talker's direct sound, not a fan or an echo.
        level = (np.abs(spectra) ** 2).mean(1, keepdims=True)
        onsets = level > np.maximum(4 * np.median(level, -1, keepdims=True), 1.5 * np.roll(level, 1, -1))
        phases, weights = spectra / (np.abs(spectra) + 1e-20), onsets + 0.005
        self.coherence: NDArray[np.complex128] = (weights * phases) @ phases.conj().mT / weights.sum(-1, keepdims=True)
        """(bins, microphones, microphones)."""
        size = _WINDOW * _UPSAMPLING
        self._correlations = fft.irfft(self.coherence * _BAND[:, None, None], size, axis=0) * size / 2 / _BAND.sum()

    def clarity(self, among: Sequence[int]) -> float:
        """How far the sound comes from one place, from about 0 to 1."""
        first, second = np.array(among)[np.stack(np.triu_indices(len(among), 1))]
        return float(self._correlations[:, first, second].max(0).mean())

    def locate(self, geometry: Geometry, among: Sequence[int], places: Sequence[int] | None = None) -> Fit:
        """With each microphone in `among` at its own position, or at that of the same entry in `places`."""
        pairs = np.stack(np.triu_indices(len(among), 1))
        (first, second), (here, there) = np.array(among)[pairs], np.array(places or among)[pairs]
        azimuths = np.arange(geometry.azimuths[0], geometry.azimuths[-1] + geometry.step)
        delays = np.stack([geometry.delays_from(azimuths, *ring) for ring in geometry.rings])
        lags = np.rint((delays[..., here] - delays[..., there]) * RATE * _UPSAMPLING).astype(int)
        response = self._correlations[lags, first, second].mean(-1).max(0)
        return Fit(geometry.fold(azimuths[response.argmax()]), float(response.max()) / (self.clarity(among) + 1e-9))
