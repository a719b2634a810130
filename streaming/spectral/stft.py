"""The front end's time-frequency grid: 32 ms frames every 16 ms, four to a block.

Arrays keep the bins on their last axis, so that loops over them vectorise.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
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


def power(spectra: Spectra) -> Reals:
    return np.square(spectra.real) + np.square(spectra.imag)


class Analysis:
    """(BLOCK, microphones) samples to (frames, microphones, bins) spectra."""

    def __init__(self, num_microphones: int) -> None:
        self._previous: Samples = np.zeros((num_microphones, HOP), np.float32)

    def __call__(self, block: Samples) -> Spectra:
        samples = np.concatenate([self._previous, block.T], axis=1)
        self._previous = samples[:, -HOP:]
        frames = sliding_window_view(samples, FRAME, axis=1)[:, ::HOP].transpose(1, 0, 2)
        return np.ascontiguousarray(fft.rfft(frames * _WINDOW))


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
