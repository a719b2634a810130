"""The vosk-server protocol, at `/`. Every audio message gets exactly one reply."""

import json
from typing import Any

from fastapi import APIRouter, WebSocket
from pydantic import BaseModel, Field, ValidationError

from beamscribe.devices import InputError, PcmFormat
from beamscribe.devices.errors import explain
from beamscribe.server.link import Link, accept
from beamscribe.server.messages import Envelope
from beamscribe.server.protocols.foreign import setup, unwrap
from beamscribe.server.service import Service, TheService
from beamscribe.streaming.events import Final, Partial, Rejected

router = APIRouter()


class _Config(BaseModel):
    """`model` is ignored: a client may not name a path on the server."""

    sample_rate: float = Field(8000, ge=0, le=1e6)
    words: bool = True
    max_alternatives: int = Field(0, ge=0)
    phrase_list: list[str] = []


class _Command(BaseModel):
    config: _Config | None = None
    eof: bool = False
    reset: bool = False


def _command(text: str) -> _Command:
    try:
        return _Command.model_validate_json(text)
    except ValidationError as error:
        raise InputError(f"Bad message: {explain(error)}.") from error


class _Replies:
    def __init__(self, config: _Config) -> None:
        self._config = config
        self._finals: list[Final] = []
        self._partial = ""

    async def collect(self, envelope: Envelope) -> None:
        if isinstance(event := envelope.event, Partial):
            self._partial = event.text
        elif isinstance(event, Final | Rejected):
            self._partial = ""
            self._finals += [event] if isinstance(event, Final) else []

    def progress(self) -> str:
        return self.result() if self._finals else json.dumps({"partial": self._partial})

    def result(self) -> str:
        finals, self._finals = self._finals, []
        reply: dict[str, Any] = {"text": " ".join(final.text for final in finals)}
        if self._config.words and finals:
            reply["result"] = [
                {"conf": word.confidence, "start": word.start, "end": word.end, "word": word.word}
                for final in finals
                for word in final.words
            ]
        if self._config.max_alternatives:
            best = reply | {"confidence": min((final.confidence for final in finals), default=1.0)}
            others = finals[0].alternatives[1:] if len(finals) == 1 else []
            reply = {"alternatives": [best, *(other.model_dump() for other in others)]}
        return json.dumps(reply)


@router.websocket("/")
async def vosk(socket: WebSocket, service: TheService) -> None:
    async with accept(socket) as link, service.place():
        link.farewell = lambda refusal: None
        config = _Config()
        while isinstance(first := await service.patiently(link.receive), str):
            command = _command(first)
            config = command.config or config
            if command.eof or command.reset:
                await link.send(_Replies(config).result())
            if command.eof:
                return
        await _converse(link, service, config, first, dict(socket.query_params))


async def _converse(link: Link, service: Service, config: _Config, first: bytes, extras: dict[str, str]) -> None:
    audio, samples = unwrap(first, PcmFormat(round(config.sample_rate), 1, "s16le"))
    array, settings = setup(service, audio.channels, extras)
    settings = settings.updated({"alternatives": min(config.max_alternatives, 10)})
    replies = _Replies(config)
    async with service.open(array, audio.rate, audio.channels, settings, replies.collect) as session:
        if sentences := [phrase for phrase in config.phrase_list if phrase != "[unk]"]:
            await session.call(lambda: session.stream.expect(grammar="\n".join(sentences)))
        decoder = audio.decoder()
        message: str | bytes = samples
        while True:
            if isinstance(message, bytes):
                await session.feed(decoder.decode(message))
                await session.settle()
                await link.send(replies.progress())
            elif (command := _command(message)).eof or command.reset:
                await session.flush()
                await link.send(replies.result())
                if command.eof:
                    return
            message = await session.receive(link.receive, service.settings.server.idle_seconds)
