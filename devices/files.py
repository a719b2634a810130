"""Audio files, read in blocks."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import soundfile

from beamscribe.devices.errors import InputError
from beamscribe.devices.source import Samples


class AudioFile:
    """Any format that libsndfile reads. Use it as a context manager."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.open("rb").close()  # libsndfile would only say "System error".
            self._file = soundfile.SoundFile(path)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        except (soundfile.SoundFileError, TypeError) as error:  # TypeError: a headerless .raw file
            raise InputError(
                f"{path} is not audio in a known format. Convert it to WAV, FLAC, Ogg or MP3."
            ) from error
        self.rate: int = self._file.samplerate
        self.channels: int = self._file.channels
        self.seconds: float = self._file.frames / self.rate

    def read(self, count: int) -> Samples:
        """The next `count` samples, or fewer at the end."""
        try:
            samples: Samples = self._file.read(count, "float32", always_2d=True)
        except soundfile.SoundFileError as error:
            raise InputError(f"{self.path} is damaged ({error}). Copy or export it again.") from error
        return samples

    def blocks(self) -> Iterator[Samples]:
        while len(block := self.read(self.rate // 2)):
            yield block

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Playback:
    """A file as a live source: it arrives at the pace at which it was recorded."""

    def __init__(self, path: Path) -> None:
        self._file = AudioFile(path)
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
