"""Drives the graph from a source that will not wait."""

import contextlib
import time
from collections.abc import Callable, Iterator

from beamscribe.devices import Alert, Array, Gap, InputError, LiveSource, Microphone, Playback
from beamscribe.streaming import Event, Recognizer, Scheduler, Stream
from beamscribe.streaming.events import Notice, Ready
from beamscribe.streaming.frontend import FrontEnd
from beamscribe.streaming.settings import Settings

MAX_LAG = 6.0
"""Seconds of speech that may wait for the model. Past this, audio is skipped until half has been worked off."""
POLL_SECONDS = 0.03


@contextlib.contextmanager
def open_source(settings: Settings) -> Iterator[tuple[LiveSource, Array | None]]:
    """The file or device that the settings name, and its array. Whatever does not fit is reported now."""
    if settings.file and settings.device:
        raise InputError("Give a device or a file, not both.")
    settings.check_live()
    array = settings.load_array()
    source = Playback(settings.file) if settings.file else Microphone(settings.device, array, settings.channels)
    with contextlib.closing(source):
        array = source.array if isinstance(source, Microphone) else array
        FrontEnd(settings.for_stream(), array, source.rate, source.channels)
        yield source, array


class Pump:
    """Starts a source, and moves what it has into a stream. The stream's model must run in the background."""

    def __init__(self, source: LiveSource, stream: Stream) -> None:
        self._source, self._stream = source, stream
        self._lost = 0.0
        self.ended = self.offline = False
        source.start()

    def step(self) -> list[Event]:
        try:
            arrived = None if self.ended else self._source.read()
        except InputError as error:
            self.ended = True
            return [Notice(type="warning", code="source_failed", message=str(error))]
        if arrived is None:
            self.ended = True
            return self._admit_loss()
        if isinstance(arrived, Alert):
            self.offline = arrived.code == "device_lost"
            warning = Notice(type="warning", code=arrived.code, message=arrived.message)
            return [warning, *(self._stream.flush() if self.offline else ())]
        if isinstance(arrived, Gap):
            self._lost += arrived.seconds
        elif self._stream.backlog > (MAX_LAG / 2 if self._lost else MAX_LAG):
            self._lost += len(arrived) / self._source.rate
        elif len(arrived):
            return self._admit_loss() + self._stream.feed(arrived)
        return self._stream.poll()

    def _admit_loss(self) -> list[Event]:
        lost, self._lost = self._lost, 0.0
        return self._stream.gap(lost) if lost else []


def listen(
    recognizer: Recognizer,
    source: LiveSource,
    array: Array | None,
    stopped: Callable[[], bool] = lambda: False,
) -> Iterator[Event]:
    """The events of a live source until it ends or is `stopped`, and then those of the utterance in progress."""
    with contextlib.closing(Scheduler()) as scheduler:
        stream = recognizer.stream(array, source.rate, source.channels, executor=scheduler)
        pump = Pump(source, stream)
        yield Ready(rate=source.rate, channels=source.channels)
        while not (pump.ended or stopped()):
            yield from pump.step()
            time.sleep(POLL_SECONDS)
        yield from pump.step() + stream.finish()
