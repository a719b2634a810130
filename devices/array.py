"""Where the microphones are, and which channels carry them."""

import json
import math
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from beamscribe.devices.errors import InputError, explain
from beamscribe.devices.foreign_arrays import read_acoular, read_odas
from beamscribe.devices.text import read_toml

MAX_MICROPHONES = 32
MAX_CHANNELS = 64
MAX_APERTURE = 3.0
"""Metres. Sound takes longer to cross a wider array than a 32 ms frame can align."""

_PRESETS = Path(__file__).parent / "presets"
_READERS = {".cfg": read_odas, ".xml": read_acoular}

Position = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
Channel = Annotated[int, Field(ge=0, lt=MAX_CHANNELS)]


def preset_names() -> list[str]:
    return sorted(file.stem for file in _PRESETS.glob("*.toml"))


def presets_for(device_name: str) -> list[str]:
    """The presets of the arrays that call themselves this."""
    return [
        name
        for name in preset_names()
        if any(part.casefold() in device_name.casefold() for part in Array.preset(name).names)
    ]


class Array(BaseModel):
    """A microphone array. Channels count from 0."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    positions: tuple[Position, ...] = Field(
        min_length=1, max_length=MAX_MICROPHONES, description="One `[x, y, z]` per microphone, in metres."
    )
    channels: tuple[Channel, ...] | None = Field(
        None, description="Each microphone's channel. Without it they take the free channels in order."
    )
    loopback: tuple[Channel, ...] = Field((), max_length=8, description="Channels that carry the playback.")
    processed: tuple[Channel, ...] = Field((), description="Channels with the device's own beam. Not used.")
    dead: tuple[Channel, ...] = Field((), description="Channels that carry nothing.")
    gains: tuple[Annotated[float, Field(ge=-30, le=30)], ...] = Field(
        (), description="Decibels by which each microphone is too loud."
    )
    rate: int | None = Field(None, gt=0, description="The rate to record at, if not the device's default.")
    names: tuple[str, ...] = Field((), description="Parts of the device's name, by which a preset is recognised.")

    @classmethod
    def load(cls, name: str | Path) -> Self:
        """A preset by name, or a file by path: TOML, ODAS `.cfg` or Acoular `.xml`."""
        path = Path(name).expanduser()
        if str(name).lower() in preset_names() or not (path.suffix or path.is_file()):
            return cls.preset(str(name))
        return cls.parse(_READERS.get(path.suffix.lower(), read_toml)(path), f"The array file {path}")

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
    def other_channels(self) -> tuple[int, ...]:
        return self.loopback + self.processed + self.dead

    @property
    def microphone_channels(self) -> tuple[int, ...]:
        if self.channels is not None:
            return self.channels
        free = (channel for channel in range(MAX_CHANNELS) if channel not in self.other_channels)
        return tuple(free)[: len(self.positions)]

    @property
    def num_channels(self) -> int:
        """The fewest channels that audio from this array can have."""
        return max(self.microphone_channels + self.other_channels) + 1

    def check_channels(self, count: int) -> None:
        """Raise unless audio with `count` channels fits. Spare channels need an explicit `channels`."""
        if count < self.num_channels or (count > self.num_channels and self.channels is None):
            raise InputError(
                f"The array needs {self.num_channels} channels, but the audio has {count}. Choose the array "
                "that made this audio, list its `channels` in an array file, or give no array."
            )

    def mounted(self, rotation: float, upside_down: bool = False) -> Self:
        """Flipped about its x axis if `upside_down`, then turned counter-clockwise by `rotation` degrees."""
        cos, sin, flip = (
            math.cos(math.radians(rotation)),
            math.sin(math.radians(rotation)),
            1 - 2 * upside_down,
        )
        positions = [(cos * x - sin * flip * y, sin * x + cos * flip * y, flip * z) for x, y, z in self.positions]
        return self.model_copy(update={"positions": tuple(positions)})

    def save(self, path: Path) -> None:
        """As TOML, whose numbers, strings and lists are those of JSON."""
        fields = self.model_dump(exclude_defaults=True)
        rows = "".join(f"    {[round(axis, 6) + 0.0 for axis in position]},\n" for position in fields.pop("positions"))
        rest = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
        path.write_text(f"positions = [\n{rows}]\n{rest}", encoding="utf-8")

    @model_validator(mode="after")
    def _check(self) -> Self:
        size, used = len(self.positions), self.microphone_channels + self.other_channels
        for key, count in ("channels", len(self.microphone_channels)), ("gains", len(self.gains) or size):
            if count != size:
                raise ValueError(f"`{key}` must have one entry for each of the {size} positions")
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
