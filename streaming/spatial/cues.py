"""How much of a block's sound comes from a given place, and how much from elsewhere."""

import numpy as np

from beamscribe.models.voice.features import EDGES, NUM_BANDS, NUM_CUES
from beamscribe.streaming.spatial.background import Background, View
from beamscribe.streaming.spectral.algebra import kernel, power_along
from beamscribe.streaming.spectral.stft import TINY, Reals, Spectra

_FIRST_BIN, _LAST_BIN = 5, 150

_Arrays = tuple[Spectra, Spectra, Reals]
"""A `View` as a plain tuple, which numba takes more quickly."""


@kernel
def _pool(power: Reals, bands: Reals) -> None:
    for t in range(len(power)):
        for b in range(NUM_BANDS):
            total = np.float32(0)
            for f in range(np.uint32(EDGES[b]), np.uint32(EDGES[b + 1])):
                total += power[t, f]
            bands[t, b] = total


@kernel
def _presence(ahead: Reals, total: Reals, size: int) -> float:
    """The mean fourth power of the coherence with a place, scaled from 0 for chance to 1."""
    if size == 1:
        return 1.0
    summed, chance = np.float32(0), 2 / (size * (size + 1))
    for t in range(len(ahead)):
        for f in range(_FIRST_BIN, _LAST_BIN):
            summed += (ahead[t, f] / (total[t, f] + TINY)) ** 2
    return float((summed / (len(ahead) * (_LAST_BIN - _FIRST_BIN)) - chance) / (1 - chance))


@kernel
def _pool_sides(ahead: Reals, total: Reals, size: int, cues: Reals) -> None:
    """The power ahead, and the mean power of the other dimensions."""
    _pool(ahead, cues[0])
    _pool(np.maximum(total - ahead, np.float32(1e-5) * total) / np.float32(size - 1) if size > 1 else ahead, cues[1])


@kernel
def _toward(new: _Arrays, plain: _Arrays, steering: Spectra, size: int) -> tuple[Reals, float, float]:
    (whitening, frames, total), (plain_whitening, plain_frames, plain_total) = new, plain
    cues = np.empty((NUM_CUES, len(frames), NUM_BANDS), np.float32)
    ahead, norm = power_along(whitening, frames, steering)
    plain_ahead, _ = power_along(plain_whitening, plain_frames, steering)
    _pool(ahead / norm, cues[0])  # The MVDR beam's power.
    _pool_sides(ahead, total, size, cues[1:3])
    _pool_sides(plain_ahead, plain_total, size, cues[3:5])
    return cues, _presence(ahead, total, size), _presence(plain_ahead, plain_total, size)


class Views:
    """A block whitened twice: by the background, which shows what is new, and by diffuse noise, which shows all."""

    def __init__(self, spectra: Spectra, background: Background) -> None:
        self._size = background.num_working
        self._new, self._all = background.view(spectra), View.of(spectra, background.plain)

    def toward(self, steering: Spectra) -> tuple[Reals, float, float]:
        """The voice detector's cues for a place, and the place's presence in each view."""
        return _toward(self._new[:], self._all[:], steering, self._size)

    def novelty(self, steering: Spectra) -> float:
        """The place's presence once the background is discounted."""
        return _presence(power_along(self._new.whitening, self._new.frames, steering)[0], self._new.total, self._size)
