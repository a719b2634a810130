"""A WebSocket with the server's rules for ending it."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable

from fastapi import WebSocket, WebSocketDisconnect

from beamscribe.devices import InputError
from beamscribe.server.errors import Gone, Refusal
from beamscribe.server.messages import stamped

STALL_SECONDS = 20.0

logger = logging.getLogger(__name__)


class Link:
    """`farewell` words a refusal for the peer. Protocols without an error message leave it to the close."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self.farewell: Callable[[Refusal], str | None] = lambda refusal: stamped(refusal.notice())

    async def receive(self) -> str | bytes:
        message = await self._socket.receive()
        if message["type"] == "websocket.disconnect":
            raise Gone
        data: str | bytes = message["bytes"] if message.get("text") is None else message["text"]
        return data

    async def send(self, data: str | bytes) -> None:
        await self._write(self._socket.send_text(data) if isinstance(data, str) else self._socket.send_bytes(data))

    async def close(self, refusal: Refusal | None = None) -> None:
        if refusal is None:
            return await self._write(self._socket.close())
        logger.info("refused", extra={"code": refusal.code})
        if text := self.farewell(refusal):
            await self.send(text)
        reason = f"{refusal.code}: {refusal}".encode()[:123].decode(errors="ignore")
        return await self._write(self._socket.close(refusal.close_code, reason))

    async def _write(self, writing: Awaitable[None]) -> None:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                await writing
        except (WebSocketDisconnect, TimeoutError, RuntimeError) as error:  # RuntimeError: already closed
            raise Gone from error


@contextlib.asynccontextmanager
async def accept(socket: WebSocket) -> AsyncIterator[Link]:
    """Closes normally when the block ends, or with the reason when it raises a refusal or bad input."""
    link = Link(socket)
    with contextlib.suppress(Gone):
        await socket.accept()
        try:
            yield link
        except InputError as error:
            await link.close(Refusal("bad_request", str(error)))
        except Refusal as refusal:
            await link.close(refusal)
        else:
            await link.close()
