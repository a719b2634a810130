"""Wyoming, for Home Assistant: speech to text, and a room's beam as a microphone. It has no authentication."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from importlib.metadata import version

from wyoming.asr import Transcript
from wyoming.audio import AudioChunk, AudioFormat, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info, MicProgram

from beamscribe.devices import Encoding, InputError, PcmDecoder
from beamscribe.devices.pcm import encode_s16
from beamscribe.models.features import RATE
from beamscribe.server.errors import Gone, Refusal
from beamscribe.server.link import STALL_SECONDS
from beamscribe.server.messages import Envelope
from beamscribe.server.protocols.foreign import setup
from beamscribe.server.service import Service
from beamscribe.server.tasks import until_one_ends
from beamscribe.streaming.events import Final

MAX_PART_BYTES = 2**24

_ENCODINGS: dict[int, Encoding] = {2: "s16le", 4: "s32le"}
_ABOUT = {
    "name": "beamscribe",
    "attribution": Attribution(name="Beamscribe", url=""),
    "installed": True,
    "description": "Speech recognition for microphone arrays",
    "version": version("beamscribe"),
}


class _BoundedReader(asyncio.StreamReader):
    """The library reads whatever length a header claims."""

    async def readexactly(self, n: int) -> bytes:
        if n > MAX_PART_BYTES:
            raise Refusal("too_large", f"An event may have {MAX_PART_BYTES} bytes. Send smaller chunks.")
        return await super().readexactly(n)


class _Peer:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def receive(self) -> Event:
        try:
            event = await async_read_event(self._reader)
        except (ConnectionError, EOFError) as error:
            raise Gone from error
        except (KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InputError("That is not a Wyoming event.") from error
        if event is None:
            raise Gone
        return event

    async def send(self, event: Event) -> None:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                await async_write_event(event, self._writer)
        except (ConnectionError, TimeoutError) as error:
            raise Gone from error


async def listen(
    service: Service, handler: Callable[[Service, _Peer], Awaitable[None]], host: str, port: int
) -> asyncio.Server:
    async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = _Peer(reader, writer)
        with contextlib.closing(writer), contextlib.suppress(Gone):
            try:
                await handler(service, peer)
            except (InputError, Refusal) as error:
                await peer.send(Error(text=str(error), code=getattr(error, "code", "bad_request")).event())

    loop = asyncio.get_running_loop()
    return await loop.create_server(lambda: asyncio.StreamReaderProtocol(_BoundedReader(), connected), host, port)


async def speech_to_text(service: Service, peer: _Peer) -> None:
    while True:
        event = await service.patiently(peer.receive)
        if Describe.is_type(event.type):
            program = AsrProgram(models=[AsrModel(languages=["en"], **_ABOUT)], **_ABOUT)  # type: ignore[arg-type]
            await peer.send(Info(asr=[program]).event())
        elif AudioChunk.is_type(event.type) or AudioStop.is_type(event.type):
            text = await _transcribe(service, peer, event) if AudioChunk.is_type(event.type) else ""
            return await peer.send(Transcript(text=text, language="en").event())


async def _transcribe(service: Service, peer: _Peer, event: Event) -> str:
    said: list[str] = []

    async def collect(envelope: Envelope) -> None:
        if isinstance(envelope.event, Final):
            said.append(envelope.event.text)

    try:
        rate, channels = int(event.data["rate"]), int(event.data["channels"])
        encoding = _ENCODINGS[event.data["width"]]
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError("An audio chunk needs `rate`, `channels`, and a `width` of 2 or 4.") from error
    array, settings = setup(service, channels, {})
    async with (
        service.place(),
        service.open(array, rate, channels, settings.updated({"partials": False}), collect) as session,
    ):
        decoder = PcmDecoder(encoding, channels)
        while not AudioStop.is_type(event.type):
            if AudioChunk.is_type(event.type):
                await session.feed(decoder.decode(event.payload or b""))
            event = await session.receive(peer.receive, service.settings.server.idle_seconds)
        await session.finish()
    return " ".join(said)


async def microphone(service: Service, peer: _Peer) -> None:
    with service.rooms.join(service.rooms[service.settings.server.wyoming_room].listeners) as mailbox:

        async def forward() -> None:
            await peer.send(AudioStart(RATE, 2, 1).event())
            while True:
                await peer.send(AudioChunk(RATE, 2, 1, encode_s16((await mailbox.take()).beam)).event())

        async def describe() -> None:
            while True:
                if Describe.is_type((await peer.receive()).type):
                    program = MicProgram(mic_format=AudioFormat(RATE, 2, 1), **_ABOUT)  # type: ignore[arg-type]
                    await peer.send(Info(mic=[program]).event())

        await until_one_ends(forward(), describe())
