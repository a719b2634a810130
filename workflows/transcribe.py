"""Runs a recording through the graph."""

from collections.abc import Iterable, Iterator

from beamscribe.devices import Array, InputError, Recorded, Samples
from beamscribe.streaming import Event, Recognizer, StreamSettings


def transcribe(
    recognizer: Recognizer,
    recording: Recorded,
    array: Array | None,
    settings: StreamSettings | None = None,
    blocks: Iterable[Samples] | None = None,
) -> Iterator[Event]:
    """Every event but partials. If the file is damaged part of the way, what came before is given first."""
    settings = (settings or recognizer.settings.for_stream()).updated({"partials": False})
    try:
        stream = recognizer.stream(array, recording.rate, recording.channels, settings=settings)
    except InputError as error:
        raise InputError(f"{recording.name}: {error}") from error
    try:
        yield from stream.feed_all(recording.blocks() if blocks is None else blocks)
    except InputError:
        yield from stream.flush()
        raise
    yield from stream.finish()
