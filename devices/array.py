"""Where the microphones are, and which channels carry them."""

import math
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from beamscribe.devices.errors import InputError, explain
from beamscribe.devices.text import read_toml

MAX_MICROPHONES = 32
MAX_CHANNELS = 64
MAX_APERTURE = 3.0
"""Metres. Sound takes longer to cross a wider array than a 32 ms frame can align."""

_PRESETS = Path(__file__).parent / "presets"

Position = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
Channel = Annotated[int, Field(ge=0, lt=MAX_CHANNELS)]


def preset_names() -> list[str]:
    return sorted(file.stem for file in _PRESETS.glob("*.toml"))


class Array(BaseModel):
    """A microphone array.

    `positions` has one (x, y, z) per microphone, in metres. `channels` gives each one's channel in the
    audio, from 0; without it they come in order. `loopback` lists channels that carry playback.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    positions: tuple[Position, ...] = Field(min_length=1, max_length=MAX_MICROPHONES)
    channels: tuple[Channel, ...] | None = None
    loopback: tuple[Channel, ...] = ()

    @classmethod
    def load(cls, name: str | Path) -> Self:
        """A preset by name, or a TOML file by path."""
        path = Path(name).expanduser()
        if str(name).lower() in preset_names() or not (path.suffix or path.is_file()):
            return cls.preset(str(name))
        return cls.parse(read_toml(path), f"The array file {path}")

    @classmethod
    def preset(cls, name: str) -> Self:
        """A preset by name. Unlike `load`, this is safe with a name from a stranger."""
        if name.lower() not in preset_names():
            raise InputError(
                f"'{name}' is not an array preset. Use one of {', '.join(preset_names())}, "
                "or give the microphones' positions."
            )
        return cls.model_validate(read_toml(_PRESETS / f"{name.lower()}.toml"))

    @classmethod
    def parse(cls, fields: dict[str, Any], origin: str) -> Self:
        """Validate `fields`; an error's message begins with `origin`."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InputError(f"{origin} is not a valid array: {explain(error)}.") from error

    @property
    def microphone_channels(self) -> tuple[int, ...]:
        if self.channels is not None:
            return self.channels
        free = (channel for channel in range(MAX_CHANNELS) if channel not in self.loopback)
        return tuple(free)[: len(self.positions)]

    @property
    def num_channels(self) -> int:
        """The fewest channels that audio from this array can have."""
        return max(self.microphone_channels + self.loopback) + 1

    def check_channels(self, count: int) -> None:
        """Raise unless audio with `count` channels fits. Spare channels need an explicit `channels`."""
        if count < self.num_channels or (count > self.num_channels and self.channels is None):
            raise InputError(
                f"The array needs {self.num_channels} channels, but the audio has {count}. Choose the array "
                "that made this audio, list its `channels` in an array file, or give no array."
            )

    @model_validator(mode="after")
    def _check(self) -> Self:
        used = self.microphone_channels + self.loopback
        if len(self.microphone_channels) != len(self.positions):
            raise ValueError(
                f"`channels` must have one entry for each of the {len(self.positions)} positions"
            )
        if len(set(used)) < len(used):
            raise ValueError("a channel is listed twice")
        for (first, here), (second, there) in combinations(enumerate(self.positions), 2):
            distance = math.dist(here, there)
            if distance < 1e-3:
                raise ValueError(f"microphones {first} and {second} are in the same place")
            if distance > MAX_APERTURE:
                raise ValueError(
                    f"microphones {first} and {second} are {distance:.4g} m apart, and the limit is "
                    f"{MAX_APERTURE:g} m; give positions in metres, not centimetres or millimetres"
                )
        return self
