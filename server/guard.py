"""Checks Host, Origin and the token on every request, before any route sees it."""

import asyncio
import base64
import contextlib
import ipaddress
import logging
import os
import secrets
import socket
from urllib.parse import urlsplit

from fastapi import WebSocket
from fastapi.responses import JSONResponse
from platformdirs import user_config_path
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from beamscribe.devices import InputError
from beamscribe.server.errors import Gone, Refusal
from beamscribe.server.link import Link
from beamscribe.server.messages import Auth, parse_control
from beamscribe.streaming.settings import ServerSettings

_OPEN_PATHS = ("/", "/healthz", "/readyz")
_AUTH_SECONDS = 5
_NEEDS_TOKEN = (
    "This server needs its token. Send `Authorization: Bearer TOKEN`, or on a WebSocket make the first "
    'message {"type": "auth", "token": "TOKEN"}.'
)

logger = logging.getLogger(__name__)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


def server_token(settings: ServerSettings) -> str | None:
    """The token to require, if any. Where one is needed and none is set, it is made and kept in a file."""
    if settings.token or (is_loopback(settings.host) and not (settings.token_file or settings.room_tokens)):
        return settings.given_token()
    file = settings.token_file or user_config_path("beamscribe") / "token"
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists():
            with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as private:
                private.write(secrets.token_urlsafe(32) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write a token to {file}: {error.strerror}. Set server.token.") from error
    logger.info("Clients need the token in %s", file)
    return settings.updated({"token_file": file}).given_token()


def _offered_token(headers: Headers) -> str | None:
    """Bearer, Deepgram's Token, or Basic, which is what a password in a URL becomes."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(credentials).decode().partition(":")[2]
    return credentials.strip() or None


def _same(offered: str, token: str) -> bool:
    return secrets.compare_digest(offered.encode(errors="replace"), token.encode())


class Guard:
    """ASGI middleware. It sets `read_only` in the scope of a follower who holds a room's token."""

    def __init__(self, app: ASGIApp, settings: ServerSettings, token: str | None) -> None:
        self._app, self._settings, self._token = app, settings, token
        names = (
            "localhost",
            socket.gethostname(),
            f"{socket.gethostname()}.local",
            settings.host,
            *settings.hosts,
        )
        self._hosts = {name.strip().lower() for name in names}
        self._origins = {origin.strip().lower().rstrip("/") for origin in settings.origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        try:
            self._check_site(headers)
            offered = _offered_token(headers)
            if self._token and offered is None and scope["type"] == "websocket":
                return await self._ask_for_token(scope, receive, send)
            if self._token and not self._is_open(scope):
                self._check_token(scope, offered or "")
        except Refusal as refusal:
            logger.info("refused", extra={"code": refusal.code})
            return await refusal_response(refusal)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _check_site(self, headers: Headers) -> None:
        """A page elsewhere gives itself away by its Origin or, once its name points here, by the Host."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        if name not in self._hosts and _address(name) is None:
            raise Refusal("forbidden", f"This server does not answer to '{host}'. Add it to server.hosts.")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", *self._origins):
            raise Refusal("forbidden", f"Pages from '{origin}' may not connect. Add it to server.origins.")

    def _is_open(self, scope: Scope) -> bool:
        path = scope["path"]
        return scope["type"] == "http" and (path in _OPEN_PATHS or path.startswith("/console/"))

    def _check_token(self, scope: Scope, offered: str) -> None:
        if self._token and _same(offered, self._token):
            return
        for room, token in self._settings.room_tokens.items():
            if _same(offered, token.get_secret_value()) and scope["path"].lower() == f"/v1/rooms/{room}/events":
                scope["read_only"] = True
                return
        raise Refusal("unauthorized", _NEEDS_TOKEN)

    async def _ask_for_token(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Accept the socket to read its first message. The route then finds the handshake already made."""
        websocket = WebSocket(scope, receive, send)
        link, handshake = Link(websocket), [{"type": "websocket.connect"}]

        async def replay() -> Message:
            return handshake.pop() if handshake else await receive()

        async def send_rest(message: Message) -> None:
            if message["type"] != "websocket.accept":
                await send(message)

        with contextlib.suppress(Gone):
            await websocket.accept()
            try:
                async with asyncio.timeout(_AUTH_SECONDS):
                    first = await link.receive()
                control = parse_control(first) if isinstance(first, str) else None
                self._check_token(scope, control.token if isinstance(control, Auth) else "")
            except (TimeoutError, InputError, Refusal):
                return await link.close(Refusal("unauthorized", _NEEDS_TOKEN))
            return await self._app(scope, replay, send_rest)


def refusal_response(refusal: Refusal) -> JSONResponse:
    return JSONResponse({"error": {"code": refusal.code, "message": str(refusal)}}, refusal.status)
