"""What every source of audio gives."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
"""Audio with full scale at 1: (samples, channels)."""


@dataclass(frozen=True)
class Gap:
    """Audio that was lost at this point."""

    seconds: float


@dataclass(frozen=True)
class Alert:
    """News of the source itself, for a person to read."""

    code: str
    message: str


class LiveSource(Protocol):
    """Audio that arrives at its own pace, from when the source is started."""

    rate: int
    channels: int

    def start(self) -> None: ...

    def read(self) -> Samples | Gap | Alert | None:
        """What has arrived, without waiting: perhaps no samples. None means that the source has ended."""

    def close(self) -> None: ...
