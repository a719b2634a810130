"""Interleaved PCM bytes to samples."""

from typing import Literal

import numpy as np

from beamscribe.devices.source import Samples

Encoding = Literal["s16le", "s32le", "f32le"]

_FORMATS: dict[Encoding, tuple[str, int]] = {
    "s16le": ("<i2", 2**15),
    "s32le": ("<i4", 2**31),
    "f32le": ("<f4", 1),
}


class PcmDecoder:
    """Takes bytes in pieces of any length: what is left of a split sample waits for the next piece."""

    def __init__(self, encoding: Encoding, channels: int) -> None:
        self._dtype, self._full_scale = _FORMATS[encoding]
        self._channels, self._stride = channels, channels * np.dtype(self._dtype).itemsize
        self._leftover = b""

    def decode(self, data: bytes) -> Samples:
        data = self._leftover + data
        whole = len(data) - len(data) % self._stride
        self._leftover = data[whole:]
        samples = np.frombuffer(data[:whole], self._dtype).reshape(-1, self._channels)
        return samples.astype(np.float32) / np.float32(self._full_scale)
