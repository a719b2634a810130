"""What all the protocols share: the model, the rooms, and the count of streams."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from beamscribe.devices import Array
from beamscribe.models.cores import usable_cores
from beamscribe.server.errors import Gone, Refusal
from beamscribe.server.metrics import Metrics, WatchedScheduler
from beamscribe.server.rooms import Room, Rooms
from beamscribe.server.session import Deliver, Received, Session, idle_refusal
from beamscribe.streaming import Recognizer, Settings, StreamSettings
from beamscribe.workflows.record import Archive

DRAIN_SECONDS = 8.0
"""Under the ten seconds that Docker allows a container to stop."""

logger = logging.getLogger(__name__)


class Service:
    recognizer: Recognizer

    def __init__(self, settings: Settings) -> None:
        self.settings, self.defaults = settings, settings.for_stream()
        self.defaults.check_live()
        self.array = settings.load_array()
        self.rooms, self.metrics = Rooms(settings.server.max_followers), Metrics()
        self.archive = Archive(settings.record, settings.record_quota_gb * 1e9) if settings.record else None
        self.scheduler = WatchedScheduler(self.metrics)
        self.ready, self.draining = asyncio.Event(), False
        self.has_lost_a_room = False
        # A thread more than there are cores only fights for the GIL. With one alone, a long call would stall all.
        self._pool = ThreadPoolExecutor(max(2, usable_cores()), "front-end")
        self._sessions: set[Session] = set()
        self._num_streams = 0
        self.metrics.streams.set_function(lambda: self._num_streams)
        self.metrics.followers.set_function(lambda: self.rooms.num_followers)
        self.metrics.backlog.set_function(lambda: sum(session.stream.backlog for session in self._sessions))

    async def load(self, recognizer: Recognizer | None = None) -> None:
        self.recognizer = recognizer or await asyncio.to_thread(Recognizer, self.settings)
        await asyncio.to_thread(self.recognizer.warm_up)
        self.ready.set()

    def defaults_for(self, array: Array | None) -> StreamSettings:
        """The settings of a client's stream. The server's own directions mean nothing without an array."""
        return self.defaults if array else self.defaults.updated({"look": None, "ignore": ()})

    @contextlib.asynccontextmanager
    async def place(self, *, reserved: bool = False) -> AsyncIterator[None]:
        """One of the places for a stream, once the model is ready. A `reserved` one is never refused."""
        await self.ready.wait()
        limit = self.settings.server.max_streams or self.recognizer.model.streams_per_core * usable_cores()
        if self.draining:
            raise Refusal("shutting_down", "The server is stopping. Connect again shortly.")
        if self._num_streams >= limit and not reserved:
            raise Refusal("server_full", f"The server has its {limit} streams. Try later, or raise server.max_streams.")
        self._num_streams += 1
        try:
            yield
        finally:
            self._num_streams -= 1

    @contextlib.asynccontextmanager
    async def open(
        self,
        array: Array | None,
        rate: int,
        channels: int | None,
        settings: StreamSettings,
        deliver: Deliver | None = None,
        room: Room | None = None,
    ) -> AsyncIterator[Session]:
        """A session, for a caller who holds a `place`."""
        session = Session(self._pool, self.metrics, array, deliver)
        session.stream = await asyncio.get_running_loop().run_in_executor(
            self._pool,
            lambda: self.recognizer.stream(
                array, rate, channels, settings=settings, executor=self.scheduler, wake=session.wake
            ),
        )
        with self._registered(session, room):
            attendant = asyncio.create_task(session.attend())
            try:
                yield session
            finally:
                attendant.cancel()
                await asyncio.wait([attendant])
                await session.wind_up()
                if session.recorder:
                    await asyncio.to_thread(session.recorder.close)

    async def patiently(self, arrival: Callable[[], Awaitable[Received]]) -> Received:
        """Wait for a client that has no session yet."""
        try:
            async with asyncio.timeout(idle := self.settings.server.idle_seconds):
                return await arrival()
        except TimeoutError:
            raise idle_refusal(idle) from None

    async def vacate(self, room: Room, key: str | None) -> None:
        """Make sure that a client may be the room's source. Only its own earlier stream gives way to it."""
        if (source := room.source) and key and source.key and secrets.compare_digest(source.key, key):
            source.interrupt(Gone())
            await source.closed.wait()
        if room.source or room.reserved:
            raise Refusal("room_in_use", f"The room '{room.name}' already has a source. Choose another name.")

    async def drain(self) -> None:
        """Refuse new streams, deliver the utterances in progress, and then send the followers away."""
        self.draining = True
        farewell = Refusal("shutting_down", "The server is stopping. Connect again shortly.")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                while self._num_streams:
                    for session in self._sessions:
                        session.interrupt(farewell)
                    await asyncio.sleep(0.02)
                for room in self.rooms:
                    room.dismiss(farewell)
                while self.rooms.num_followers:
                    await asyncio.sleep(0.02)

    def close(self) -> None:
        self.scheduler.close()
        self._pool.shutdown(wait=False)

    @contextlib.contextmanager
    def _registered(self, session: Session, room: Room | None) -> Iterator[None]:
        if room and room.source:
            raise Refusal("room_in_use", f"The room '{room.name}' already has a source. Choose another name.")
        if room:
            room.source, session.room = session, room
            room.report()
        if self.archive:
            name = f"{room.name if room else 'stream'}-{session.stamp.stream}"
            session.recorder = self.archive.recorder(name, session.stream, session.array)
        self._sessions.add(session)
        context = {"stream": session.stamp.stream, "room": room and room.name}
        logger.info("stream opened", extra=context)
        try:
            yield
        finally:
            self._sessions.remove(session)
            if room:
                room.source, room.left_off = None, session.left_off()
                room.report()
            session.closed.set()
            logger.info("stream closed", extra=context | {"seconds": round(session.stream.seconds, 1)})


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
