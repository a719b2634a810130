"""The server's own devices and files, each the source of a room."""

import asyncio
import contextlib
import logging
from typing import NamedTuple

from beamscribe.devices import Array, LiveSource
from beamscribe.server.errors import Refusal
from beamscribe.server.service import Service
from beamscribe.streaming import Settings
from beamscribe.streaming.events import Ready
from beamscribe.workflows.live import POLL_SECONDS, Pump, open_source

logger = logging.getLogger(__name__)


class OwnRoom(NamedTuple):
    name: str
    settings: Settings
    source: LiveSource
    array: Array | None


def open_rooms(settings: Settings, stack: contextlib.ExitStack) -> list[OwnRoom]:
    """Open every source now, so that a mistake is reported before the model loads."""
    wanted = {"default": settings} if settings.device or settings.file else {}
    for name, room in settings.rooms.items():
        wanted[name] = settings.updated(room.model_dump())
    return [OwnRoom(name, own, *stack.enter_context(open_source(own))) for name, own in wanted.items()]


async def play(service: Service, own: OwnRoom) -> None:
    """Until the source ends or the server stops. A fault fails `/healthz`, so that a supervisor starts it again."""
    try:
        with contextlib.suppress(Refusal):
            await _play(service, own)
    except Exception:
        service.has_lost_a_room = True
        logger.exception("room failed", extra={"room": own.name})


async def _play(service: Service, own: OwnRoom) -> None:
    source, room = own.source, service.rooms[own.name]
    async with (
        service.place(reserved=True),
        service.open(own.array, source.rate, source.channels, own.settings.for_stream(), room=room) as session,
    ):
        await session.announce(Ready(rate=source.rate, channels=source.channels))
        pump = Pump(source, session.stream)
        while not pump.ended and not service.draining:
            await session.call(pump.step)
            if session.ending and not isinstance(session.ending, Refusal):
                raise session.ending
            if session.offline != pump.offline:
                session.offline = pump.offline
                room.report()
            await asyncio.sleep(POLL_SECONDS)
        await session.call(pump.step)
        await session.finish()
