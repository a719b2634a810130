"""Watches each microphone, and says which can be relied on."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from beamscribe.devices import Samples
from beamscribe.streaming.events import Level, Notice
from beamscribe.streaming.spectral.algebra import kernel
from beamscribe.streaming.spectral.stft import BLOCK_SECONDS, TINY, blocks_in

State = Literal["ok", "dead", "noisy"]

_CLIPPED = 0.2
_FULL_SCALE = np.float32(0.99)
_DEAD = 1e-3
_NOISY, _BLARING = 6.0, 20.0
"""All three are powers, relative to the median microphone's."""
_ODD_BLOCKS = blocks_in(0.5)
"""In a crowd, one microphone often stands out for a syllable."""
_UNRELATED = 0.25
"""A loud microphone that correlates better than this with another is only close to the sound."""
_FAULT_BLOCKS = blocks_in(0.4)
_RECOVERY_BLOCKS = blocks_in(2)
_QUIETEST = 2.0**-30
"""The power of one step of 16-bit audio. Below it, rounding alone can make a channel look dead."""


@kernel
def _measure(block: Samples) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """Each channel's mean squared step from sample to sample and its variance, and the share of samples clipped."""
    length, size = block.shape
    steps, variances, clipped = np.empty(size), np.empty(size), 0
    for m, channel in enumerate(np.ascontiguousarray(block.T)):
        rough = total = squares = np.float32(0)
        for n in range(length - 1):
            sample = channel[n + 1]
            rough += (sample - channel[n]) ** 2
            total += sample - channel[0]
            squares += (sample - channel[0]) ** 2
            clipped += (abs(sample) >= _FULL_SCALE) & (abs(sample) <= 1)
        steps[m], variances[m] = rough / length, max(squares / length - (total / length) ** 2, 0)
    return steps, variances, clipped / block.size


@kernel
def _is_even(power: NDArray[np.float64]) -> bool:
    return bool(power.max() < _NOISY * power.min())


def _best_correlation(block: Samples, microphone: int) -> float:
    """The largest normalised cross-correlation with another channel, at any lag."""
    spectra = np.fft.rfft(block - block.mean(0), axis=0)
    spectra /= np.linalg.norm(spectra, axis=0) + TINY
    correlations = np.fft.irfft(np.delete(spectra, microphone, 1) * spectra[:, [microphone]].conj(), axis=0)
    return float(np.abs(correlations).max()) * len(block) / 2


class Health:
    """A microphone is dropped in the very block in which it fails, and reported if it stays so.

    It is dead if it is constant, or 30 dB below the rest. It is noisy if it has a sound of its own, 13 dB
    above them, or 8 dB for half a second. Levels are compared only among three or more, since two cannot
    outvote each other.
    """

    def __init__(self, channels: list[int]) -> None:
        self._channels, size = channels, len(channels)
        self.working: NDArray[np.bool_] = np.ones(size, bool)
        self.is_clipped = False
        self._states: list[State] = ["ok"] * size
        self._bad_blocks, self._good_blocks = np.zeros(size, int), np.zeros(size, int)
        self._odd_blocks, self._power = np.zeros(size, int), np.zeros(size)

    @property
    def levels(self) -> list[Level]:
        decibels = np.maximum(10 * np.log10(self._power + TINY), -120)
        return [Level(level=level, state=state) for level, state in zip(decibels, self._states, strict=True)]

    def check(self, block: Samples, position: float) -> list[Notice]:
        """Hear (samples, microphones) that begin at `position` seconds. `working` is replaced if it changes."""
        power, heard, clipped = _measure(block)
        self.is_clipped = clipped > _CLIPPED
        self._power += 0.3 * (heard - self._power)
        if (_is_even(power) and _is_even(heard) and all(self.working)) or max(power) < 8 * _QUIETEST:
            self._odd_blocks[:] = 0
            return []
        usual = np.median(power[power > 0])
        dead = power <= (_DEAD * usual if np.count_nonzero(power) > 2 else 0)
        rough, loud = power / usual, heard / (np.median(heard[~dead]) + TINY)
        odd = (np.maximum(rough, loud) > _NOISY) & ((~dead).sum() > 2)
        self._odd_blocks = np.where(odd, self._odd_blocks + 1, 0)
        noisy = odd & (~self.working | (self._odd_blocks >= _ODD_BLOCKS) | (np.minimum(rough, loud) > _BLARING))
        for microphone in np.flatnonzero(noisy & self.working).tolist():
            noisy[microphone] = _best_correlation(np.diff(block, axis=0), microphone) < _UNRELATED
        bad = dead | noisy
        self._good_blocks = np.where(bad, 0, self._good_blocks + 1)
        self._bad_blocks = np.where(self.working, 0, self._bad_blocks) + bad
        # A knock on one microphone is over at once. A fault must stay away for longer.
        wait = np.where(self._bad_blocks >= _FAULT_BLOCKS, _RECOVERY_BLOCKS, 2)
        working = ~bad & (self.working | (self._good_blocks >= wait))
        if working.any() and (working != self.working).any():
            self.working = working
        return self._report(dead, position)

    def _report(self, dead: NDArray[np.bool_], position: float) -> list[Notice]:
        notices = []
        for microphone, channel in enumerate(self._channels):
            name, state = f"Microphone {microphone} (channel {channel})", self._states[microphone]
            if state != "ok" and self.working[microphone]:
                self._states[microphone] = "ok"
                message = f"{name} works again at {position:.1f} s, and is back in use."
                notices.append(Notice(type="warning", code="microphone_recovered", message=message))
            elif state == "ok" and not self.working[microphone] and self._bad_blocks[microphone] >= _FAULT_BLOCKS:
                self._states[microphone] = "dead" if dead[microphone] else "noisy"
                fault = "has been silent or stuck" if dead[microphone] else "has given only noise"
                since = max(0, position - (_FAULT_BLOCKS - 1) * BLOCK_SECONDS)
                message = f"{name} {fault} since {since:.1f} s, and is left out. Check its connection."
                notices.append(Notice(type="warning", code="microphone_failed", message=message))
        return notices
