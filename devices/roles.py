"""Some drivers start a recording on the wrong channel, which rotates them all."""

import numpy as np

from beamscribe.devices.array import Array
from beamscribe.devices.source import Samples

_SILENT = 1e-3


def channel_shift(samples: Samples, array: Array) -> int:
    """By how many places the channels have moved up, judged by where the array's silent ones have got to.

    Loopback channels count as silent, so while the device plays, the answer is 0.
    """
    expected, level = np.zeros(samples.shape[1], bool), samples.var(axis=0)
    expected[list(array.dead + array.loopback)] = True
    silent = level < _SILENT * np.median(level)
    # A single silent channel is more likely to be a dead microphone beside a loopback that is in use.
    if expected.sum() < 2:
        return 0
    return next((shift for shift in range(len(level)) if (np.roll(expected, shift) == silent).all()), 0)
