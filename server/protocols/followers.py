"""`/v1/rooms`: follow a room's events, steer it, or listen to it."""

import asyncio
import contextlib

from fastapi import APIRouter, WebSocket
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from beamscribe.devices import InputError
from beamscribe.devices.errors import explain
from beamscribe.devices.pcm import encode_s16
from beamscribe.server.errors import Gone, Refusal
from beamscribe.server.link import Link, accept
from beamscribe.server.messages import Auth, KeepAlive, Status, parse_control, stamped
from beamscribe.server.rooms import Mailbox, Room
from beamscribe.server.service import TheService
from beamscribe.server.tasks import until_one_ends
from beamscribe.streaming.signals import Monitored

router = APIRouter()


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    since: str | None = Field(None, pattern=r"^\w{1,64}:\d{1,18}$")
    heartbeat: float = Field(5, ge=0.1, le=60)
    microphone: int | None = Field(None, ge=0)


def _query(socket: WebSocket) -> Query:
    try:
        return Query.model_validate({name: value for name, value in socket.query_params.items() if value})
    except ValidationError as error:
        raise InputError(f"Bad query: {explain(error)}.") from error


@router.get("/v1/rooms")
async def list_rooms(service: TheService) -> list[Status]:
    return [room.status() for room in service.rooms if room.source or room.reserved]


@router.websocket("/v1/rooms/{name}/events")
async def follow(socket: WebSocket, name: str, service: TheService) -> None:
    async with accept(socket) as link:
        query, room = _query(socket), service.rooms[name]
        with service.rooms.join(room.followers) as mailbox:
            mailbox.post(stamped(room.status()))
            if query.since:
                stream, seq = query.since.split(":")
                for text in room.missed(stream, int(seq)):
                    mailbox.post(text)

            async def forward() -> None:
                while True:
                    await link.send(await mailbox.take())

            async def beat() -> None:
                while True:
                    await asyncio.sleep(query.heartbeat)
                    mailbox.post(stamped(room.status()))

            await until_one_ends(forward(), beat(), _obey(link, room, mailbox, socket.scope.get("read_only", False)))


async def _obey(link: Link, room: Room, mailbox: Mailbox[str], read_only: bool) -> None:
    while True:
        message = await link.receive()
        try:
            if isinstance(message, bytes):
                raise InputError("A follower sends no audio. Send it to /v1/stream?room=NAME.")
            if isinstance(control := parse_control(message), Auth | KeepAlive):
                continue
            if read_only or control.type in ("end", "gap"):
                raise Refusal("forbidden", f"This connection may not send `{control.type}` to the room.")
            if room.source is None:
                raise Refusal("room_offline", "The room has no source to control.")
            with contextlib.suppress(Gone):  # The source's own link failed, which is its affair.
                await room.source.control(control)
            room.report()
        except InputError as error:
            mailbox.post(stamped(Refusal("bad_control", str(error)).warning()))
        except Refusal as refusal:
            mailbox.post(stamped(refusal.warning()))


@router.websocket("/v1/rooms/{name}/audio")
async def listen(socket: WebSocket, name: str, service: TheService) -> None:
    """The enhanced beam, or one `microphone`, as 16 kHz s16le mono."""
    async with accept(socket) as link:
        microphone, room = _query(socket).microphone, service.rooms[name]

        async def forward(mailbox: Mailbox[Monitored]) -> None:
            while True:
                beam, microphones = await mailbox.take()
                if microphone is not None and microphone >= microphones.shape[1]:
                    raise InputError(f"The room's microphones are numbered 0 to {microphones.shape[1] - 1}.")
                await link.send(encode_s16(beam if microphone is None else microphones[:, microphone]))

        async def ignore() -> None:
            while True:
                await link.receive()

        with service.rooms.join(room.listeners) as mailbox:
            await until_one_ends(forward(mailbox), ignore())
