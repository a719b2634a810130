"""The voice detector's input. It does not change with the level of the sound."""

import numpy as np
from numpy.typing import NDArray

FRAMES_PER_STEP = 4
NUM_BANDS = 64
NUM_FEATURES = 2 * FRAMES_PER_STEP * NUM_BANDS

# Single bins up to 1 kHz, where harmonics tell a voice from an instrument; then wider bands to 7.6 kHz.
_EDGES = np.concatenate([np.arange(2, 34), np.geomspace(34, 244, 33).round()]).astype(int)
_LEVEL_STEPS = 24
_TINY = np.float32(1e-20)

Floats = NDArray[np.float32]


def band_power(power: Floats) -> Floats:
    """Pool the 257 bins of 512-point power spectra, on the last axis, into bands."""
    pooled: Floats = np.add.reduceat(power, _EDGES, axis=-1)[..., :-1]
    return pooled


class Features:
    """Describes each step's band powers twice: against the recent past, and against the step's own mean."""

    def __init__(self) -> None:
        self._level: Floats = np.zeros(NUM_BANDS, np.float32)
        self._steps = 0

    def __call__(self, bands: Floats) -> Floats:
        """(..., FRAMES_PER_STEP, NUM_BANDS) powers to (..., NUM_FEATURES)."""
        self._steps = min(self._steps + 1, _LEVEL_STEPS)
        mean = bands.mean(axis=-2, keepdims=True)
        self._level = self._level + (mean - self._level) / self._steps
        novelty = np.log(bands / (self._level + _TINY) + 1e-4) + 2
        shape = np.log(bands / (mean.mean(axis=-1, keepdims=True) + _TINY) + 1e-5) + 3
        return np.concatenate([novelty, shape], axis=-1).reshape(*bands.shape[:-2], -1) / np.float32(3)
