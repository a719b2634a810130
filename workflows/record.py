"""Keeps streams' audio and transcripts in the form that `evaluate` reads."""

import contextlib
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import numpy as np
import soundfile

from beamscribe.devices import Array, InputError, Samples
from beamscribe.streaming import Event, Stream
from beamscribe.streaming.events import Final, Notice, Rejected, SpeechStart
from beamscribe.workflows.manifest import Recording, Said

MANIFEST = "recordings.jsonl"

_SEGMENT_SECONDS = 300
_FLAC_CHANNELS = 8
_FAILURES = OSError, soundfile.SoundFileError, AssertionError  # soundfile asserts that a write was whole.


class Archive:
    """A folder with a quota in bytes. Nothing in it is ever deleted."""

    def __init__(self, folder: Path, quota: float) -> None:
        self.folder, self._quota, self._lock = folder, quota, threading.Lock()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / MANIFEST).touch()
        except OSError as error:
            raise InputError(f"Cannot record to {folder}: {error.strerror}. Choose another folder.") from error
        self._used = 0

    def recorder(self, name: str, stream: Stream, array: Array | None) -> "Recorder":
        return Recorder(self, quote(name[-48:], safe=""), stream, array)

    def spend(self, size: int | None) -> None:
        """Count bytes that were written, or with None measure the folder. Raises once the quota is used up."""
        with self._lock:
            self._used = sum(f.stat().st_size for f in self.folder.iterdir()) if size is None else self._used + size
            if self._used >= self._quota:
                raise OSError(f"its quota of {self._quota / 1e9:g} GB is used up")

    def list(self, recording: Recording) -> None:
        with self._lock, (self.folder / MANIFEST).open("a", encoding="utf-8") as manifest:
            manifest.write(recording.model_dump_json(exclude_none=True) + "\n")


@dataclass
class _Segment:
    """Unbroken audio in one file. Times are the stream's."""

    path: Path
    file: soundfile.SoundFile
    start: float
    end: float
    size: int = 0
    said: list[Said] = field(default_factory=list)


class Recorder:
    """A new file begins after a mute or a gap, and at the first pause after five minutes."""

    def __init__(self, archive: Archive, name: str, stream: Stream, array: Array | None) -> None:
        self._archive, self._stream = archive, stream
        self._stem = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{name.replace('.', '%2E')[-160:]}"
        self._array = array and array.mounted(stream.settings.rotation, stream.settings.upside_down)
        self._segments: list[_Segment] = []
        self._unfinished: set[int] = set()
        self._warnings: list[Event] = []
        stream.observer = self._write

    def note(self, events: Iterable[Event]) -> list[Event]:
        """Take in the stream's events. Returns a warning if recording has had to stop."""
        for event in events:
            if isinstance(event, SpeechStart):
                self._unfinished.add(event.utterance)
            elif isinstance(event, Final | Rejected):
                self._unfinished.discard(event.utterance)
            if isinstance(event, Final):
                self._keep(event)
        if self._is_settled:
            self._finish(keep=0 if self._stream.muted or not self._stream.observer else 1)
        warnings, self._warnings = self._warnings, []
        return warnings

    def close(self) -> None:
        self._finish(keep=0)

    @property
    def _is_settled(self) -> bool:
        return not (self._unfinished or self._stream.is_waiting)

    def _keep(self, final: Final) -> None:
        for segment in self._segments:
            if segment.start < final.end <= segment.end + 0.01:
                start, end = (
                    round(max(0, final.start - segment.start), 3),
                    round(final.end - segment.start, 3),
                )
                segment.said.append(
                    Said(text=final.text, start=start, end=end, azimuth=final.azimuth, speaker=final.talker)
                )

    def _write(self, start: float, samples: Samples) -> None:
        last = self._segments[-1] if self._segments else None
        try:
            if not last or start > last.end + 1e-6 or (start - last.start > _SEGMENT_SECONDS and self._is_settled):
                self._segments.append(last := self._open(start))
            last.file.write(np.clip(np.nan_to_num(samples), -1, 1) if samples.dtype.kind == "f" else samples)
            last.end, size = self._stream.seconds, last.path.stat().st_size
            grown, last.size = size - last.size, size
            self._archive.spend(grown)
        except _FAILURES as error:
            self._stop(error)

    def _open(self, start: float) -> _Segment:
        self._archive.spend(None)
        folder, stream = self._archive.folder, self._stream
        if self._array:
            self._array.save(folder / f"{self._stem}.toml")
        path = folder / f"{self._stem}-{round(start * 1000)}.{'flac' if stream.channels <= _FLAC_CHANNELS else 'wav'}"
        return _Segment(path, soundfile.SoundFile(path, "w", stream.rate, stream.channels, "PCM_24"), start, start)

    def _finish(self, keep: int) -> None:
        while len(self._segments) > keep:
            segment, array = self._segments.pop(0), self._array and f"{self._stem}.toml"
            with contextlib.suppress(*_FAILURES):
                segment.file.close()
            look = self._stream.settings.look
            try:
                self._archive.list(
                    Recording(audio=Path(segment.path.name), utterances=segment.said, array=array, look=look)
                )
            except OSError as error:
                self._stop(error)

    def _stop(self, error: Exception) -> None:
        if self._stream.observer:
            self._stream.observer = None
            cause = getattr(error, "strerror", None) or (
                str(error) if isinstance(error, OSError) else "the disk is full"
            )
            message = f"Recording has stopped: {cause}. Recognition goes on. Make room in the server's folder."
            self._warnings.append(Notice(type="warning", code="recording_stopped", message=message))
