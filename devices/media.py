"""M4A and WebM, through PyAV."""

from typing import BinaryIO

import av
import numpy as np

from beamscribe.devices.errors import InputError
from beamscribe.devices.files import Recorded
from beamscribe.devices.source import Samples


class Media(Recorded):
    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name, self._file = name, file
        try:
            # FFmpeg can follow references to other files. Only these two formats, which do not, may open.
            self._container = av.open(file, "r", container_options={"format_whitelist": "mov,matroska"})
            stream = self._container.streams.audio[0]
            self.rate, self.channels = stream.codec_context.sample_rate, stream.codec_context.channels
        except (av.FFmpegError, IndexError, AttributeError) as error:
            file.close()
            raise InputError(f"{name} is damaged or has no audio. Copy or export it again.") from error
        self.seconds = self._container.duration / av.time_base if self._container.duration else None
        self._frames, self._to_float = self._container.decode(stream), av.AudioResampler("flt")
        self._ahead: Samples = np.zeros((0, self.channels), np.float32)

    def read(self, count: int) -> Samples:
        pieces = [self._ahead]
        try:
            while sum(map(len, pieces)) < count and (frame := next(self._frames, None)):
                pieces += [
                    np.asarray(each.to_ndarray(), np.float32).reshape(-1, self.channels)
                    for each in self._to_float.resample(frame)
                ]
        except (av.FFmpegError, ValueError) as error:
            raise InputError(f"{self.name} is damaged ({error}). Copy or export it again.") from error
        samples, self._ahead = np.split(np.concatenate(pieces), [count])
        return samples

    def close(self) -> None:
        self._container.close()
        self._file.close()
