"""From samples to log spectra in 32 mel bands: 25 ms frames, every 10 ms."""

from collections import deque
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray
from scipy import fft

from beamscribe.models.features import HOP, RATE
from beamscribe.models.hmm.parts import Frames

NUM_BANDS = 32

_WINDOW = np.hamming(400).astype(np.float32)
_MARGIN = (len(_WINDOW) - HOP) // 2
_LPC_ORDER = 16
_PITCH_WINDOW = 1024
_USUAL_PITCH = 150.0
_WARP_EXPONENT = 0.2

Samples = NDArray[np.float32]


@cache
def _triangles(warp: float) -> Frames:
    """(257 bins, bands), from 80 Hz to 7.2 kHz times `warp`."""
    edges = warp * 700 * np.expm1(np.linspace(np.log1p(80 / 700), np.log1p(7200 / 700), NUM_BANDS + 2))
    rows = [np.interp(fft.rfftfreq(512, 1 / RATE), edges[band : band + 3], [0, 1, 0]) for band in range(NUM_BANDS)]
    return np.array([row / row.sum() for row in rows], np.float32).T


def _all_pole(power: Frames) -> Frames:
    """The spectrum g²/|A|² of linear prediction, from the normal equations."""
    lags = fft.irfft(power.astype(np.float64))[:, : _LPC_ORDER + 1]
    lags[:, 0] = lags[:, 0] * (1 + 1e-5) + 1e-20
    order = np.arange(_LPC_ORDER)
    predictor = np.linalg.solve(lags[:, abs(order[:, None] - order)], lags[:, 1:, None])[..., 0]
    error = lags[:, :1] - (predictor * lags[:, 1:]).sum(1, keepdims=True)
    smooth: Frames = (error / np.abs(fft.rfft(np.insert(-predictor, 0, 1, axis=1), 512)) ** 2).astype(np.float32)
    return smooth


def pitches(samples: Samples) -> list[float]:
    """Hertz, from the autocorrelation of each whole 64 ms that is clearly voiced."""
    windows = samples[: len(samples) // _PITCH_WINDOW * _PITCH_WINDOW].reshape(-1, _PITCH_WINDOW)
    power = np.abs(fft.rfft(windows, 2 * _PITCH_WINDOW)) ** 2
    power[:, :9] = power[:, 160:] = 0
    correlation, shortest = fft.irfft(power), RATE // 400
    periods = correlation[:, shortest : RATE // 70]
    found: list[float] = (RATE / (shortest + periods.argmax(1)))[periods.max(1) > 0.7 * correlation[:, 0]].tolist()
    return found


class Bands:
    """One talker's. Frame t is centred on the t-th 10 ms, so it looks 7.5 ms ahead.

    With `vtln`, frequencies are warped by α = (f₀ / 150 Hz)^0.2, for the talker's median pitch f₀.
    """

    def __init__(self, lpc: bool, vtln: bool) -> None:
        self._lpc, self._vtln = lpc, vtln
        self._pitches = deque([_USUAL_PITCH] * 3, maxlen=300)
        self._waiting: Samples = np.zeros(_MARGIN + 1, np.float32)

    @property
    def warp(self) -> float:
        pitch = float(np.median(self._pitches)) if self._vtln else _USUAL_PITCH
        return round(min(max(float((pitch / _USUAL_PITCH) ** _WARP_EXPONENT), 0.9), 1.1), 2)

    def __call__(self, samples: Samples, last: bool) -> Frames:
        if self._vtln:
            self._pitches.extend(pitches(samples))
        heard = np.concatenate([self._waiting, samples, np.zeros(_MARGIN * last, np.float32)])
        emphasised = heard[1:] - np.float32(0.97) * heard[:-1]
        count = max(0, (len(emphasised) - 2 * _MARGIN) // HOP)
        self._waiting = np.zeros(_MARGIN + 1, np.float32) if last else heard[count * HOP :]
        spectra = fft.rfft(as_strided(emphasised, (count, len(_WINDOW)), (4 * HOP, 4)) * _WINDOW, 512)
        power = spectra.real**2 + spectra.imag**2
        bands: Frames = np.log((_all_pole(power) if self._lpc else power) @ _triangles(self.warp) + np.float32(1e-16))
        return bands
