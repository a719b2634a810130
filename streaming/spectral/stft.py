"""The front end's time-frequency grid: 32 ms frames every 16 ms, four to a block.

Arrays keep the bins on their last axis, so that loops over them vectorise.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import fft

from beamscribe.devices import Samples
from beamscribe.models.features import RATE
from beamscribe.models.voice.features import FRAMES_PER_STEP

HOP = 256
FRAME = 2 * HOP
NUM_BINS = HOP + 1
BLOCK_FRAMES = FRAMES_PER_STEP
BLOCK = BLOCK_FRAMES * HOP
BLOCK_SECONDS = BLOCK / RATE
FREQUENCIES = fft.rfftfreq(FRAME, 1 / RATE).astype(np.float32)
TINY = np.float32(1e-20)
"""Added to a power before dividing by it. Far below any recording's noise, so levels do not matter."""

Spectra = NDArray[np.complex64]
Reals = NDArray[np.float32]

_WINDOW = np.sin(np.pi * np.arange(FRAME) / FRAME).astype(np.float32)


def blocks_in(seconds: float) -> int:
    return round(seconds / BLOCK_SECONDS)


@njit(cache=True, nogil=True, fastmath=True)
def power(spectra: Spectra) -> Reals:
    values = spectra.ravel()
    result = np.empty(len(values), np.float32)
    for index in range(len(values)):
        result[index] = values[index].real ** 2 + values[index].imag ** 2
    return result.reshape(spectra.shape)


@njit(cache=True, nogil=True, fastmath=True)
def _windowed(block: Samples, recent: Samples) -> Reals:
    """The block's frames. `recent` (microphones, HOP + BLOCK) holds the block before, and then this one."""
    frames = np.empty((BLOCK_FRAMES, len(recent), FRAME), np.float32)
    for m, channel in enumerate(recent):
        for n in range(HOP):
            channel[n] = channel[BLOCK + n]
        for n in range(BLOCK):
            channel[HOP + n] = block[n, m]
        for t in range(BLOCK_FRAMES):
            for n in range(FRAME):
                frames[t, m, n] = channel[t * HOP + n] * _WINDOW[n]
    return frames


class Analysis:
    """(BLOCK, microphones) samples to (frames, microphones, bins) spectra."""

    def __init__(self, num_microphones: int) -> None:
        self._recent: Samples = np.zeros((num_microphones, HOP + BLOCK), np.float32)

    def __call__(self, block: Samples) -> Spectra:
        spectra: Spectra = fft.rfft(_windowed(block, self._recent))
        return spectra


class Synthesis:
    """(frames, bins) spectra to samples, one hop behind the analysis's input.

    Each frame fades in over the last, so a filter that changes between frames does not click.
    """

    def __init__(self) -> None:
        self._tail: Reals = np.zeros((1, HOP), np.float32)

    def __call__(self, spectra: Spectra) -> Reals:
        frames = fft.irfft(spectra) * _WINDOW
        samples: Reals = frames[:, :HOP] + np.concatenate([self._tail, frames[:-1, HOP:]])
        self._tail = frames[-1:, HOP:]
        return samples.ravel()
