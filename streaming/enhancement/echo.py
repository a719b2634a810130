"""Removes a device's own playback from its microphones."""

import numpy as np
from scipy import fft

from beamscribe.devices import Samples
from beamscribe.streaming.spectral.stft import BLOCK, TINY, Reals, Spectra, power

_PARTS = 8
"""Blocks of response, 0.5 s in all: the playback's latency, and then the room."""
_PRIOR = 0.6 ** np.arange(_PARTS, dtype=np.float32)
_DRIFT = 2e-4
_BANDS = np.geomspace(12, 700, 17).astype(int)
_LEAK_RISE, _LEAK_FALL = 0.01, 0.12
_MARGIN = 5.0


class EchoCanceller:
    """A partitioned frequency-domain Kalman filter from each loopback channel to each microphone.

    With X the spectra of the recent playback, P the variance of the response W and Ψ the power of the
    error E = Y − ΣXW, the step is μ = P / (Σ|X|²P + 2Ψ) and W ← W + μX*E. A person who talks over the
    playback raises Ψ, so the filter slows down by itself. There is no look-ahead.
    """

    def __init__(self, num_microphones: int, num_loopbacks: int) -> None:
        self._previous: Samples = np.zeros((num_loopbacks, BLOCK), np.float32)
        self._played: Spectra = np.zeros((_PARTS, num_loopbacks, BLOCK + 1), np.complex64)
        self._response: Spectra = np.zeros((num_microphones, *self._played.shape), np.complex64)
        self._variance: Reals = np.zeros(self._played.shape, np.float32)
        self._error: Reals = np.zeros(BLOCK + 1, np.float32)
        self._tail, self._leak = np.zeros(len(_BANDS) - 1), np.zeros(len(_BANDS) - 1)
        self._blocks = self._blocks_worse = 0
        self.only_playback = False
        """Whether all that is left in the last block could be the remains of the playback."""

    def __call__(self, microphones: Samples, loopback: Samples) -> Samples:
        """(BLOCK, microphones) and (BLOCK, loopbacks) to the microphones without the playback."""
        self._played[1:] = self._played[:-1]
        self._played[0] = fft.rfft(np.hstack([self._previous, loopback.T]))
        self._previous = loopback.T
        played = power(self._played)
        if played.max() < 1e-4 or not microphones.any():
            self.only_playback = False
            return microphones
        echo = fft.irfft(np.einsum("mplf,plf->mf", self._response, self._played))[:, BLOCK:]
        left: Samples = microphones - echo.T
        heard, remains = float(microphones.var()), float(left.var())
        self._blocks_worse = self._blocks_worse + 1 if remains > 2 * heard else 0
        if self._blocks_worse > 4:  # The loudspeaker has been turned down or moved.
            self._response[:], self._blocks, left = 0, 0, microphones
        if self._blocks < _PARTS:
            # The loudspeaker's gain is unknown, so the first blocks set the scale of the prior.
            gain = 4 * heard / (float(played.max(0).mean()) / BLOCK + TINY)
            self._variance[:] = np.maximum(self._variance, gain * _PRIOR[:, None, None])
        self._blocks += 1
        error = fft.rfft(np.pad(left.T, ((0, 0), (BLOCK, 0))))
        self._adapt(error, played)
        self._judge(power(error).mean(0), (played * self._strength).sum((0, 1)))
        return left

    def _adapt(self, error: Spectra, played: Reals) -> None:
        self._error += 0.5 * (power(error).mean(0) - self._error)
        step = self._variance / ((played * self._variance).sum((0, 1)) + 2 * self._error + TINY)
        response = self._response + (step * self._played.conj()) * error[:, None, None]
        self._response = fft.rfft(fft.irfft(response)[..., :BLOCK], 2 * BLOCK)
        self._strength = power(self._response).mean(0)
        self._variance = self._variance * (1 - 0.25 * step * played) + _DRIFT * self._strength

    def _judge(self, left: Reals, echo: Reals) -> None:
        """The leak is the usual ratio of what is left to the echo. A person stands well above it."""
        left, echo = (np.add.reduceat(spectrum, _BANDS)[:-1] + TINY for spectrum in (left, echo))
        self._tail = np.maximum(echo, 0.5 * self._tail)
        excess = np.log(left / self._tail) - self._leak
        self._leak = np.minimum(
            0, self._leak + np.clip(excess, -1, 1) * np.where(excess > 0, _LEAK_RISE, 2 * _LEAK_FALL)
        )
        self.only_playback = int(np.count_nonzero(excess > np.log(_MARGIN))) < 3
