"""Runs a recording through the graph."""

from collections.abc import Iterator

from beamscribe.devices import Array, InputError, Recorded
from beamscribe.streaming import Event, Recognizer, StreamSettings


def transcribe(
    recognizer: Recognizer, recording: Recorded, array: Array | None, settings: StreamSettings
) -> Iterator[Event]:
    """Every event but partials. If the file is damaged part of the way, what came before is given first."""
    try:
        stream = recognizer.stream(
            array, recording.rate, recording.channels, settings=settings.updated({"partials": False})
        )
    except InputError as error:
        raise InputError(f"{recording.name}: {error}") from error
    try:
        for block in recording.blocks():
            yield from stream.feed(block)
    except InputError:
        yield from stream.flush()
        raise
    yield from stream.finish()
