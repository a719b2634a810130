"""The process that owns the device. A driver that hangs takes only this process with it.

It reads a pickled `Request` from standard input. It writes pickles to standard output: the completed `Request` or an
`InputError`, and then samples and gaps. It ends when nobody reads them.
"""

import contextlib
import pickle
import signal
import sys
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from beamscribe.devices.array import MAX_MICROPHONES, Array, presets_for
from beamscribe.devices.errors import InputError
from beamscribe.devices.inputs import (
    Input,
    choose_input,
    lasting_name,
    list_inputs,
    permission_hint,
    portaudio,
)
from beamscribe.devices.ring import Ring
from beamscribe.devices.roles import channel_shift
from beamscribe.devices.source import Gap, Samples

_BUFFER_SECONDS = 2.0
_POLL_SECONDS = 0.02
_ROLES_SECONDS = 0.2
"""The first piece is this long, so that it shows which channels are silent."""


@dataclass(frozen=True)
class Request:
    """What is None is found out from the device. Once it is open, nothing but `array` is None."""

    name: str | None
    array: Array | None = None
    channels: int | None = None
    rate: int | None = None


def negotiate(request: Request, inputs: list[Input]) -> tuple[Input, Request]:
    """The device, and the request that opens it in the same way again."""
    device, array = choose_input(inputs, request.name), request.array
    if array is None and request.channels is None and (presets := presets_for(device.name)):
        if len(presets) > 1:
            raise InputError(f"'{device.name}' may be {' or '.join(presets)}. Say which with --array.")
        array = Array.preset(presets[0])
    # A sound server offers any number of channels, and fills the spare ones with copies.
    offered = device.channels if device.channels < MAX_MICROPHONES else 1
    channels = request.channels or (array.num_channels if array else offered)
    if channels > device.channels:
        raise InputError(
            f"'{device.name}' has {device.channels} input channels, and {channels} are needed. Install the "
            f"device's raw {channels}-channel firmware, or pick another device or array."
        )
    if array:
        array.check_channels(channels)
    rate = request.rate or (array and array.rate) or device.rate
    return device, Request(lasting_name(inputs, device, request.name), array, channels, rate)


def _send(message: object) -> None:
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _record(request: Request) -> None:
    device, request = negotiate(request, list_inputs())
    assert request.rate
    assert request.channels
    rate, ring, heard_at = (
        request.rate,
        Ring(_BUFFER_SECONDS, request.rate, request.channels),
        time.monotonic(),
    )

    def receive(block: Samples, count: int, _times: object, status: Any) -> None:
        nonlocal heard_at
        now = time.monotonic()
        if status.input_overflow:  # PortAudio does not say how much it dropped, so ask the clock.
            ring.lose(max(0, round((now - heard_at) * rate) - count))
        heard_at = now
        ring.write(block)

    sounddevice = portaudio()
    try:
        stream = sounddevice.InputStream(rate, 0, device.index, request.channels, "float32", callback=receive)
        stream.start()
    except sounddevice.PortAudioError as error:
        raise InputError(
            f"Cannot record from '{device.name}': {error.args[0]}. Close other programs that use it, and "
            f"check that you may use the microphone.{permission_hint()}"
        ) from error
    _send(request)
    shift = None
    time.sleep(_ROLES_SECONDS)
    while stream.active:
        if not isinstance(arrived := ring.read(), Gap) and len(arrived) and request.array:
            shift = channel_shift(arrived, request.array) if shift is None else shift
            arrived = np.roll(arrived, -shift, axis=1)
        _send(arrived)
        time.sleep(_POLL_SECONDS)


def main() -> None:
    for ignored in signal.SIGINT, signal.SIGTERM:  # The parent wants the last words first.
        signal.signal(ignored, signal.SIG_IGN)
    with contextlib.suppress(OSError):
        try:
            _record(pickle.load(sys.stdin.buffer))
        except InputError as error:
            _send(error)
