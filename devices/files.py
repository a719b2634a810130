"""Recorded audio, read in blocks: from a file, from a pipe, or from one file per microphone."""

import abc
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import soundfile

from beamscribe.devices.errors import InputError
from beamscribe.devices.pcm import PcmFormat, container_of, split_wav
from beamscribe.devices.source import Samples

_HEADER_BYTES = 2**13
_UNKNOWN_LENGTH = 2**62


class Recorded(abc.ABC):
    """Use it as a context manager. `seconds` is None where the length is not known in advance."""

    BLOCK_SECONDS = 0.5

    name: str
    rate: int
    channels: int
    seconds: float | None = None

    @abc.abstractmethod
    def read(self, count: int) -> Samples:
        """The next `count` samples, or fewer at the end."""

    @abc.abstractmethod
    def close(self) -> None: ...

    def blocks(self) -> Iterator[Samples]:
        while len(block := self.read(max(1, round(self.BLOCK_SECONDS * self.rate)))):
            yield block

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _SoundFile(Recorded):
    def __init__(self, source: Path | BinaryIO, name: str) -> None:
        self.name, self._file = name, soundfile.SoundFile(source)
        self.rate, self.channels = self._file.samplerate, self._file.channels
        self.seconds = self._file.frames / self.rate if self._file.frames < _UNKNOWN_LENGTH else None

    def read(self, count: int) -> Samples:
        try:
            samples: Samples = self._file.read(count, "float32", always_2d=True)
        except soundfile.SoundFileError as error:
            raise InputError(f"{self.name} is damaged ({error}). Copy or export it again.") from error
        return samples

    def close(self) -> None:
        self._file.close()


class Piped(Recorded):
    """WAV, or bare PCM in the `raw` format. It is read to its end, whatever length its header claims."""

    def __init__(self, pipe: BinaryIO, name: str, raw: PcmFormat | None = None) -> None:
        self.name, self._pipe, self._ahead = name, pipe, pipe.read(_HEADER_BYTES)
        if (container := container_of(self._ahead)) == "WAV":
            raw, self._ahead = split_wav(self._ahead)
        elif container or raw is None:
            remedy = "Name the file instead" if container else "For bare PCM, give --raw RATE:CHANNELS:ENCODING"
            raise InputError(f"{name} is {container or 'not WAV'}. {remedy}.")
        self.rate, self.channels, self._decoder = raw.rate, raw.channels, raw.decoder()

    def read(self, count: int) -> Samples:
        size = count * self._decoder.stride
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        return self._decoder.decode(data + self._pipe.read(size - len(data)))

    def close(self) -> None:
        self._pipe.close()


class Merged(Recorded):
    """The channels of several files side by side, in order. A file that ends early goes on as silence."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._parts = [open_audio(path) for path in paths]
        self.name, self.rate = " + ".join(map(str, paths)), self._parts[0].rate
        self.channels = sum(part.channels for part in self._parts)
        self.seconds = max(part.seconds or 0 for part in self._parts) or None
        if odd := next((part for part in self._parts if part.rate != self.rate), None):
            self.close()
            raise InputError(f"{odd.name} is at {odd.rate} Hz and {paths[0]} at {self.rate}. Merge files of one rate.")

    def read(self, count: int) -> Samples:
        blocks = [part.read(count) for part in self._parts]
        length = max(map(len, blocks))
        return np.hstack([np.pad(block, ((0, length - len(block)), (0, 0))) for block in blocks])

    def close(self) -> None:
        for part in self._parts:
            part.close()


def open_audio(source: Path | BinaryIO, name: str | None = None, raw: PcmFormat | None = None) -> Recorded:
    """WAV, FLAC, Ogg, MP3 and whatever else libsndfile reads; with PyAV, M4A and WebM too."""
    name = name or str(source)
    try:
        file = source.open("rb") if isinstance(source, Path) else source
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    if not file.seekable():
        return Piped(file, name, raw)
    start = file.read(_HEADER_BYTES)
    file.seek(0)
    if (raw and not container_of(start)) or _has_no_length(start):
        return Piped(file, name, raw)
    if container_of(start) in ("MP4", "WebM"):
        return _open_with_av(file, name)
    if isinstance(source, Path):
        file.close()
    try:
        return _SoundFile(source, name)
    except (soundfile.SoundFileError, TypeError) as error:  # TypeError: a headerless .raw file
        raise InputError(
            f"{name} is not audio in a known format. Convert it to WAV, FLAC, Ogg or MP3, or describe bare "
            "PCM with --raw RATE:CHANNELS:ENCODING."
        ) from error


def _has_no_length(start: bytes) -> bool:
    """A recorder that writes to a pipe, or is killed, leaves a made-up length in a WAV header."""
    at = start.find(b"data")
    claimed = int.from_bytes(start[at + 4 : at + 8], "little")
    return start[:4] == b"RIFF" and at > 0 and (claimed in (0, 2**32 - 1) or 0 <= 2**31 - claimed <= 2**16)


def _open_with_av(file: BinaryIO, name: str) -> Recorded:
    try:
        from beamscribe.devices.media import Media
    except ImportError as error:
        file.close()
        raise InputError(f"{name} is M4A or WebM, which need PyAV. Run `pip install av`.") from error
    return Media(file, name)


class Playback:
    """A file as a live source: it arrives at the pace at which it was recorded."""

    def __init__(self, path: Path) -> None:
        self._file = open_audio(path)
        self.rate, self.channels = self._file.rate, self._file.channels
        self._began, self._played = 0.0, 0

    def start(self) -> None:
        self._began = time.monotonic()

    def read(self) -> Samples | None:
        due = min(int((time.monotonic() - self._began) * self.rate) - self._played, self.rate)
        samples = self._file.read(due)
        self._played += len(samples)
        return None if due and not len(samples) else samples

    def close(self) -> None:
        self._file.close()
