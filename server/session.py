"""A stream as the event loop sees it. Its work is done in other threads, one call at a time."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Executor
from functools import partial
from typing import TypeVar

from beamscribe.devices import Array, Samples
from beamscribe.server.errors import Refusal
from beamscribe.server.messages import Control, Envelope, Expect, Flush, Mute, Stamper, Status, Steer
from beamscribe.server.metrics import Metrics
from beamscribe.server.rooms import LeftOff, Room
from beamscribe.streaming import Event, Stream
from beamscribe.streaming.events import Final, Notice
from beamscribe.streaming.signals import Monitored
from beamscribe.workflows.live import MAX_LAG
from beamscribe.workflows.record import Recorder

Received = TypeVar("Received")
Deliver = Callable[[Envelope], Awaitable[None]]

_MAX_BACKLOG = 4.0
"""Seconds of speech that may wait for the model before a sender is made to wait too."""

logger = logging.getLogger(__name__)


def idle_refusal(seconds: float) -> Refusal:
    return Refusal("idle", f"Nothing arrived for {seconds:g} s. Send audio or a keep-alive, or close the stream.")


class Session:
    """Made by `Service.open`. Each event goes to the room, if there is one, and to `deliver`."""

    stream: Stream

    def __init__(self, pool: Executor, metrics: Metrics, array: Array | None, deliver: Deliver | None) -> None:
        self._pool, self._metrics, self.array, self._deliver = pool, metrics, array, deliver
        self._loop, self._lock = asyncio.get_running_loop(), asyncio.Lock()
        self._woken, self._progressed = asyncio.Event(), asyncio.Event()
        self._deadline: asyncio.Timeout | None = None
        self._delay: float | None = None
        self.stamp = Stamper()
        self.room: Room | None = None
        self.recorder: Recorder | None = None
        self.ending: Exception | None = None
        self.closed = asyncio.Event()
        self.key: str | None = None
        self.said_until = 0.0
        self.live = self.offline = self._is_skipping = False
        self._lateness = self._skipped = 0.0

    def wake(self) -> None:
        """Called from the scheduler's thread."""
        self._loop.call_soon_threadsafe(self._woken.set)

    async def attend(self) -> None:
        """Hands on the model's results as they come, until cancelled."""
        while True:
            await self._woken.wait()
            self._woken.clear()
            try:
                await self.call(self.stream.poll)
            except Exception as error:  # The task that owns the session deals with it.
                return self.interrupt(error)
            self._progressed.set()

    async def call(self, action: Callable[[], Iterable[Event] | None]) -> None:
        """Run `action` on the stream off the loop, and hand on its events."""
        async with self._lock:
            self.stream.monitor = self._monitor if self.room and self.room.listeners else None
            work = self._loop.run_in_executor(self._pool, self._work, action)
            try:
                await asyncio.shield(work)
            finally:  # Even if this task is cancelled, the stream is in use until then, and its events count.
                envelopes = [self._publish(event) for event in await work]
            if deliver := self._deliver:
                for envelope in envelopes:
                    await deliver(envelope)

    async def announce(self, event: Event) -> None:
        await self.call(lambda: [event])

    async def feed(self, samples: Samples) -> None:
        """Slows a sender who is ahead of the model, so that nothing piles up and nothing is lost.

        A `live` one is skipped from when it is `MAX_LAG` behind until it is on time. Only time that the server
        takes beyond the audio's own length makes it late, so catching up after an outage loses nothing.
        """
        for start in range(0, len(samples), self.stream.rate):
            piece, began = samples[start : start + self.stream.rate], self._loop.time()
            seconds = len(piece) / self.stream.rate
            if self._is_skipping:
                backlog, self._skipped = 0.0, self._skipped + seconds
            else:
                await self._admit_loss()
                await self.call(partial(self.stream.feed, piece))
                backlog = self.stream.backlog
                await self._until(lambda: self.stream.backlog <= _MAX_BACKLOG)
            self._lateness = max(0, self._lateness + self._loop.time() - began - seconds)
            is_overrun = self._is_skipping or self._lateness + backlog > MAX_LAG
            self._is_skipping = self.live and is_overrun and self._lateness > 0

    async def control(self, control: Control) -> None:
        await self._admit_loss()
        match control:
            case Flush():
                await self.call(self.stream.flush)
            case Steer():
                await self.call(lambda: self.stream.steer(**control.model_dump(exclude_unset=True, exclude={"type"})))
            case Expect(grammar=grammar, phrases=phrases):
                await self.call(lambda: self.stream.expect(grammar, phrases))
            case Mute(muted=muted):
                await self.call(lambda: self.stream.mute(muted))

    async def settle(self) -> None:
        """Wait for the finals of all the audio so far."""
        await self._until(lambda: not self.stream.is_waiting)

    async def flush(self) -> None:
        await self._admit_loss()
        await self.call(self.stream.flush)
        await self.settle()

    async def finish(self) -> None:
        await self.flush()
        await self.call(self.stream.finish)

    async def receive(self, arrival: Callable[[], Awaitable[Received]], idle: float | None) -> Received:
        """Wait for the sender. If it is idle or the server stops, its last finals go out before the refusal."""
        if self.ending is None:
            try:
                async with asyncio.timeout(idle) as self._deadline:
                    return await arrival()
            except TimeoutError:
                self.ending = self.ending or idle_refusal(idle or 0)
            finally:
                self._deadline = None
        if isinstance(self.ending, Refusal) and (self.key is None or self.ending.code == "shutting_down"):
            await self.flush()
        raise self.ending

    def interrupt(self, reason: Exception) -> None:
        """Have the owning task raise `reason` when it next waits."""
        self.ending = self.ending or reason
        self._progressed.set()
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(self._loop.time())

    async def wind_up(self) -> None:
        """The sender has gone. A room still gets what was said, unless the sender will send it again."""
        self._deliver = None
        if (self.room or self.recorder) and self.key is None:
            await self.call(self.stream.finish)
        await self.call(self.stream.abandon)

    def left_off(self) -> LeftOff | None:
        if self.key is None:
            return None
        return LeftOff(self.key, self.stream.seconds, self.said_until, self.stream.muted, self.stream.settings)

    def status(self, room: str) -> Status:
        settings = self.stream.settings
        return Status(
            room=room,
            state="offline" if self.offline else "muted" if self.stream.muted else "live",
            positions=self.array.mounted(settings.rotation, settings.upside_down).positions if self.array else None,
            look=settings.look,
            ignore=settings.ignore,
            microphones=[] if self.stream.muted or self.offline else self.stream.levels,
            delay=self._delay,
        )

    async def _admit_loss(self) -> None:
        if skipped := self._skipped:
            self._skipped = 0.0
            await self.call(lambda: self.stream.gap(skipped))

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self.ending and not isinstance(self.ending, Refusal):
                raise self.ending
            self._progressed.clear()
            await self._progressed.wait()

    def _work(self, action: Callable[[], Iterable[Event] | None]) -> list[Event]:
        began, heard = time.thread_time(), self.stream.seconds
        events = list(action() or ())
        self._metrics.front_end.inc(time.thread_time() - began)
        self._metrics.audio.inc(self.stream.seconds - heard)
        return [*events, *self.recorder.note(events)] if self.recorder else events

    def _publish(self, event: Event) -> Envelope:
        if isinstance(event, Final):
            self._delay, self.said_until = (
                round(self.stream.seconds - event.end, 3),
                max(self.said_until, event.end),
            )
            self._metrics.delay.observe(self._delay)
        elif isinstance(event, Notice) and event.type == "warning":
            self._metrics.warnings.labels(event.code).inc()
            if event.code != "bad_control":  # It quotes the client, who could fill the log.
                logger.warning(event.message, extra={"code": event.code, "stream": self.stamp.stream})
        envelope = self.stamp(event)
        if self.room:
            self.room.publish(envelope)
        return envelope

    def _monitor(self, monitored: Monitored) -> None:
        def post() -> None:
            for listener in self.room.listeners if self.room else ():
                listener.post(monitored)

        self._loop.call_soon_threadsafe(post)
