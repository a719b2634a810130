"""The voice detector's input. It does not change with the level of the sound."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

FRAMES_PER_STEP = 4
NUM_BANDS = 64
NUM_CUES = 5
"""Powers: the beam's, then those ahead and aside in each of two whitenings of the microphones."""
NUM_PLANES = 4
NUM_TRAITS = 2

# Single bins up to 1 kHz, where harmonics tell a voice from an instrument; then wider bands to 7.6 kHz.
EDGES = np.concatenate([np.arange(2, 34), np.geomspace(34, 244, 33).round()]).astype(int)
_LEVEL_STEPS = 24
_TINY = np.float32(1e-20)

Floats = NDArray[np.float32]


def band_power(power: Floats) -> Floats:
    """Pool the 257 bins of 512-point power spectra, on the last axis, into bands."""
    pooled: Floats = np.add.reduceat(power, EDGES, axis=-1)[..., :-1]
    return pooled


def array_traits(num_microphones: int, coherence: float) -> Floats:
    """What the ratios can be trusted for: the array's size, and the mean coherence of diffuse noise in it."""
    return np.array([1 / num_microphones, coherence], np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _ratios(cues: Floats, level: Floats, share: float) -> Floats:
    mean = cues[0].sum(axis=0) / np.float32(FRAMES_PER_STEP)
    level += np.float32(share) * (mean - level)
    ratios = np.empty((FRAMES_PER_STEP, NUM_PLANES, NUM_BANDS), np.float32)
    overall = mean.mean() + _TINY
    for t in range(FRAMES_PER_STEP):
        for b in range(NUM_BANDS):
            ratios[t, 0, b] = 7 * (cues[0, t, b] / (level[b] + _TINY) + 1e-4)
            ratios[t, 1, b] = 20 * (cues[0, t, b] / overall + 1e-5)
            for view in range(2):
                ahead, aside = cues[1 + 2 * view, t, b] + _TINY, cues[2 + 2 * view, t, b] + _TINY
                ratios[t, 2 + view, b] = min(max(ahead / aside, 0.05), 300) ** 2
    return ratios


class Features:
    """Logs of four ratios: the beam against its recent past and against its own mean, and ahead against aside."""

    def __init__(self) -> None:
        self._level: Floats = np.zeros(NUM_BANDS, np.float32)
        self._steps = 0

    def __call__(self, cues: Floats) -> Floats:
        """(NUM_CUES, FRAMES_PER_STEP, NUM_BANDS) powers to (FRAMES_PER_STEP, NUM_PLANES, NUM_BANDS)."""
        self._steps = min(self._steps + 1, _LEVEL_STEPS)
        return np.asarray(np.log(_ratios(cues, self._level, 1 / self._steps)) / np.float32(3), np.float32)
