"""What the adapters for other servers' clients share."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import soundfile

from beamscribe.devices import Array, Encoding, InputError, PcmDecoder
from beamscribe.devices.pcm import container_of
from beamscribe.server.errors import Refusal
from beamscribe.server.service import Service
from beamscribe.streaming import StreamSettings

_WAV_ENCODINGS: dict[str, Encoding] = {"PCM_16": "s16le", "PCM_32": "s32le", "FLOAT": "f32le", "ULAW": "mulaw"}


class Format(NamedTuple):
    rate: int
    channels: int
    encoding: Encoding

    def decoder(self) -> PcmDecoder:
        return PcmDecoder(self.encoding, self.channels)


def unwrap(first: bytes, declared: Format) -> tuple[Format, bytes]:
    """The format and samples of a first message. Clients often send a WAV file, header and all."""
    if (container := container_of(first)) is None:
        return declared, first
    try:
        if container == "WAV":
            header = soundfile.info(io.BytesIO(first))
            found = Format(header.samplerate, header.channels, _WAV_ENCODINGS[header.subtype])
            return found, first[first.index(b"data") + 8 :]
    except (soundfile.SoundFileError, KeyError, ValueError):
        pass
    raise Refusal("bad_audio", f"This {container} audio cannot be streamed. Send 16-bit PCM, bare or as WAV.")


def setup(service: Service, channels: int, extras: Mapping[str, Any]) -> tuple[Array | None, StreamSettings]:
    """These protocols cannot name an array, so the server's own is taken for audio that fits it.

    A client that can add parameters of its own may give `array` (a preset), `look` and `ignore`.
    """
    array = Array.preset(extras["array"]) if extras.get("array") else service.array
    if array and not extras.get("array"):
        try:
            array.check_channels(channels)
        except InputError:
            array = None
    directions = {name: extras[name] for name in ("look", "ignore") if extras.get(name)}
    return array, service.defaults_for(array).updated(directions)
