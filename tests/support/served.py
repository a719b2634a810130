"""A real server on loopback, in a thread, and a client's side of its sockets."""

import asyncio
import contextlib
import json
import threading
import time
from concurrent.futures import Future
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from websockets import ConnectionClosed
from websockets.sync.client import connect

from beamscribe.server.run import running


class Served(contextlib.AbstractContextManager):
    def __init__(self, recognizer, **changes):
        settings = recognizer.settings.updated(
            {"server.port": 0} | {k.replace("__", "."): v for k, v in changes.items()}
        )
        started = Future()

        async def serve():
            self.loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
            try:
                async with running(settings, recognizer) as server:
                    started.set_result(server)
                    await self._stopping.wait()
            except Exception as error:
                started.set_exception(error)

        self._thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        self._thread.start()
        self.service, self.address, self.token = started.result()

    def __exit__(self, *_):
        if self._thread.is_alive():
            self.loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join(30)
        assert not self._thread.is_alive()

    def connect(self, path, **options):
        return connect(f"ws://{self.address}{path}", **{"max_queue": None} | options)

    def request(self, path, data=None, **headers):
        try:
            response = urlopen(Request(f"http://{self.address}{path}", data, headers), timeout=30)
        except HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()


def receive(link, kind, **fields):
    """The next message of this type that has these fields."""
    deadline = time.monotonic() + 30
    while True:
        message = json.loads(link.recv(deadline - time.monotonic()))
        if message["type"] == kind and fields.items() <= message.items():
            return message


def rest(link):
    """The messages until the socket closes."""
    messages = []
    with contextlib.suppress(ConnectionClosed):
        while True:
            messages.append(json.loads(link.recv(60)))
    return messages


def finish(link):
    link.send('{"type": "end"}')
    return rest(link)


def said(messages):
    return " ".join(message["text"] for message in messages if message["type"] == "final")
