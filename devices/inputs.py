"""The machine's input devices, as PortAudio lists them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from beamscribe.devices.errors import InputError

_ALSA_CARD = re.compile(r" ?\(hw:(\d+),\d+\)$")
_CARDS = Path("/sys/class/sound")
_DEVICE_FILES = Path("/dev/snd")


@dataclass(frozen=True)
class Input:
    """A device that can record. On Linux, `card` is its ALSA id and `port` its place on the USB."""

    index: int
    name: str
    host_api: str
    channels: int
    rate: int
    is_default: bool = False
    card: str | None = None
    port: str | None = None

    @property
    def product(self) -> str:
        """The name without the card's number, which changes when it is plugged in again."""
        return _ALSA_CARD.sub("", self.name)

    @property
    def selectors(self) -> list[str]:
        return [f"{kind}:{value}" for kind, value in (("usb", self.port), ("card", self.card)) if value]


def portaudio() -> Any:
    # Imported late: importing it starts PortAudio, which files and sockets do not need.
    try:
        import sounddevice
    except OSError as error:
        raise InputError(
            "Microphones need the PortAudio library, which is not installed. "
            "On Debian or Ubuntu, run `sudo apt install libportaudio2`."
        ) from error
    except Exception as error:  # Its own error class is out of reach when the import fails.
        raise InputError(f"PortAudio does not start ({error}). Check that the sound server runs.") from error
    return sounddevice


def identify(name: str, cards: Path = _CARDS) -> dict[str, Any]:
    """The `card` and `port` of an ALSA hardware device."""
    if not (match := _ALSA_CARD.search(name)) or not (folder := cards / f"card{match[1]}").is_dir():
        return {}
    port = re.fullmatch(r"(\d+-[\d.]+):[\d.]+", (folder / "device").resolve().name)
    return {"card": (folder / "id").read_text().strip(), "port": port and port[1]}


def list_inputs() -> list[Input]:
    sounddevice = portaudio()
    return [
        Input(
            index=device["index"],
            name=device["name"],
            host_api=sounddevice.query_hostapis(device["hostapi"])["name"],
            channels=device["max_input_channels"],
            rate=round(device["default_samplerate"]),
            is_default=device["index"] == sounddevice.default.device[0],
            **identify(device["name"]),
        )
        for device in sounddevice.query_devices()
        if device["max_input_channels"]
    ]


def permission_hint(device_files: Path = _DEVICE_FILES) -> str:
    """What to do if there are sound cards that this user may not open, as in a container."""
    for file in device_files.glob("pcm*c"):
        if not os.access(file, os.R_OK | os.W_OK):
            return f" You may not open {file}: join group {file.stat().st_gid} (in Docker, with --group-add)."
    return ""


def _same_product(device: Input, other: Input) -> bool:
    """Windows' oldest host API cuts names at 31 characters."""
    return device.name == other.name or (device.host_api != other.host_api and device.name[:31] == other.name[:31])


def choose_input(inputs: list[Input], name: str | None) -> Input:
    """The input with this selector or name, or else with this in its name, in any case. None is the default.

    Where several host APIs list the one device, that with the most channels wins.
    """
    if name is None:
        matches = [device for device in inputs if device.is_default]
    else:
        wanted = name.strip().casefold()
        matches = [d for d in inputs if wanted in map(str.casefold, (d.name, d.product, *d.selectors))]
        matches = matches or [device for device in inputs if wanted in device.name.casefold()]
    if not matches:
        what = "default input device" if name is None else f"input device named '{name}'"
        raise InputError(
            f"There is no {what}. Plug it in, or pick one from `beamscribe devices` with --device.{permission_hint()}"
        )
    twins = len({device.host_api for device in matches}) < len(matches)
    if twins or not all(_same_product(matches[0], device) for device in matches):
        names = "; ".join(" or ".join([device.name, *device.selectors]) for device in matches)
        raise InputError(f"'{name}' matches several devices: {names}. Name one of them.")
    return max((device for device in inputs if _same_product(matches[0], device)), key=lambda d: d.channels)


def lasting_name(inputs: list[Input], device: Input, asked: str | None) -> str:
    """What finds this device again after it has been unplugged, and never finds its twin."""
    if asked and asked.strip().casefold() in map(str.casefold, device.selectors[:1]):
        return asked
    has_twin = any(other.product == device.product and other.name != device.name for other in inputs)
    return next(iter(device.selectors), device.name) if has_twin else device.product
