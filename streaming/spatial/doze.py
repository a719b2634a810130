"""Saves the work of listening to a room in which nothing happens."""

import numpy as np

from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spectral.stft import TINY, Reals, Spectra, blocks_in

_BANDS = np.array([4, 12, 20, 32, 48, 72, 108, 160, 240])
_QUIET_BLOCKS = blocks_in(8)
_STAY_AWAKE_BLOCKS = 5
_ONE_IN = 8
_STIR = 1.5


class Doze:
    """After eight seconds with no voice, only one block in eight is examined, and any that stirs.

    A block stirs if, once whitened by the background, one band has half as much power again as usual.
    """

    def __init__(self) -> None:
        self._usual: Reals = np.zeros(len(_BANDS) - 1, np.float32)
        self._blocks_quiet = self._blocks_still = 0

    def rouse(self) -> None:
        self._blocks_quiet = 0

    def skips(self, spectra: Spectra, background: Background) -> bool:
        self._blocks_quiet += 1
        if self._blocks_quiet < _QUIET_BLOCKS - 16:
            return False
        bands = np.add.reduceat(background.view(spectra).total.sum(0) / background.level, _BANDS)[:-1]
        self._blocks_still = 0 if (bands > _STIR * self._usual + TINY).any() else self._blocks_still + 1
        self._usual += np.float32(0.25) * (bands - self._usual)
        dozing = self._blocks_quiet > _QUIET_BLOCKS and self._blocks_still > _STAY_AWAKE_BLOCKS
        return dozing and self._blocks_still % _ONE_IN != 0
