"""OpenAI's `POST /v1/audio/transcriptions`. The file's channels are one array."""

import asyncio
import json
import math
from collections.abc import AsyncGenerator
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import BaseModel, ValidationError
from python_multipart.exceptions import FormParserError
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from beamscribe.devices import InputError, Recorded, open_audio
from beamscribe.devices.errors import explain
from beamscribe.server.errors import Refusal
from beamscribe.server.messages import Envelope
from beamscribe.server.protocols.foreign import setup
from beamscribe.server.service import Service, TheService
from beamscribe.streaming.events import Final
from beamscribe.workflows.formats import FORMATS

router = APIRouter()

MAX_UPLOAD_SECONDS = 4 * 3600


class _Fields(BaseModel):
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json", "diarized_json"] = "json"
    stream: bool = False
    array: str | None = None
    look: str | None = None
    ignore: str | None = None
    room: str | None = None


@router.post("/v1/audio/transcriptions")
async def transcriptions(request: Request, service: TheService) -> Response:
    async with service.place():
        form = await _read_form(request, service)
        try:
            fields = _Fields.model_validate(dict(form))
            if not isinstance(upload := form.get("file"), UploadFile):
                raise InputError("The form has no `file`. Attach the audio under that name.")
            with await asyncio.to_thread(open_audio, upload.file, "The upload") as recording:
                keywords = [word for word in form.getlist("keywords[]") if isinstance(word, str)]
                finals, seconds = await _recognise(request, service, recording, fields, keywords)
        except ValidationError as error:
            raise InputError(f"Bad field: {explain(error)}.") from error
        finally:
            await form.close()
    return _respond(fields, finals, seconds, "word" in form.getlist("timestamp_granularities[]"))


async def _read_form(request: Request, service: Service) -> FormData:
    megabytes = service.settings.server.max_upload_mb
    limit = round(megabytes * 1e6)
    too_large = Refusal("too_large", f"Uploads may have {megabytes:g} MB. Compress it, or use /v1/stream.")

    async def body() -> AsyncGenerator[bytes, None]:
        size, chunks = 0, request.stream()
        while chunk := await service.patiently(lambda: anext(chunks, b"")):
            if (size := size + len(chunk)) > limit:
                raise too_large
            yield chunk

    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    parser = MultiPartParser(request.headers, body(), max_files=1)
    parser.spool_max_size = limit  # So that the audio never touches the disk.
    try:
        return await parser.parse()
    except (MultiPartException, FormParserError, KeyError, ClientDisconnect) as error:
        raise InputError("The body must be multipart/form-data, with the audio as `file`.") from error


async def _recognise(
    request: Request, service: Service, recording: Recorded, fields: _Fields, keywords: list[str]
) -> tuple[list[Final], float]:
    finals: list[Final] = []

    async def collect(envelope: Envelope) -> None:
        if isinstance(envelope.event, Final):
            finals.append(envelope.event)

    array, settings = setup(service, recording.channels, fields.model_dump())
    settings = settings.updated({"partials": False})
    if room := service.rooms[fields.room] if fields.room else None:
        await service.vacate(room, None)
    async with service.open(array, recording.rate, recording.channels, settings, collect, room) as session:
        if keywords:
            await session.call(lambda: session.stream.expect(phrases=keywords))
        while len(block := await session.receive(lambda: asyncio.to_thread(recording.read, recording.rate), None)):
            if max(recording.seconds or 0, session.stream.seconds) > MAX_UPLOAD_SECONDS:
                raise Refusal("too_large", f"Uploads may last {MAX_UPLOAD_SECONDS // 3600} hours. Split the file.")
            if await request.is_disconnected():
                raise Refusal("bad_request", "The client has gone.")
            await session.feed(block)
        await session.finish()
        return finals, session.stream.seconds


def _respond(fields: _Fields, finals: list[Final], seconds: float, with_words: bool) -> Response:
    text = " ".join(final.text for final in finals)
    if fields.stream:
        deltas = [{"type": "transcript.text.delta", "delta": " " * bool(n) + f.text} for n, f in enumerate(finals)]
        events = [*deltas, {"type": "transcript.text.done", "text": text}]
        return Response("".join(f"data: {json.dumps(event)}\n\n" for event in events), media_type="text/event-stream")
    if fields.response_format in FORMATS:
        return PlainTextResponse("".join(FORMATS[fields.response_format](finals)))
    body: dict[str, Any] = {"text": text}
    if fields.response_format != "json":
        segment = _diarized if fields.response_format == "diarized_json" else _verbose
        segments = [
            {"start": final.start, "end": final.end, "text": final.text, "azimuth": final.azimuth}
            | segment(number, final)
            for number, final in enumerate(finals)
        ]
        body |= {"task": "transcribe", "language": "english", "duration": seconds, "segments": segments}
    if with_words:
        body["words"] = [word.model_dump() for final in finals for word in final.words]
    return JSONResponse(body)


def _diarized(number: int, final: Final) -> dict[str, Any]:
    return {"type": "transcript.text.segment", "id": str(number), "speaker": str(final.talker)}


def _verbose(number: int, final: Final) -> dict[str, Any]:
    """The fields that describe Whisper's own decoding are there for clients that require them."""
    unused = {"seek": 0, "tokens": [], "temperature": 0.0, "compression_ratio": 1.0, "no_speech_prob": 0.0}
    return {"id": number, "avg_logprob": math.log(max(final.confidence, 1e-3))} | unused
