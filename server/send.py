"""The forwarding client: a live source here, recognised by a server elsewhere."""

import asyncio
import contextlib
import json
import secrets
from collections import deque
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from pydantic import TypeAdapter
from websockets import ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException
from websockets.asyncio.client import ClientConnection, connect

from beamscribe.devices import Alert, Array, Gap, InputError, LiveSource
from beamscribe.devices.pcm import encode_s24
from beamscribe.devices.text import read_text
from beamscribe.server.tasks import until_one_ends
from beamscribe.streaming import Event, Settings, StreamSettings
from beamscribe.streaming.events import Done, Final, Notice, Ready
from beamscribe.workflows.live import POLL_SECONDS

BUFFER_SECONDS = 60.0
"""The longest outage that loses nothing."""
_RETRY_SECONDS = 0.5
_SILENCE_SECONDS = 10.0
_PARTING_SECONDS = 10.0
_PASSING = ("server_full", "shutting_down", "idle")
_EVENTS: TypeAdapter[Event] = TypeAdapter(Event)


class _Piece(NamedTuple):
    """Samples `start:end` of the source, as the message that carries them."""

    start: int
    end: int
    message: bytes | str


def _query_of(settings: StreamSettings) -> dict[str, str]:
    """Only what differs from the defaults, so that the server's own settings hold for the rest."""
    query: dict[str, str] = {}
    for name, value in settings.model_dump(exclude_defaults=True).items():
        if isinstance(value, dict):
            query |= {f"{name}.{key}": str(inner) for key, inner in value.items()}
        else:
            query[name] = ",".join(f"{start}:{end}" for start, end in value) if name == "ignore" else str(value)
    return query


def expectation(settings: Settings) -> list[str]:
    """The control that carries the settings' grammar and phrases, if they have either."""
    texts: dict[str, object] = {"grammar": read_text(settings.grammar)} if settings.grammar else {}
    texts |= {"phrases": read_text(settings.phrases).splitlines()} if settings.phrases else {}
    return [json.dumps({"type": "expect", **texts})] if texts else []


class Sender:
    """Keeps the audio since the last final, and sends it again after the link has dropped."""

    def __init__(
        self,
        source: LiveSource,
        array: Array | None,
        settings: StreamSettings,
        address: str,
        room: str,
        token: str | None,
        report: Callable[[Event], None],
    ) -> None:
        self._source, self._report = source, report
        parts = urlsplit(address if "://" in address else f"ws://{address}")
        self._host = parts.netloc.rpartition("@")[2]
        self._url = parts._replace(scheme=parts.scheme.replace("http", "ws"), query="").geturl().rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._query = _query_of(settings) | {
            "room": room,
            "key": secrets.token_urlsafe(16),
            "encoding": "s24le",
            "live": "true",
        }
        self._query |= {"rate": str(source.rate), "channels": str(source.channels)}
        self._query |= {"array": array.model_dump_json(exclude_defaults=True)} if array else {}
        self._pieces: deque[_Piece] = deque()
        self._end = self._said_until = self._num_dropped = 0
        self._changed = asyncio.Event()
        self._ended = self._done = self._is_down = False
        self.first_messages: list[str] = []
        """Controls to send on every connection, ahead of the audio."""

    def stop(self) -> None:
        """Have `run` end once the last finals have come."""
        self._ended = True

    async def run(self) -> None:
        await until_one_ends(self._capture(), self._stay_connected())
        if not self._done:
            raise InputError(f"{self._host} did not answer, so the last audio was not recognised.")

    async def _capture(self) -> None:
        self._source.start()
        while not self._ended and (arrived := self._source.read()) is not None:
            if isinstance(arrived, Alert):
                self._report(Notice(type="warning", code=arrived.code, message=arrived.message))
                self._keep(0, '{"type": "flush"}')
            elif isinstance(arrived, Gap):
                self._keep(
                    round(arrived.seconds * self._source.rate),
                    json.dumps({"type": "gap", "seconds": arrived.seconds}),
                )
            elif len(arrived):
                self._keep(len(arrived), encode_s24(arrived))
            await asyncio.sleep(POLL_SECONDS)
        self._ended = True
        self._changed.set()
        await asyncio.sleep(_PARTING_SECONDS if self._is_down else _PARTING_SECONDS + BUFFER_SECONDS)

    def _keep(self, length: int, message: bytes | str) -> None:
        self._pieces.append(_Piece(self._end, self._end + length, message))
        self._end += length
        while self._pieces[0].end < max(self._said_until, self._end - BUFFER_SECONDS * self._source.rate):
            self._pieces.popleft()
            self._num_dropped += 1
        self._changed.set()

    async def _stay_connected(self) -> None:
        while not self._done:
            try:
                await self._converse()
            except InvalidURI as error:
                raise InputError(f"'{self._host}' is not a server's address, such as ws://host:8000.") from error
            except (OSError, WebSocketException) as error:
                if isinstance(error, InvalidStatus) and (response := error.response).status_code < 500:
                    answer = bytes(response.body).decode(errors="replace")[:400]
                    raise InputError(f"{self._host} refused the stream ({response.status_code}): {answer}") from error
                if not self._is_down:
                    message = (
                        f"No link to {self._host} ({error}). Trying again; {BUFFER_SECONDS:g} s of audio are kept."
                    )
                    self._report(Notice(type="warning", code="link_lost", message=message))
                self._is_down = True
                await asyncio.sleep(_RETRY_SECONDS)

    async def _converse(self) -> None:
        number, start = self._num_dropped, self._pieces[0].start if self._pieces else self._end
        url = f"{self._url}/v1/stream?{urlencode(self._query | {'offset': start / self._source.rate})}"
        options = {
            "ping_interval": 2,
            "ping_timeout": _SILENCE_SECONDS,
            "close_timeout": 1,
            "compression": None,
        }
        async with connect(url, additional_headers=self._headers, **options) as link:  # type: ignore[arg-type]
            await until_one_ends(self._receive(link), self._send(link, number, start))

    async def _send(self, link: ClientConnection, number: int, position: int) -> None:
        with contextlib.suppress(ConnectionClosed):  # `_receive` reads the reason.
            for message in self.first_messages:
                await link.send(message)
            while not self._ended or number < self._num_dropped + len(self._pieces):
                if (index := max(0, number - self._num_dropped)) < len(self._pieces):
                    piece, number = self._pieces[index], self._num_dropped + index + 1
                    if piece.start > position:
                        await link.send(
                            json.dumps({"type": "gap", "seconds": (piece.start - position) / self._source.rate})
                        )
                    await link.send(piece.message)
                    position = piece.end
                    continue
                self._changed.clear()
                try:
                    await asyncio.wait_for(self._changed.wait(), 2)
                except TimeoutError:
                    await link.send('{"type": "keepalive"}')
            await link.send('{"type": "end"}')
        await asyncio.Future()

    async def _receive(self, link: ClientConnection) -> None:
        while not self._done:
            match event := _EVENTS.validate_json(await link.recv()):
                case Notice(type="error") if event.code in _PASSING:
                    raise ConnectionError(event.message)
                case Notice(type="error") | Notice(code="bad_control"):
                    raise InputError(f"{self._host} refused the stream: {event.message}")
                case Ready():
                    self._is_down = False
                case Final():
                    self._said_until = max(self._said_until, round(event.end * self._source.rate))
                case Done():
                    self._done = True
            self._report(event)
