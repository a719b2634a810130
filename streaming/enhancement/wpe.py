"""Online dereverberation by weighted prediction error (WPE).

Unlike the rest of the front end it keeps the bins on the first axis. A bin's stacked past is then one run of
memory, which suits both dot products and LAPACK. The bin at 0 Hz is left out, and passes unchanged.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import cherk
from scipy.linalg.lapack import cposv

from beamscribe.streaming.spectral.algebra import kernel
from beamscribe.streaming.spectral.stft import BLOCK_FRAMES, NUM_BINS, TINY, Reals, Spectra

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
_FRESH_SHARE = 0.25
_PLENTY = 300
"""With this many frames of evidence, every other one will do: they overlap by half."""


@kernel
def _subtract_echoes(spectra: Spectra, history: Spectra, output_power: Reals, filters: Spectra, block: int) -> Spectra:
    """x = y − Gᴴỹ. Adds the block to `history` (bins, frames, microphones), and the power of x to `output_power`.

    Filters learnt for another seat predict echoes that are not there, so x is held to twice the power of y.
    """
    num_bins, size, unknowns = filters.shape
    reach, result = history.shape[1] - _SPAN, spectra.copy()
    # Re gᴴỹ and Im gᴴỹ are real dot products of g with ỹ and with −iỹ, and those vectorise.
    taps, past = filters.view(np.float32), history.reshape(num_bins, -1).view(np.float32)
    turned = np.empty(2 * (unknowns + (BLOCK_FRAMES - 1) * size), np.float32)
    for f in range(num_bins):
        # A group's second starts after its turn to learn.
        first = (block - f // _WIDTH - 1) % _GROUPS * BLOCK_FRAMES
        for t in range(BLOCK_FRAMES):
            for i in range(size):
                history[f, reach + first + t, i] = spectra[t, i, f + 1]
        recent = past[f, 2 * size * first :]
        for n in range(len(turned) // 2):
            turned[2 * n], turned[2 * n + 1] = recent[2 * n + 1], -recent[2 * n]
        for t in range(BLOCK_FRAMES):
            stacked, stacked_turned = recent[2 * size * t :], turned[2 * size * t :]
            was = now = np.float32(0)
            for i in range(size):
                real = imaginary = np.float32(0)
                for n in range(2 * unknowns):
                    real += taps[f, i, n] * stacked[n]
                    imaginary += taps[f, i, n] * stacked_turned[n]
                heard = result[t, i, f + 1]
                left = result[t, i, f + 1] = heard - complex(real, imaginary)
                was, now = was + heard.real**2 + heard.imag**2, now + left.real**2 + left.imag**2
            output_power[f, first + t] = min(was, now) / size
            if now > 2 * was:
                result[t, :, f + 1] *= np.sqrt(2 * was / now)
    return result


@kernel
def _stack(history: Spectra, output_power: Reals, taps: int, stride: int) -> Spectra:
    """[ỹ; y] / √λ for every `stride`-th frame of the last second: (bins, frames, the taps and then the present)."""
    num_bins, num_rows, size = history.shape
    reach, past, present = num_rows - _SPAN, 2 * taps * size, 2 * size
    stacked = np.empty((num_bins, _SPAN // stride, past + present), np.float32)
    parts = history.reshape(num_bins, -1).view(np.float32)
    for f in range(num_bins):
        for row in range(_SPAN // stride):
            t, energy = row * stride, np.float32(0)
            before, now = parts[f, present * t :], parts[f, present * (t + reach) :]
            for n in range(present * (reach + 1)):
                energy += before[n] * before[n]
            heard, floor = output_power[f, t], np.float32(1e-3 / (size * (reach + 1))) * energy + TINY
            scale = np.float32(heard > 0) / np.sqrt(heard + floor)
            for n in range(past):
                stacked[f, row, n] = before[n] * scale
            for n in range(present):
                stacked[f, row, past + n] = now[n] * scale
    return stacked.view(np.complex64)


@kernel
def _loaded_past(statistics: Spectra, loading: Reals) -> Spectra:
    """Σ ỹỹᴴ/λ, with each unknown's `loading` as a share of the mean diagonal."""
    unknowns = len(loading)
    past = np.empty((len(statistics), unknowns, unknowns), np.complex64)
    for f in range(len(past)):
        for i in range(unknowns):
            for j in range(i + 1):
                past[f, i, j] = statistics[f, i, j]
        level = np.trace(past[f]).real / unknowns
        for i in range(unknowns):
            past[f, i, i] += loading[i] * level + TINY
    return past


class Wpe:
    """Predicts each channel's late reverberation from the past of all channels, and subtracts it.

    With ỹ the stacked past frames and λ the power of the output, G = (Σ ỹỹᴴ/λ)⁻¹ Σ ỹyᴴ/λ and
    x = y − Gᴴỹ. Each block adds the last second of one group of bins to the sums, so no block is slow. The
    group is solved again once enough of its evidence is new. There is no look-ahead.
    """

    def __init__(self, num_microphones: int) -> None:
        self._taps = int(np.clip(_MAX_UNKNOWNS // num_microphones, 2, _MAX_TAPS))
        num_bins, unknowns = _GROUPS * _WIDTH, self._taps * num_microphones
        self._history: Spectra = np.zeros((num_bins, self._taps + _DELAY - 1 + _SPAN, num_microphones), np.complex64)
        self._output_power = np.zeros((num_bins, _SPAN), np.float32)
        self._filters: Spectra = np.zeros((num_bins, num_microphones, unknowns), np.complex64)
        self._statistics: Spectra = np.zeros((num_bins, *2 * [unknowns + num_microphones]), np.complex64)
        self._evidence, self._fresh = [0.0] * _GROUPS, [0] * _GROUPS
        self._blocks = 0
        self._working: NDArray[np.bool_] = np.ones(num_microphones, bool)

    def use(self, working: NDArray[np.bool_]) -> None:
        """Predict from these microphones alone, and for them alone."""
        self._working = working
        for group in range(_GROUPS):
            self._solve(group)

    def __call__(self, spectra: Spectra, learn: bool = True) -> Spectra:
        result = _subtract_echoes(spectra, self._history, self._output_power, self._filters, self._blocks)
        group = self._blocks % _GROUPS
        if learn:
            self._learn(group)
        history = self._history[_bins_of(group)]
        history[:, :-_SPAN] = history[:, _SPAN:]
        self._blocks += 1
        return result

    def _learn(self, group: int) -> None:
        bins, stride = _bins_of(group), 2 if self._evidence[group] > _PLENTY else 1
        if not (frames := int(np.count_nonzero(self._output_power[bins.start]))):
            return
        stacked = _stack(self._history[bins], self._output_power[bins], self._taps, stride)
        for rows, statistics in zip(stacked, self._statistics[bins], strict=True):
            cherk(stride, rows.T, _KEEP, statistics.T, overwrite_c=True)
        self._evidence[group] = _KEEP * self._evidence[group] + frames
        self._fresh[group] += frames
        if self._fresh[group] >= _FRESH_SHARE * self._evidence[group]:
            self._solve(group)

    def _solve(self, group: int) -> None:
        statistics, filters = self._statistics[_bins_of(group)], self._filters[_bins_of(group)]
        loading = _LOADING + _PRIOR_FRAMES / (self._evidence[group] + 1) + 1e6 * np.tile(~self._working, self._taps)
        filters[:] = statistics[:, len(loading) :, : len(loading)] * self._working[:, None]
        for past, cross in zip(_loaded_past(statistics, loading.astype(np.float32)), filters, strict=True):
            *_, failed = cposv(past.T, cross.T, overwrite_a=True, overwrite_b=True)
            if failed:
                cross[:] = 0
        self._fresh[group] = 0


def _bins_of(group: int) -> slice:
    return slice(group * _WIDTH, (group + 1) * _WIDTH)
