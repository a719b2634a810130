"""Drives the graph from a source that will not wait."""

import threading
from collections.abc import Iterator

from beamscribe.devices import Array, Gap, InputError, LiveSource
from beamscribe.streaming import Event, Recognizer, Scheduler
from beamscribe.streaming.events import Notice, Ready

MAX_LAG = 8.0
"""Seconds of speech that may wait for the model. Past this, audio is skipped until half has been worked off."""

_POLL_SECONDS = 0.02


class LiveRun:
    """One source and its stream. The model runs on the scheduler's thread, so reading never stalls."""

    def __init__(
        self, recognizer: Recognizer, scheduler: Scheduler, source: LiveSource, array: Array | None
    ) -> None:
        self._source = source
        self._woken, self._stopping = threading.Event(), False
        self._stream = recognizer.stream(
            array, source.rate, source.channels, executor=scheduler, wake=self._woken.set, live=True
        )
        self._skipped = 0.0

    def stop(self) -> None:
        """Have `events` finish the utterance in progress and end. Safe from any thread or a signal handler."""
        self._stopping = True

    def events(self) -> Iterator[Event]:
        """Start the source, and give the stream's events until it ends or is stopped."""
        try:
            self._source.start()
            yield Ready(rate=self._source.rate, channels=self._source.channels)
            while (arrived := self._source.read()) is not None:
                if isinstance(arrived, Gap):
                    self._skipped += arrived.seconds
                elif self._stream.backlog > (MAX_LAG / 2 if self._skipped else MAX_LAG):
                    self._skipped += len(arrived) / self._source.rate
                    yield from self._stream.poll()
                else:
                    yield from self._stream.gap(self._skipped) if self._skipped else ()
                    self._skipped = 0
                    yield from self._stream.feed(arrived)
                if self._stopping:
                    break
                self._woken.wait(_POLL_SECONDS)
                self._woken.clear()
        except InputError as error:
            yield from self._stream.finish()[:-1]
            yield Notice(type="error", code="source_failed", message=str(error))
            return
        finally:
            self._source.close()
        yield from self._stream.gap(self._skipped) if self._skipped else ()
        yield from self._stream.finish()
