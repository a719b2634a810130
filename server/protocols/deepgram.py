"""Deepgram's live protocol, at `/v1/listen`. Several channels are one array, and give one transcript."""

import hashlib
import json
import uuid
from datetime import UTC, datetime
from typing import Any, Literal

from fastapi import APIRouter, WebSocket
from pydantic import BaseModel, Field, ValidationError

from beamscribe.devices import Encoding, InputError, PcmFormat
from beamscribe.devices.errors import explain
from beamscribe.server.link import Link, accept
from beamscribe.server.messages import Envelope
from beamscribe.server.protocols.foreign import setup, unwrap
from beamscribe.server.service import TheService
from beamscribe.streaming.events import Final, Partial, Rejected, SpeechStart
from beamscribe.streaming.settings import USUAL_PAUSE

router = APIRouter()

_ENCODINGS: dict[str, Encoding] = {"linear16": "s16le", "linear32": "f32le", "mulaw": "mulaw"}
_CHANNEL = [0, 1]
_MODEL = {"name": "beamscribe", "version": "1", "arch": "beamscribe"}


class _Query(BaseModel):
    encoding: Literal["linear16", "linear32", "mulaw"] = "linear16"
    sample_rate: int = 16_000
    channels: int = 1
    interim_results: bool = False
    vad_events: bool = False
    diarize: bool = False
    utterance_end_ms: int | None = None
    endpointing: int | bool = Field(True, union_mode="left_to_right")


class _Command(BaseModel):
    type: Literal["KeepAlive", "Finalize", "CloseStream"]


class _Translator:
    def __init__(self, link: Link, query: _Query) -> None:
        self._link, self._query, self._id = link, query, str(uuid.uuid4())
        self._starts: dict[int, float] = {}
        self.finalizing = self.answered = False
        self.heard = 0.0

    async def deliver(self, envelope: Envelope) -> None:
        match event := envelope.event:
            case SpeechStart():
                self._starts[event.utterance] = event.start
                if self._query.vad_events:
                    await self.send(type="SpeechStarted", channel=_CHANNEL, timestamp=event.start)
            case Partial():
                await self.results(self._starts[event.utterance], self.heard, {"transcript": event.text}, False)
            case Rejected():
                await self.results(self._starts.pop(event.utterance), event.end, {}, True)
            case Final():
                speaker = {"speaker": event.talker - 1} if self._query.diarize else {}
                words = [word.model_dump() | {"punctuated_word": word.word} | speaker for word in event.words]
                best = {"transcript": event.text, "confidence": event.confidence, "words": words}
                await self.results(self._starts.pop(event.utterance), event.end, best, True)
                if self._query.utterance_end_ms:
                    await self.send(type="UtteranceEnd", channel=_CHANNEL, last_word_end=event.end)

    async def results(self, start: float, end: float, best: dict[str, Any], final: bool) -> None:
        self.answered |= final
        await self.send(
            type="Results",
            channel_index=_CHANNEL,
            start=start,
            duration=round(max(0, end - start), 3),
            is_final=final,
            speech_final=final,
            from_finalize=final and self.finalizing,
            channel={"alternatives": [{"transcript": "", "confidence": 0.0, "words": []} | best]},
            metadata={"request_id": self._id, "model_uuid": self._id, "model_info": _MODEL},
        )

    async def metadata(self, sha256: str, channels: int) -> None:
        await self.send(
            type="Metadata",
            transaction_key="deprecated",
            request_id=self._id,
            sha256=sha256,
            created=datetime.now(UTC).isoformat(),
            duration=self.heard,
            channels=channels,
        )

    async def send(self, **message: Any) -> None:
        await self._link.send(json.dumps(message))


def _command(text: str) -> str:
    try:
        return _Command.model_validate_json(text).type
    except ValidationError as error:
        raise InputError(f"Bad message: {explain(error)}.") from error


@router.websocket("/v1/listen")
async def deepgram(socket: WebSocket, service: TheService) -> None:
    async with accept(socket) as link, service.place():
        link.farewell = lambda refusal: None
        try:
            query = _Query.model_validate(dict(socket.query_params))
        except ValidationError as error:
            raise InputError(f"Bad query: {explain(error)}.") from error
        translator, digest = _Translator(link, query), hashlib.sha256()
        while isinstance(message := await service.patiently(link.receive), str):
            if _command(message) == "CloseStream":
                return await translator.metadata(digest.hexdigest(), query.channels)
        audio, message = unwrap(message, PcmFormat(query.sample_rate, query.channels, _ENCODINGS[query.encoding]))
        array, settings = setup(service, audio.channels, socket.query_params)
        pause = min(max(query.endpointing / 1000, settings.endpoint.pause or USUAL_PAUSE), 5)
        settings = settings.updated({"partials": query.interim_results, "endpoint.pause": pause})
        terms = socket.query_params.getlist("keyterm") + socket.query_params.getlist("keywords")
        async with service.open(array, audio.rate, audio.channels, settings, translator.deliver) as session:
            if terms:
                await session.call(lambda: session.stream.expect(phrases=[term.split(":")[0] for term in terms]))
            decoder = audio.decoder()
            while message != b"" or not translator.heard:
                if isinstance(message, bytes):
                    digest.update(message)
                    samples = decoder.decode(message)
                    translator.heard += len(samples) / audio.rate
                    await session.feed(samples)
                elif (command := _command(message)) == "CloseStream":
                    break
                elif command == "Finalize":
                    await session.settle()
                    translator.finalizing, translator.answered = True, False
                    await session.flush()
                    if not translator.answered:
                        await translator.results(translator.heard, translator.heard, {}, True)
                    translator.finalizing = False
                message = await session.receive(link.receive, service.settings.server.idle_seconds)
            await session.finish()
            return await translator.metadata(digest.hexdigest(), audio.channels)
