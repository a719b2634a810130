"""Writes what the recogniser would hear."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from beamscribe.devices import Array, InputError, Recorded, Samples
from beamscribe.models.features import RATE
from beamscribe.streaming import StreamSettings
from beamscribe.streaming.frontend import FrontEnd, Output
from beamscribe.streaming.signals import Audio, Mono, Routed


def enhanced(
    blocks: Iterable[Samples], array: Array | None, rate: int, channels: int, settings: StreamSettings
) -> Iterator[Mono]:
    """The front end's output at 16 kHz, with the length and timing of its input."""
    front_end = FrontEnd(settings.updated({"talkers": 1}), array, rate, channels, continuous=True)

    def outputs() -> Iterator[Output]:
        for block in blocks:
            yield from front_end.push(block)
        yield from front_end.drain()

    return (
        out.signal.samples for out in outputs() if isinstance(out, Routed) and isinstance(out.signal, Audio)
    )


def check_not_an_input(target: Path, inputs: Iterable[Path]) -> None:
    if target.exists() and any(file.exists() and target.samefile(file) for file in inputs):
        raise InputError(f"{target} is an input, which would be lost. Name another file for the output.")


def enhance(recording: Recorded, target: Path, array: Array | None, settings: StreamSettings) -> None:
    """Write 16 kHz mono, in the format that the suffix of `target` names. It appears only once it is whole."""
    if (container := target.suffix[1:].upper()) not in ("WAV", "FLAC"):
        raise InputError(f"Cannot write {target}. Give the output a name that ends in .wav or .flac.")
    pieces = enhanced(recording.blocks(), array, recording.rate, recording.channels, settings)
    unfinished = target.with_name(f".{target.name}.unfinished")
    try:
        with (
            unfinished.open("wb") as file,
            soundfile.SoundFile(file, "w", RATE, 1, "PCM_24", format=container) as out,
        ):
            for samples in pieces:
                out.write(np.clip(samples, -1, 1))
        unfinished.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Check the folder.") from error
    finally:
        if unfinished.exists():
            unfinished.unlink()
