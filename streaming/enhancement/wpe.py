"""Online dereverberation by weighted prediction error (WPE)."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import cherk
from scipy.linalg.lapack import cposv

from beamscribe.streaming.spectral.algebra import kernel
from beamscribe.streaming.spectral.stft import BLOCK_FRAMES, NUM_BINS, TINY, Reals, Spectra, power

_DELAY = 2
"""Frames back to the first tap. Nearer frames overlap this one, and would predict the speech itself."""
_MAX_TAPS = 12
_MAX_UNKNOWNS = 48
_GROUPS = 16
_WIDTH = NUM_BINS // _GROUPS
_SPAN = _GROUPS * BLOCK_FRAMES
_KEEP = 0.95
_LOADING = 1e-5
_PRIOR_FRAMES = 1.0
_FRESH_SHARE = 0.15


@kernel
def _subtract_echoes(history: Spectra, newest: int, filters: Spectra) -> Spectra:
    """x_t = y_t − Σ_k G_k y_{t−delay−k} for the block that ends at row `newest` of the circular history."""
    num_taps, size, _, num_bins = filters.shape
    result = np.empty((BLOCK_FRAMES, size, num_bins), np.complex64)
    for t in range(BLOCK_FRAMES):
        result[t] = history[newest - BLOCK_FRAMES + 1 + t]
    for k in range(num_taps):
        for j in range(size):
            for i in range(size):
                for t in range(BLOCK_FRAMES):
                    past = history[newest - BLOCK_FRAMES + 1 + t - _DELAY - k, j]
                    for f in range(num_bins):
                        result[t, i, f] -= filters[k, j, i, f] * past[f]
    return result


@kernel
def _limit(before: Spectra, after: Spectra) -> Reals:
    """Filters learnt for another seat predict echoes that are not there, so never let them add much.

    Scales `after` in place, and returns the (frames, bins) power of the quieter of the two.
    """
    num_frames, size, num_bins = before.shape
    was, now = np.zeros((num_frames, num_bins), np.float32), np.zeros((num_frames, num_bins), np.float32)
    for t in range(num_frames):
        for i in range(size):
            was[t] += power(before[t, i])
            now[t] += power(after[t, i])
        for f in np.flatnonzero(now[t] > 2 * was[t]):
            after[t, :, f] *= np.sqrt(2 * was[t, f] / now[t, f])
    was[:] = np.minimum(was, now) / np.float32(size)
    return was


@kernel
def _stack(history: Spectra, output_power: Reals, stop: int, lags: NDArray[np.intp], first_bin: int) -> Spectra:
    """[ỹ; y] / √λ for the last second of a group of bins: (bins, frames, taps and then the present)."""
    size = history.shape[1]
    stacked = np.empty((_WIDTH, _SPAN, len(lags) * size), np.complex64)
    for f in range(_WIDTH):
        column = history[:, :, first_bin + f].copy()
        loudness = power(column).sum(axis=1)
        for t in range(_SPAN):
            now, floor = stop - _SPAN + t, TINY
            for lag in lags:
                floor += np.float32(1e-3) * loudness[now - lag] / np.float32(len(lags) * size)
            heard = output_power[now, first_bin + f]
            scale = np.float32(heard > 0) / np.sqrt(heard + floor)
            for k, lag in enumerate(lags):
                for i in range(size):
                    stacked[f, t, k * size + i] = column[now - lag, i] * scale
    return stacked


class Wpe:
    """Predicts each channel's late reverberation from the past of all channels, and subtracts it.

    With ỹ the stacked past frames and λ the power of the output, G = (Σ ỹỹᴴ/λ)⁻¹ Σ ỹyᴴ/λ and
    x = y − Gᴴỹ. Each block adds the last second of one group of bins to the sums, so no block is slow. The
    group is solved again once enough of its evidence is new. There is no look-ahead.
    """

    def __init__(self, num_microphones: int) -> None:
        taps = int(np.clip(_MAX_UNKNOWNS // num_microphones, 2, _MAX_TAPS))
        rows = BLOCK_FRAMES * -(-(_SPAN + _DELAY + taps) // BLOCK_FRAMES)
        self._lags = np.append(_DELAY + np.arange(taps), 0)
        self._history: Spectra = np.zeros((rows, num_microphones, NUM_BINS), np.complex64)
        self._output_power = np.zeros((rows, NUM_BINS), np.float32)
        self._filters: Spectra = np.zeros((taps, num_microphones, num_microphones, NUM_BINS), np.complex64)
        size = (taps + 1) * num_microphones
        self._statistics = [np.zeros((size, size), np.complex64, order="F") for _ in range(NUM_BINS)]
        self._evidence, self._fresh = np.zeros(_GROUPS), np.zeros(_GROUPS)
        self._blocks = 0
        self._working: NDArray[np.bool_] = np.ones(num_microphones, bool)

    def use(self, working: NDArray[np.bool_]) -> None:
        """Predict from these microphones alone, and for them alone."""
        self._working = working
        for group in range(_GROUPS):
            self._solve(group)

    def __call__(self, spectra: Spectra, learn: bool = True) -> Spectra:
        start = self._blocks * BLOCK_FRAMES % len(self._history)
        rows = slice(start, start + BLOCK_FRAMES)
        self._history[rows] = spectra
        result = _subtract_echoes(self._history, rows.stop - 1, self._filters)
        self._output_power[rows] = _limit(spectra, result)
        if learn:
            self._learn(self._blocks % _GROUPS, rows.stop)
        self._blocks += 1
        return result

    def _learn(self, group: int, stop: int) -> None:
        first_bin = 1 + group * _WIDTH
        stacked = _stack(self._history, self._output_power, stop, self._lags, first_bin)
        if not (frames := np.count_nonzero(stacked[0, :, -self._history.shape[1] :].any(axis=1))):
            return
        for f, rows in enumerate(stacked, first_bin):
            cherk(1, rows.T, _KEEP, self._statistics[f], overwrite_c=True)
        self._evidence[group] = _KEEP * self._evidence[group] + frames
        self._fresh[group] += frames
        if self._fresh[group] >= _FRESH_SHARE * self._evidence[group]:
            self._solve(group)

    def _solve(self, group: int) -> None:
        taps, size = self._filters.shape[:2]
        unknowns, bins = taps * size, slice(1 + group * _WIDTH, 1 + (group + 1) * _WIDTH)
        loading = _LOADING + _PRIOR_FRAMES / (self._evidence[group] + 1) + 1e6 * np.tile(~self._working, taps)
        columns = np.stack([statistics.T for statistics in self._statistics[bins]])
        past, cross = columns[:, :unknowns, :unknowns].copy(), columns[:, unknowns:, :unknowns].copy()
        diagonal = np.einsum("fii->fi", past)
        diagonal += loading * diagonal.real.mean(1, keepdims=True) + TINY
        for f in range(_WIDTH):
            *_, failed = cposv(past[f].T, cross[f].T, overwrite_a=True, overwrite_b=True)
            if failed:
                cross[f] = 0
        self._filters[..., bins] = cross.conj().T.reshape(taps, size, size, _WIDTH) * self._working[:, None]
        self._fresh[group] = 0
