"""The forms of long-term subtraction that read ahead, after Gelbart and Morgan. They are for files."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import ShortTimeFFT

from beamscribe.models.features import RATE
from beamscribe.streaming.enhancement.subtraction import HANN, SHIFT, WINDOW, Talkers, colouring
from beamscribe.streaming.signals import Audio, Mono, Offset, Onset, Signal
from beamscribe.streaming.spectral.stft import TINY

_SPAN_WINDOWS = 25
"""7.168 s from the first one's start to the last one's end."""
_REACH = _SPAN_WINDOWS // 2 * SHIFT + WINDOW

_STFT = ShortTimeFFT(HANN, SHIFT, RATE)


def _speech(utterances: list[list[Signal]]) -> Mono:
    pieces = [signal.samples for signals in utterances for signal in signals if isinstance(signal, Audio)]
    return np.concatenate([np.zeros(0, np.float32), *pieces])


class DeferredSubtraction:
    """Y = X·exp(−colouring) in 1.024 s windows, with the phase unchanged.

    In the past-and-present form the mean is over all of the talker's speech to the end of this utterance,
    which is held until then. In the offline form it is over the 7.168 s of their speech around each
    window, so an utterance is held until they have said that much more or someone else speaks.
    """

    def __init__(self, talkers: Talkers, *, offline: bool) -> None:
        self._talkers, self._offline = talkers, offline
        self._talker = 0
        self._before: Mono = np.zeros(0, np.float32)
        self._held: list[list[Signal]] = []

    def push(self, signal: Signal) -> list[Signal]:
        released = []
        if isinstance(signal, Onset):
            if signal.talker != self._talker:
                released = self.drain()
                self._before = self._before[:0]
            self._talker = signal.talker
            self._held.append([])
        if not self._held:
            return [signal]
        self._held[-1].append(signal)
        if isinstance(signal, Offset):
            while self._held and (not self._offline or len(_speech(self._held[1:])) >= _REACH):
                released += self._release()
        return released

    def drain(self) -> list[Signal]:
        return [signal for _ in range(len(self._held)) for signal in self._release()]

    def _release(self) -> list[Signal]:
        signals = self._held.pop(0)
        present = _speech([signals])
        heard = np.concatenate([self._before, present, _speech(self._held)[:_REACH]])
        heard = np.pad(heard, (0, max(0, WINDOW - len(heard))))
        spectra = _STFT.stft(heard).T
        if self._offline:
            mean = uniform_filter1d(np.log(np.abs(spectra) + TINY), _SPAN_WINDOWS, axis=0)
        else:
            spectrum = self._talkers.spectrum(self._talker)
            spectrum.learn(present if spectrum.windows else heard)
            mean = spectrum.mean
        gains = np.exp(-np.clip(colouring(mean), -5, 5))
        result = _STFT.istft((spectra * gains).T, k1=len(heard))[len(self._before) :].astype(np.float32)
        self._before = np.concatenate([self._before, present])[-_REACH:]
        for index, signal in enumerate(signals):
            if isinstance(signal, Audio):
                samples, result = np.split(result, [len(signal.samples)])
                signals[index] = signal._replace(samples=samples)
        return signals
