"""Live input through PortAudio."""

import time
from dataclasses import dataclass
from typing import Any

from beamscribe.devices.array import MAX_MICROPHONES, Array
from beamscribe.devices.errors import InputError
from beamscribe.devices.ring import Ring
from beamscribe.devices.source import Gap, Samples

BUFFER_SECONDS = 10.0
_STALL_SECONDS = 5.0


@dataclass(frozen=True)
class Input:
    """A device that can record."""

    index: int
    name: str
    host_api: str
    channels: int
    rate: int
    is_default: bool


def _sounddevice() -> Any:
    # Imported late: importing it starts PortAudio, which files and sockets do not need.
    try:
        import sounddevice
    except OSError as error:
        raise InputError(
            "Microphones need the PortAudio library, which is not installed. "
            "On Debian or Ubuntu, run `sudo apt install libportaudio2`."
        ) from error
    return sounddevice


def list_inputs() -> list[Input]:
    sounddevice = _sounddevice()
    return [
        Input(
            index=device["index"],
            name=device["name"],
            host_api=sounddevice.query_hostapis(device["hostapi"])["name"],
            channels=device["max_input_channels"],
            rate=round(device["default_samplerate"]),
            is_default=device["index"] == sounddevice.default.device[0],
        )
        for device in sounddevice.query_devices()
        if device["max_input_channels"]
    ]


def choose_input(inputs: list[Input], name: str | None) -> Input:
    """The input with this name, or else with this in its name, in any letter case. None is the default.

    Where several host APIs list the one name, that with the most channels wins.
    """
    if name is None:
        matches = [device for device in inputs if device.is_default]
    else:
        wanted = name.casefold()
        matches = [device for device in inputs if wanted == device.name.casefold()]
        matches = matches or [device for device in inputs if wanted in device.name.casefold()]
    if not matches:
        what = "default input device" if name is None else f"input device named '{name}'"
        raise InputError(
            f"There is no {what}. Plug it in, or pick one from `beamscribe devices` with --device."
        )
    if len(names := sorted({device.name for device in matches})) > 1:
        raise InputError(f"'{name}' matches several devices: {'; '.join(names)}. Give more of the name.")
    return max(matches, key=lambda device: device.channels)


class Microphone:
    """A live source. The device runs at its own rate, and PortAudio widens its own format to float32."""

    def __init__(self, name: str | None, array: Array | None = None, channels: int | None = None) -> None:
        self.device = choose_input(list_inputs(), name)
        # A sound server offers any number of channels, and fills the spare ones with copies.
        offered = self.device.channels if self.device.channels < MAX_MICROPHONES else 1
        self.rate = self.device.rate
        self.channels = channels or (array.num_channels if array else offered)
        if self.channels > self.device.channels:
            raise InputError(
                f"'{self.device.name}' has {self.device.channels} input channels, and {self.channels} are "
                "needed. Pick another device or array, or switch the device to its raw multichannel firmware."
            )
        self._ring = Ring(BUFFER_SECONDS, self.rate, self.channels)
        self._heard_at = 0.0
        sounddevice = _sounddevice()
        try:
            self._stream = sounddevice.InputStream(
                device=self.device.index,
                samplerate=self.rate,
                channels=self.channels,
                dtype="float32",
                callback=self._receive,
            )
        except sounddevice.PortAudioError as error:
            raise self._unavailable(error) from error

    def start(self) -> None:
        self._heard_at = time.monotonic()
        try:
            self._stream.start()
        except _sounddevice().PortAudioError as error:
            raise self._unavailable(error) from error

    def read(self) -> Samples | Gap:
        arrived = self._ring.read()
        if (
            not isinstance(arrived, Gap)
            and not len(arrived)
            and time.monotonic() > self._heard_at + _STALL_SECONDS
        ):
            raise InputError(
                f"'{self.device.name}' has stopped sending audio. Check its cable and start again."
            )
        return arrived

    def close(self) -> None:
        self._stream.close()

    def _receive(self, block: Samples, count: int, _times: object, status: Any) -> None:
        now = time.monotonic()
        if status.input_overflow:  # PortAudio does not say how much it dropped, so ask the clock.
            self._ring.lose(max(0, round((now - self._heard_at) * self.rate) - count))
        self._heard_at = now
        self._ring.write(block)

    def _unavailable(self, error: Exception) -> InputError:
        return InputError(
            f"Cannot record from '{self.device.name}': {error.args[0]}. "
            "Close other programs that use it, and check that you may use the microphone."
        )
