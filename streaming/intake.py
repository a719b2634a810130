"""From audio as it comes to fixed blocks of the microphones' channels at 16 kHz."""

from collections.abc import Iterator

import numpy as np
import soxr
from numpy.typing import ArrayLike

from beamscribe.devices import MAX_MICROPHONES, Array, InputError, Samples
from beamscribe.devices.array import MAX_CHANNELS
from beamscribe.models.features import RATE
from beamscribe.streaming.spectral.stft import BLOCK

MIN_RATE, MAX_RATE = 8_000, 192_000
_LOUDEST = 2.0**15  # Floats on a 16-bit scale pass; nothing that passes can overflow a power.


class _Blocker:
    """Cuts what it is given into blocks of one size."""

    def __init__(self, size: int, channels: int) -> None:
        self._size = size
        self.rest: Samples = np.zeros((0, channels), np.float32)

    def push(self, samples: Samples) -> list[Samples]:
        samples = np.concatenate([self.rest, samples])
        whole = len(samples) - len(samples) % self._size
        self.rest = samples[whole:].copy()
        return [samples[start : start + self._size] for start in range(0, whole, self._size)]

    def take_rest(self) -> Samples:
        rest, self.rest = self.rest, self.rest[:0]
        return rest


class Intake:
    """Every later stage sees the same blocks however the audio was split, so results cannot depend on it."""

    def __init__(self, array: Array | None, rate: int, channels: int) -> None:
        if not MIN_RATE <= rate <= MAX_RATE:
            raise InputError(f"The sample rate is {rate} Hz. Resample it to between {MIN_RATE} and {MAX_RATE}.")
        if not 1 <= channels <= (MAX_CHANNELS if array else MAX_MICROPHONES):
            raise InputError(
                f"The audio has {channels} channels. Use 1 to {MAX_MICROPHONES} microphones, "
                f"picked from at most {MAX_CHANNELS} channels with `channels` in an array file."
            )
        if array:
            array.check_channels(channels)
        self._channels = channels
        self.microphones = list(array.microphone_channels if array else range(channels))
        self._used = self.microphones + list(array.loopback if array else ())
        self._gains = np.ones(len(self._used), np.float32)
        if array and array.gains:
            self._gains[: len(array.gains)] = 10 ** (-np.array(array.gains) / 20)
        self._resampler = soxr.ResampleStream(rate, RATE, len(self._used)) if rate != RATE else None
        self._incoming = _Blocker(rate // 50, len(self._used))
        self._outgoing = _Blocker(BLOCK, len(self._used))

    def select(self, audio: ArrayLike) -> Samples:
        """The microphones and then the loopback channels of (samples, channels) audio, as finite float32."""
        samples = np.asarray(audio)
        if samples.ndim == 1 and self._channels == 1:
            samples = samples[:, None]
        if samples.ndim != 2 or samples.shape[1] != self._channels:
            raise InputError(
                f"This stream takes audio of shape (samples, {self._channels}), not {samples.shape}. "
                "Put the channels last, and open the stream with the right array or `channels`."
            )
        if samples.dtype.kind not in "fi":
            raise InputError(f"Samples must be floats or signed integers, not {samples.dtype}.")
        full_scale = -np.iinfo(samples.dtype).min if samples.dtype.kind == "i" else 1
        samples = samples.take(self._used, axis=1)
        if samples.dtype.kind == "f":
            samples = np.where(np.abs(samples) <= _LOUDEST, samples, 0)
        return samples.astype(np.float32, copy=False) * (self._gains / np.float32(full_scale))

    def push(self, samples: Samples) -> Iterator[Samples]:
        """The blocks that `samples`, from `select`, complete."""
        if self._resampler is None:
            yield from self._outgoing.push(samples)
            return
        for piece in self._incoming.push(samples):
            yield from self._outgoing.push(self._resampler.resample_chunk(np.ascontiguousarray(piece)))

    def drain(self) -> Samples:
        """Everything that is still waiting, of any length."""
        rest = self._outgoing.take_rest()
        if self._resampler is not None:
            last = self._resampler.resample_chunk(np.ascontiguousarray(self._incoming.take_rest()), last=True)
            rest = np.concatenate([rest, last])
            self._resampler.clear()
        return rest
