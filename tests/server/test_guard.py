import json
import logging
import re
import stat

import pytest
from websockets import InvalidStatus

from beamscribe.server.app import ROUTERS
from beamscribe.server.guard import server_token
from beamscribe.streaming.settings import ServerSettings
from support.audio import NUMBER, first_sentence, pcm
from support.served import Served, finish, receive, rest, said

BEARER = {"Authorization": "Bearer sesame"}
ROUTES = [
    (re.sub("{.*}", "hall", route.path), getattr(route, "methods", None)) for each in ROUTERS for route in each.routes
]


@pytest.fixture(scope="module")
def locked(alphadigits):
    extras = {
        "room_tokens": {"hall": "captions"},
        "origins": ["https://friend.example"],
        "hosts": ["speech.example"],
    }
    with Served(alphadigits, server={"token": "sesame", **extras}) as served:
        yield served


@pytest.mark.parametrize(("path", "methods"), [*ROUTES, ("/console/main.js", {"GET"})], ids=str)
def test_every_route_refuses_a_missing_token_and_a_foreign_origin(locked, path, methods):
    def status(**headers):
        if methods:
            return locked.request(path, b"" if "POST" in methods else None, **headers)[0]
        try:
            with locked.connect(path, additional_headers=headers) as link:
                link.send(b"")
                return 401 if receive(link, "error")["code"] == "unauthorized" else 101
        except InvalidStatus as error:
            return error.response.status_code

    is_open = methods and path in ("/", "/healthz", "/readyz", "/console/main.js")
    assert status() == status(Authorization="Bearer guess") == (200 if is_open else 401)
    assert status(Origin="https://elsewhere.example", **BEARER) == status(Origin="null", **BEARER) == 403


def test_a_name_that_was_pointed_here_is_refused_unless_listed(server, locked):
    assert server.request("/", Host="rebound.example")[0] == 403
    assert locked.request("/v1/rooms", Host="speech.example", Origin="https://friend.example", **BEARER)[0] == 200


def test_the_token_may_be_the_first_message_and_no_secret_is_logged(locked, caplog):
    caplog.set_level(logging.INFO, "beamscribe")
    with locked.connect("/v1/stream?array=circular8") as link:
        link.send(json.dumps({"type": "auth", "token": "sesame"}))
        link.send(pcm(first_sentence()))
        assert said(finish(link)) == NUMBER
    logged = str([vars(record) for record in caplog.records])
    assert "stream opened" in logged
    assert not re.search("sesame|four one", logged)


def test_a_rooms_token_only_reads_that_room(locked):
    auth = json.dumps({"type": "auth", "token": "captions"})
    with locked.connect("/v1/rooms/hall/events") as link:
        link.send(auth)
        link.send('{"type": "mute"}')
        assert receive(link, "warning")["code"] == "forbidden"
    for path in "/v1/rooms/other/events", "/v1/rooms/hall/audio", "/v1/stream?room=hall":
        with locked.connect(path) as link:
            link.send(auth)
            assert rest(link)[0]["code"] == "unauthorized"


def test_beyond_loopback_a_private_token_is_made_and_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("beamscribe.server.guard.user_config_path", lambda _: tmp_path)
    assert server_token(ServerSettings()) is None
    token = server_token(ServerSettings(host="0.0.0.0"))
    assert token == server_token(ServerSettings(host="::")) == (tmp_path / "token").read_text().strip()
    assert stat.S_IMODE((tmp_path / "token").stat().st_mode) == 0o600
