"""What the adapters for other servers' clients share."""

from collections.abc import Mapping
from typing import Any

from beamscribe.devices import Array, InputError, PcmFormat
from beamscribe.devices.pcm import container_of, split_wav
from beamscribe.server.errors import Refusal
from beamscribe.server.service import Service
from beamscribe.streaming import StreamSettings


def unwrap(first: bytes, declared: PcmFormat) -> tuple[PcmFormat, bytes]:
    """The format and samples of a first message. Clients often send a WAV file, header and all."""
    if (container := container_of(first)) not in (None, "WAV"):
        raise Refusal("bad_audio", f"This {container} audio cannot be streamed. Send 16-bit PCM, bare or as WAV.")
    return split_wav(first) if container else (declared, first)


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
