"""What the front end hands on: one talker's enhanced audio, in order, with marks between the pieces."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Mono = NDArray[np.float32]


class Audio(NamedTuple):
    """Mono samples at 16 kHz, the first of them `start` samples into the stream."""

    start: int
    samples: Mono
    azimuth: float | None = None
    voiced: bool = False


@dataclass(frozen=True)
class Onset:
    """The audio from here to the next `Offset` is one talker's speech."""

    talker: int


@dataclass(frozen=True)
class Pause:
    """The talker has stopped. More audio follows before the `Offset` only if they go on."""


@dataclass(frozen=True)
class Offset:
    """The speech is over."""


Signal = Audio | Onset | Pause | Offset


class Routed(NamedTuple):
    """A signal, and which of the front end's branches it is on."""

    branch: int
    signal: Signal


class Monitored(NamedTuple):
    """The latest audio, for people to listen to: the beam, and (samples, microphones) as they came."""

    beam: Mono
    microphones: Mono
