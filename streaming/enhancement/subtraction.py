"""Long-term log spectral subtraction.

Over windows much longer than a room's response, the room adds a constant to the log spectrum. Its
estimate is the mean log spectrum of a talker's speech, less that of clean speech.
"""

from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from beamscribe.models.features import RATE
from beamscribe.streaming.signals import Audio, Mono, Offset, Onset, Signal
from beamscribe.streaming.spectral.stft import TINY, Reals

WINDOW = 16_384
SHIFT = WINDOW // 4
HANN = np.hanning(WINDOW + 1)[:-1].astype(np.float32)

_TAPS = 3072
_MAX_TALKERS = 16
_MEMORY_WINDOWS = 500
_MAX_GAIN = np.float32(np.log(4))
_SMOOTH_QUEFRENCIES = 24
_SMOOTH_DOUBT, _FINE_DOUBT = 4, 120
"""The windows of evidence at which half of the estimate's outline, and of its fine structure, is used."""

_HERTZ = fft.rfftfreq(WINDOW, 1 / RATE)
_CLEAN_DECIBELS = {  # The mean over 60 LibriSpeech talkers.
    **{50: -12.3, 80: -11.4, 100: -7.8, 125: -5.7, 160: -3.3, 200: 2.0, 315: -1.8, 500: 0.0},
    **{800: -7.7, 1250: -12.1, 2000: -13.9, 3150: -16.9, 5000: -22.4, 6300: -26.2, 7500: -29.3},
}
_CLEAN = np.interp(_HERTZ, list(_CLEAN_DECIBELS), list(_CLEAN_DECIBELS.values())) * np.log(10) / 20
_SPEECH_BAND = (_HERTZ > 200) & (_HERTZ < 3400)


def log_spectra(samples: Mono) -> Reals:
    """ln|X| of each whole window of `samples`, (windows, bins)."""
    spectra: Reals = np.log(np.abs(fft.rfft(sliding_window_view(samples, WINDOW)[::SHIFT] * HANN)) + TINY)
    return spectra


def colouring(mean: Reals) -> Reals:
    """What the room has added to (..., bins) mean log spectra. It leaves the level of speech as it is."""
    added = mean - _CLEAN
    centred: Reals = (added - added[..., _SPEECH_BAND].mean(-1, keepdims=True)).astype(np.float32)
    return centred


class LongTermSpectrum:
    """The mean log spectrum of one talker's last two minutes of speech."""

    def __init__(self) -> None:
        self.mean: Reals = np.zeros(len(_HERTZ), np.float32)
        self.windows = 0
        self._waiting: Mono = np.zeros(0, np.float32)

    def learn(self, samples: Mono) -> None:
        self._waiting = np.concatenate([self._waiting, samples])
        if len(self._waiting) >= WINDOW:
            for spectrum in log_spectra(self._waiting):
                self.windows = min(self.windows + 1, _MEMORY_WINDOWS)
                self.mean += (spectrum - self.mean) / self.windows
                self._waiting = self._waiting[SHIFT:]

    def inverse_filter(self) -> Mono:
        """The minimum-phase filter that undoes the colouring, as far as the evidence goes."""
        cepstrum = fft.irfft(-np.clip(colouring(self.mean), -_MAX_GAIN, _MAX_GAIN))[:_TAPS]
        doubt = np.where(np.arange(_TAPS) < _SMOOTH_QUEFRENCIES, _SMOOTH_DOUBT, _FINE_DOUBT)
        cepstrum *= 2 * self.windows / (self.windows + doubt)
        cepstrum[0] /= 2
        taps: Mono = fft.irfft(np.exp(fft.rfft(cepstrum, WINDOW)))[:_TAPS]
        return taps


class Talkers:
    """Each talker's long-term spectrum. The one who has been silent longest is forgotten first."""

    def __init__(self) -> None:
        self._spectra: dict[int, LongTermSpectrum] = {}

    def spectrum(self, talker: int) -> LongTermSpectrum:
        self._spectra[talker] = self._spectra.pop(talker) if talker in self._spectra else LongTermSpectrum()
        if len(self._spectra) > _MAX_TALKERS:
            del self._spectra[next(iter(self._spectra))]
        return self._spectra[talker]


class Subtraction(Protocol):
    """A stage on one branch's signals. It changes their samples and nothing else."""

    def push(self, signal: Signal) -> list[Signal]: ...

    def drain(self) -> list[Signal]: ...


class NoSubtraction:
    def push(self, signal: Signal) -> list[Signal]:
        return [signal]

    def drain(self) -> list[Signal]:
        return []


class OnlineSubtraction(NoSubtraction):
    """Filters each utterance with what the same talker's past ones have shown. It has no look-ahead."""

    _SIZE = 4096

    def __init__(self, talkers: Talkers) -> None:
        self._talkers = talkers
        self._learning: LongTermSpectrum | None = None
        self._response = np.ones(self._SIZE // 2 + 1, np.complex64)
        self._ringing: Mono = np.zeros(0, np.float32)

    def push(self, signal: Signal) -> list[Signal]:
        match signal:
            case Onset(talker):
                self._learning = self._talkers.spectrum(talker)
                self._response = fft.rfft(self._learning.inverse_filter(), self._SIZE)
            case Offset():
                self._learning = None
            case Audio(samples=samples):
                if self._learning and signal.voiced:
                    self._learning.learn(samples)
                summed = fft.irfft(fft.rfft(samples, self._SIZE) * self._response)
                summed[: len(self._ringing)] += self._ringing
                self._ringing = summed[len(samples) :]
                return [signal._replace(samples=summed[: len(samples)])]
        return [signal]
