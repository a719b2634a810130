"""`/v1/stream`: PCM and JSON controls in, events out."""

import secrets
from collections.abc import Mapping
from functools import partial
from typing import Self

from fastapi import APIRouter, WebSocket
from pydantic import BaseModel, ConfigDict, Field, Json, ValidationError

from beamscribe.devices import Array, Encoding, InputError, PcmDecoder
from beamscribe.devices.errors import explain
from beamscribe.devices.pcm import container_of
from beamscribe.models.features import RATE
from beamscribe.server.errors import Refusal
from beamscribe.server.link import Link, accept
from beamscribe.server.messages import End, Lost, parse_control
from beamscribe.server.rooms import LeftOff
from beamscribe.server.service import TheService
from beamscribe.server.session import Session
from beamscribe.streaming.events import Notice, Ready

router = APIRouter()


class Query(BaseModel):
    """Any other parameter is one of the stream's settings."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    array: str | None = Field(None, description="A preset, or the fields of an array file as a JSON object.")
    positions: Json[list[list[float]]] | None = Field(None, description="Any other array: JSON `[[x, y, z], …]`.")
    rate: int = Field(RATE, description="Samples a second.")
    channels: int | None = Field(None, description="By default the array's, or 1.")
    encoding: Encoding = Field("s16le", description="The samples' format.")
    room: str | None = Field(None, description="Publish the events in this room too.")
    key: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9_-]{16,64}$",
        description="A secret with which a sender takes its room back.",
    )
    offset: float = Field(0, ge=0, le=1e9, description="The time of the first sample, for a sender that resumes.")
    live: bool = Field(False, description="Under overload, skip audio with a warning rather than slow the sender.")

    @classmethod
    def parse(cls, parameters: Mapping[str, str]) -> Self:
        try:
            return cls.model_validate({name: value for name, value in parameters.items() if value})
        except ValidationError as error:
            raise InputError(f"Bad query: {explain(error)}.") from error

    def load_array(self) -> Array | None:
        if self.array and self.positions:
            raise InputError("Give `array` or `positions`, not both.")
        if self.positions is not None:
            return Array.parse({"positions": self.positions}, "`positions`")
        if self.array and self.array.startswith("{"):
            try:
                return Array.model_validate_json(self.array)
            except ValidationError as error:
                raise InputError(f"`array` is not a valid array: {explain(error)}.") from error
        return Array.preset(self.array) if self.array else None


@router.websocket("/v1/stream")
async def stream(socket: WebSocket, service: TheService) -> None:
    async with accept(socket) as link:
        ignored = {"ignore": ",".join(socket.query_params.getlist("ignore"))}
        query = Query.parse({**socket.query_params, **ignored})
        array = query.load_array()
        settings = service.defaults_for(array).updated(query.model_extra or {})
        settings.check_live()
        if room := service.rooms[query.room] if query.room else None:
            await service.vacate(room, query.key)
        async with (
            service.place(),
            service.open(
                array, query.rate, query.channels, settings, lambda envelope: link.send(envelope.text), room
            ) as session,
        ):
            session.live = query.live
            link.farewell = lambda refusal: session.stamp(refusal.notice()).text
            await session.announce(Ready(rate=query.rate, channels=session.stream.channels, encoding=query.encoding))
            repeated = await _resume(session, query, room.left_off if room else None)
            await _converse(link, session, query, repeated, service.settings.server.idle_seconds)


async def _resume(session: Session, query: Query, left_off: LeftOff | None) -> int:
    """Carry on from the sender's last stream. Returns how many of the coming samples are already transcribed."""
    session.key, start = query.key, query.offset
    if left_off and query.key and secrets.compare_digest(left_off.key, query.key):
        start = session.said_until = max(start, left_off.said_until)
        await session.call(lambda: session.stream.steer(look=left_off.settings.look, ignore=left_off.settings.ignore))
        await session.call(lambda: session.stream.mute(left_off.muted))
        if start > left_off.heard_until + 0.01:
            message = f"Audio was lost from {left_off.heard_until:.2f} s to {start:.2f} s, while the link was down."
            await session.announce(Notice(type="warning", code="audio_lost", message=message))
    await session.call(lambda: session.stream.skip(start))
    return round((start - query.offset) * query.rate)


async def _converse(link: Link, session: Session, query: Query, repeated: int, idle: float) -> None:
    decoder, began = PcmDecoder(query.encoding, session.stream.channels), False
    while True:
        message = await session.receive(link.receive, idle)
        if isinstance(message, bytes):
            if not began and (container := container_of(message)):
                raise Refusal(
                    "bad_audio",
                    f"This is a {container} file, and the stream takes bare PCM. Send only the samples, "
                    "or post the file to /v1/audio/transcriptions.",
                )
            samples = decoder.decode(message)
            await session.feed(samples[repeated:])
            repeated, began = max(0, repeated - len(samples)), began or bool(message)
            continue
        try:
            if isinstance(control := parse_control(message), End):
                return await session.finish()
            if isinstance(control, Lost):
                lost = control.seconds - repeated / query.rate
                repeated = max(0, round(-lost * query.rate))
                await session.call(partial(session.stream.gap, lost) if lost > 0 else list)
            await session.control(control)
        except InputError as error:
            await session.announce(Refusal("bad_control", str(error)).warning())
