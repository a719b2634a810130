"""Starts and stops the server."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple

import uvicorn
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from beamscribe.devices import InputError
from beamscribe.server.app import create_app
from beamscribe.server.guard import server_token
from beamscribe.server.service import Service
from beamscribe.server.sources import open_rooms, play
from beamscribe.streaming import Recognizer, Settings

MAX_MESSAGE_BYTES = 32 * 2**20
_SEND_BUFFER_BYTES = 2**18


class Running(NamedTuple):
    service: Service
    address: str
    """`host:port`, as a client on this machine would write it."""
    token: str | None


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the caller's: uvicorn would close the sockets before the last finals."""
        yield


class _WebSocket(WebSocketsSansIOProtocol):
    async def run_asgi(self) -> None:
        """A peer that never reads would keep its closing socket open for ever."""
        await super().run_asgi()
        if self.transport.get_write_buffer_size():
            self.loop.call_later(self.close_timeout, self._give_up)

    def _give_up(self) -> None:
        if self.transport.get_write_buffer_size():
            self.transport.abort()


@contextlib.contextmanager
def _listening_on(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Choose another address or port."
        ) from error


async def _start_wyoming(service: Service, stack: contextlib.ExitStack) -> None:
    settings = service.settings.server
    if not (settings.wyoming or settings.wyoming_microphone):
        return
    try:
        from beamscribe.server.protocols import wyoming
    except ImportError as error:
        raise InputError("Wyoming needs its library. Run `pip install wyoming`.") from error
    for address, handler in (
        (settings.wyoming, wyoming.speech_to_text),
        (settings.wyoming_microphone, wyoming.microphone),
    ):
        if address:
            with _listening_on(*address):
                stack.callback((await wyoming.listen(service, handler, *address)).close)


@contextlib.asynccontextmanager
async def running(settings: Settings, recognizer: Recognizer | None = None) -> AsyncIterator[Running]:
    """A server that is ready. It answers `/healthz` while the model loads, and drains when the block ends."""
    host, port = settings.server.host, settings.server.port
    with contextlib.ExitStack() as stack:
        service, token = (
            stack.enter_context(contextlib.closing(Service(settings))),
            server_token(settings.server),
        )
        with _listening_on(host, port):
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = stack.enter_context(socket.create_server((host, port), family=family, backlog=2048))
        # Accepted sockets inherit these. A small buffer shows a stalled reader soon.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        own_rooms = open_rooms(settings, stack)
        for own in own_rooms:
            service.rooms[own.name].reserved = True
        await _start_wyoming(service, stack)
        config = uvicorn.Config(
            create_app(service, token),
            ws=_WebSocket,
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # A fast sender's pong waits behind its audio.
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,
            timeout_graceful_shutdown=1,
        )
        server = _Server(config)
        tasks = [asyncio.create_task(server.serve([listener]))]
        try:
            await service.load(recognizer)
            tasks += [asyncio.create_task(play(service, own)) for own in own_rooms]
            local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            yield Running(service, f"{f'[{local}]' if ':' in local else local}:{listener.getsockname()[1]}", token)
        finally:
            await service.drain()
            server.should_exit = True
            await asyncio.gather(*tasks)
