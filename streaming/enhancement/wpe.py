"""Online dereverberation by weighted prediction error (WPE)."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import cherk
from scipy.linalg.lapack import cposv

from beamscribe.streaming.spectral.algebra import kernel
from beamscribe.streaming.spectral.stft import BLOCK_FRAMES, NUM_BINS, TINY, Spectra, power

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


class Wpe:
    """Predicts each channel's late reverberation from the past of all channels, and subtracts it.

    With ỹ the stacked past frames and λ the power of the output, G = (Σ ỹỹᴴ/λ)⁻¹ Σ ỹyᴴ/λ and
    x = y − Gᴴỹ. Each block renews the filters of one group of bins from the last second, so every bin is
    renewed once a second and no block is slow. There is no look-ahead.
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
        self._evidence = np.zeros(_GROUPS)
        self._blocks = 0
        self._working: NDArray[np.bool_] = np.ones(num_microphones, bool)

    def use(self, working: NDArray[np.bool_]) -> None:
        """Predict from these microphones alone, and for them alone."""
        self._working = working
        for group in range(_GROUPS):
            self._solve(group)

    def __call__(self, spectra: Spectra) -> Spectra:
        start = self._blocks * BLOCK_FRAMES % len(self._history)
        rows = slice(start, start + BLOCK_FRAMES)
        self._history[rows] = spectra
        result = _subtract_echoes(self._history, rows.stop - 1, self._filters)
        before, after = power(spectra).mean(1), power(result).mean(1)
        self._output_power[rows] = np.minimum(before, after)
        self._renew(self._blocks % _GROUPS, np.arange(rows.stop - _SPAN, rows.stop))
        self._blocks += 1
        # Filters learnt for another seat predict echoes that are not there. Never let them add much.
        limited: Spectra = result * np.sqrt(np.minimum(1, 2 * before / (after + TINY)))[:, None]
        return limited

    def _renew(self, group: int, frames: NDArray[np.intp]) -> None:
        bins = slice(1 + group * _WIDTH, 1 + (group + 1) * _WIDTH)
        heard = self._output_power[frames, bins].T
        if not heard.any():
            return
        stacked = self._history[..., bins].transpose(2, 0, 1)[:, frames[:, None] - self._lags]
        stacked = np.ascontiguousarray(stacked).reshape(_WIDTH, _SPAN, -1)
        floor = 1e-3 * power(stacked).mean(-1) + TINY
        stacked *= ((heard > 0) / np.sqrt(heard + floor))[..., None]
        self._evidence[group] = _KEEP * self._evidence[group] + np.count_nonzero(heard[0])
        for f, rows in enumerate(stacked, bins.start):
            cherk(1, rows.T, _KEEP, self._statistics[f], overwrite_c=True)
        self._solve(group)

    def _solve(self, group: int) -> None:
        taps, size = self._filters.shape[:2]
        unknowns, diagonal = taps * size, np.diag_indices(taps * size)
        loading = _LOADING + _PRIOR_FRAMES / (self._evidence[group] + 1) + 1e6 * np.tile(~self._working, taps)
        for f in range(1 + group * _WIDTH, 1 + (group + 1) * _WIDTH):
            past = self._statistics[f][:unknowns, :unknowns].copy(order="F")
            past[diagonal] += loading * past.trace().real / unknowns + TINY
            _, solution, failed = cposv(past, self._statistics[f][:unknowns, unknowns:], overwrite_a=True)
            if not failed:
                self._filters[..., f] = solution.conj().reshape(taps, size, size) * self._working
