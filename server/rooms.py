"""Rooms: one source of audio each, and any number of followers."""

import asyncio
import contextlib
from collections import OrderedDict, deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from beamscribe.server.errors import Refusal
from beamscribe.server.messages import Envelope, Status, stamped
from beamscribe.streaming.events import Final, Notice
from beamscribe.streaming.settings import StreamSettings, room_name
from beamscribe.streaming.signals import Monitored

if TYPE_CHECKING:
    from beamscribe.server.session import Session

Item = TypeVar("Item")

HISTORY_FINALS = 200
MAX_ROOMS = 256
_MAILBOX_SIZE = 512


class Mailbox(Generic[Item]):
    """What waits to be sent to one follower. Posting never waits: a follower who falls behind is dropped."""

    def __init__(self) -> None:
        self._items: deque[Item] = deque()
        self._changed = asyncio.Event()
        self._ending: Refusal | None = None

    def post(self, item: Item) -> None:
        if len(self._items) >= _MAILBOX_SIZE:
            self._items.clear()
            self.end(Refusal("too_slow", "You read too slowly and were dropped. Reconnect with `since`."))
        if self._ending is None:
            self._items.append(item)
            self._changed.set()

    def end(self, refusal: Refusal) -> None:
        self._ending = refusal
        self._changed.set()

    async def take(self) -> Item:
        while not self._items:
            if self._ending:
                raise self._ending
            self._changed.clear()
            await self._changed.wait()
        return self._items.popleft()


class LeftOff(NamedTuple):
    """Where a sender's stream ended, for when it comes back with the same key. Times are on its clock."""

    key: str
    heard_until: float
    said_until: float
    muted: bool
    settings: StreamSettings


class Room:
    def __init__(self, name: str) -> None:
        self.name = name
        self.source: Session | None = None
        self.left_off: LeftOff | None = None
        self.reserved = False
        """The server's own device or file is its source."""
        self.followers: set[Mailbox[str]] = set()
        self.listeners: set[Mailbox[Monitored]] = set()
        self._finals: deque[Envelope] = deque()
        self._forgotten: OrderedDict[str, int] = OrderedDict()
        """Recent streams in order, each with the sequence number of the last of its finals to leave."""

    def publish(self, envelope: Envelope) -> None:
        self._forgotten.setdefault(envelope.stream, -1)
        if len(self._forgotten) > HISTORY_FINALS:
            self._forgotten.popitem(last=False)
        if isinstance(envelope.event, Final):
            self._finals.append(envelope)
        if len(self._finals) > HISTORY_FINALS and (old := self._finals.popleft()).stream in self._forgotten:
            self._forgotten[old.stream] = old.seq
        for follower in self.followers:
            follower.post(envelope.text)

    def missed(self, stream: str, seq: int) -> list[str]:
        """The finals after this point, behind a warning if some may be missing."""
        order = {name: index for index, name in enumerate(self._forgotten)}
        since = order.get(stream, -2), seq
        texts = [final.text for final in self._finals if (order.get(final.stream, -1), final.seq) > since]
        lost = (last >= 0 and (order[name], last) > since for name, last in self._forgotten.items())
        if stream in order and not any(lost):
            return texts
        message = "The room's history does not reach back to where you left, so some finals may be missing."
        return [stamped(Notice(type="warning", code="history_gap", message=message)), *texts]

    def status(self) -> Status:
        return self.source.status(self.name) if self.source else Status(room=self.name, state="offline")

    def report(self) -> None:
        """Tell the followers of a change now, ahead of their next heartbeat."""
        text = stamped(self.status())
        for follower in self.followers:
            follower.post(text)

    def dismiss(self, reason: Refusal) -> None:
        for follower in self.followers:
            follower.end(reason)
        for listener in self.listeners:
            listener.end(reason)

    @property
    def is_empty(self) -> bool:
        return not (self.source or self.reserved or self.followers or self.listeners)


class Rooms:
    """A room exists from when it is first named. Past the limit, the longest unused one is forgotten."""

    def __init__(self, max_followers: int) -> None:
        self._rooms: dict[str, Room] = {}
        self._max_followers = max_followers
        self.num_followers = 0

    def __iter__(self) -> Iterator[Room]:
        return iter(self._rooms.values())

    def __getitem__(self, name: str) -> Room:
        name = room_name(name)
        if name not in self._rooms and len(self._rooms) >= MAX_ROOMS:
            if (unused := next((room for room in self if room.is_empty), None)) is None:
                raise Refusal("server_full", f"All {MAX_ROOMS} rooms are in use. Try again later.")
            del self._rooms[unused.name]
        room = self._rooms[name] = self._rooms.pop(name) if name in self._rooms else Room(name)
        return room

    @contextlib.contextmanager
    def join(self, audience: set[Mailbox[Item]]) -> Iterator[Mailbox[Item]]:
        """A place among a room's `followers` or `listeners`."""
        if self.num_followers >= self._max_followers:
            raise Refusal("server_full", f"The server has its {self._max_followers} followers. Try again later.")
        mailbox: Mailbox[Item] = Mailbox()
        audience.add(mailbox)
        self.num_followers += 1
        try:
            yield mailbox
        finally:
            audience.remove(mailbox)
            self.num_followers -= 1
