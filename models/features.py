"""Log-mel spectra of 16 kHz audio."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, sparse

RATE = 16_000
HOP = 160
_WINDOW = 400
_FFT_SIZE = 512
_PREEMPHASIS = np.float32(0.97)
_POWER_FLOOR = np.float32(2**-24)


@cache
def mel_filters(num_bands: int) -> sparse.csr_array:
    """Unit-area triangles over the bins of a 512-point FFT, (bands, 257).

    They are evenly spaced on Slaney's scale: 15 mels up to 1 kHz, then 27 mels to each factor of 6.4.
    """
    mels = np.linspace(0, 15 + 27 * np.log(RATE / 2000) / np.log(6.4), num_bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz = fft.rfftfreq(_FFT_SIZE, 1 / RATE)
    triangles = [
        np.interp(hertz, [low, centre, high], [0, 2 / (high - low), 0])
        for low, centre, high in sliding_window_view(edges, 3)
    ]
    return sparse.csr_array(np.array(triangles, np.float32))


def log_mel(samples: NDArray[np.float32], num_bands: int) -> NDArray[np.float32]:
    """Log power in mel bands, (len(samples) // HOP, bands). Frame t is 25 ms centred on sample t·HOP."""
    emphasised = np.append(samples[:1], samples[1:] - _PREEMPHASIS * samples[:-1])
    frames = sliding_window_view(np.pad(emphasised, _WINDOW // 2), _WINDOW)[::HOP][: len(samples) // HOP]
    power = np.abs(fft.rfft(frames * np.hanning(_WINDOW).astype(np.float32), _FFT_SIZE)) ** 2
    bands: NDArray[np.float32] = (mel_filters(num_bands) @ power.T).T
    return np.asarray(np.log(bands + _POWER_FLOOR))
