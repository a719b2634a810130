"""The bounded buffer between the audio callback and its reader."""

from collections import deque

import numpy as np

from beamscribe.devices.source import Gap, Samples


class Ring:
    """For one writer and one reader, with no lock: each advances only its own counter.

    A block that does not fit is dropped, and the reader gets a `Gap` in its place.
    """

    def __init__(self, seconds: float, rate: int, channels: int) -> None:
        self._buffer = np.zeros((round(seconds * rate), channels), np.float32)
        self._rate = rate
        self._written = self._read = 0
        self._lost = 0
        self._gaps: deque[tuple[int, int]] = deque()

    @property
    def is_empty(self) -> bool:
        return self._read == self._written

    def lose(self, count: int) -> None:
        """Note that `count` samples are missing before the next block."""
        self._lost += count

    def write(self, block: Samples) -> None:
        size = len(self._buffer)
        if self._written - self._read + len(block) > size:
            self.lose(len(block))
            return
        if self._lost:
            self._gaps.append((self._written, self._lost))
            self._lost = 0
        start = self._written % size
        before_wrap = min(len(block), size - start)
        self._buffer[start : start + before_wrap] = block[:before_wrap]
        self._buffer[: len(block) - before_wrap] = block[before_wrap:]
        self._written += len(block)

    def read(self) -> Samples | Gap:
        """The samples up to the next gap, or that gap."""
        end = self._written
        if self._gaps:
            if self._gaps[0][0] == self._read:
                return Gap(self._gaps.popleft()[1] / self._rate)
            end = self._gaps[0][0]
        samples = self._buffer[np.arange(self._read, end) % len(self._buffer)]
        self._read = end
        return samples
