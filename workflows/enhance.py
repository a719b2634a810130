"""Writes what the recogniser would hear."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from beamscribe.devices import Array, InputError, Samples
from beamscribe.models.features import RATE
from beamscribe.streaming import StreamSettings
from beamscribe.streaming.frontend import FrontEnd, Output
from beamscribe.streaming.signals import Audio, Mono, Routed
from beamscribe.workflows.outputs import writing


def enhanced(
    blocks: Iterable[Samples], array: Array | None, rate: int, channels: int, settings: StreamSettings
) -> Iterator[Mono]:
    """The front end's output at 16 kHz, with the length and timing of its input."""
    front_end = FrontEnd(settings.updated({"talkers": 1}), array, rate, channels, continuous=True)

    def outputs() -> Iterator[Output]:
        for block in blocks:
            yield from front_end.push(block)
        yield from front_end.drain()

    return (out.signal.samples for out in outputs() if isinstance(out, Routed) and isinstance(out.signal, Audio))


def write_mono(pieces: Iterable[Mono], target: Path) -> None:
    """At 16 kHz, in the format that the suffix of `target` names."""
    if (container := target.suffix[1:].upper()) not in ("WAV", "FLAC"):
        raise InputError(f"Cannot write {target}. Give the output a name that ends in .wav or .flac.")
    with (
        writing(target) as unfinished,
        unfinished.open("wb") as file,
        soundfile.SoundFile(file, "w", RATE, 1, "PCM_24", format=container) as out,
    ):
        for samples in pieces:
            out.write(np.clip(samples, -1, 1))
