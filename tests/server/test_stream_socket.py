import asyncio
import gc
import json
import subprocess
import sys
import threading
import time
from urllib.parse import urlencode

import jsonschema
import numpy as np
import pytest
from websockets import ConnectionClosed

from beamscribe.devices.demo import SPELLING_SCENE
from beamscribe.server import metrics, session
from beamscribe.streaming import Stream
from support.audio import (
    CIRCLE,
    DATE,
    NUMBER,
    RATE,
    SPELLING,
    STOP,
    finals,
    first_sentence,
    pcm,
    run,
    spelling,
)
from support.programs import ROOT, eventually
from support.served import Served, finish, receive, rest, said

STREAM = "/v1/stream?array=circular8"


def test_the_socket_gives_the_same_finals_as_the_api_in_the_published_schema(server, alphadigits):
    data, schema = pcm(spelling()), json.loads(server.request("/v1/schema")[1])
    with server.connect(STREAM) as link:
        for at in range(0, len(data), 99_999):
            link.send(data[at : at + 99_999])
        messages = finish(link)
    assert (messages[0]["type"], messages[-1]["type"], link.close_code) == ("ready", "done", 1000)
    assert [message["seq"] for message in messages] == list(range(len(messages)))
    assert [m["words"] for m in messages if m["type"] == "final"] == [
        f.model_dump()["words"] for f in finals(run(alphadigits, spelling()))
    ]
    for message in {message["type"]: message for message in messages}.values():
        jsonschema.validate(message, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(messages[-1] | {"type": "final"}, schema)


def test_positions_and_controls(server):
    with server.connect(f"/v1/stream?positions={json.dumps(CIRCLE.positions, separators=(',', ':'))}") as link:
        link.send('{"type": "steer", "look": 160}')
        link.send(pcm(spelling()))
        link.send('{"type": "steer", "look": null}')
        link.send('{"type": "expect", "grammar": "stop"}')
        link.send('{"type": "gap", "seconds": 100}')
        link.send('{"eof": 1}')
        link.send(pcm(spelling()))
        messages = finish(link)
    assert said(messages) == f"{DATE} {STOP} {STOP}"
    assert [message["code"] for message in messages if "code" in message] == ["audio_lost", "bad_control"]
    assert messages[-1]["duration"] == pytest.approx(100 + 2 * len(spelling()) / RATE, abs=0.01)


@pytest.mark.parametrize(
    ("query", "first", "code", "part"),
    [
        ("array=circular8&channels=2", None, "bad_request", "needs 8 channels"),
        (f"array={ROOT}/devices/presets/lems8.toml", None, "bad_request", "not an array preset"),
        ("model=alphadigits", None, "bad_request", "not a known key"),
        ("grammar=README.md", None, "bad_request", "not a known key"),
        ("rate=1000000", None, "bad_request", "Resample"),
        ("channels=33", None, "bad_request", "33 channels"),
        ("", b"RIFF....WAVE", "bad_audio", "WAV file"),
    ],
)
def test_a_refusal_is_typed(server, query, first, code, part):
    with server.connect(f"/v1/stream?{query}") as link:
        if first:
            link.send(first)
        error = rest(link)[-1]
    assert (error["code"], link.close_code) == (code, 1008)
    assert part in error["message"]


@pytest.mark.parametrize(("live", "is_slow", "loses"), [(True, True, True), (True, False, False), (False, True, False)])
def test_only_a_live_sender_on_a_server_that_is_too_slow_loses_audio(server, monkeypatch, live, is_slow, loses):
    feed, data = Stream.feed, pcm(spelling()[: 2 * RATE] if is_slow else spelling())

    def at_half_speed(stream, samples):
        time.sleep(2 * len(samples) / RATE)
        return feed(stream, samples)

    if is_slow:
        monkeypatch.setattr(Stream, "feed", at_half_speed)
        monkeypatch.setattr(session, "MAX_LAG", 0.4)
    with server.connect(f"{STREAM}&live={live}") as link:
        for at in range(0, len(data), 25_600):
            link.send(data[at : at + 25_600])
        messages = finish(link)
    assert {message["code"] for message in messages if "code" in message} == ({"audio_lost"} if loses else set())
    assert messages[-1]["duration"] == pytest.approx(len(data) / 16 / RATE, abs=1e-3)


def test_limits_on_streams_idleness_and_size(alphadigits):
    with Served(alphadigits, server__max_streams=1, server__idle_seconds=1.5, server__max_upload_mb=0.01) as small:
        with small.connect(STREAM) as first:
            receive(first, "ready")
            with small.connect(STREAM) as second:
                assert (rest(second)[0]["code"], second.close_code) == ("server_full", 1013)
            first.send(pcm(first_sentence()[: -RATE * 3 // 4]))
            messages = rest(first)
        assert (said(messages), messages[-1]["code"]) == (NUMBER, "idle")
        assert small.request("/v1/audio/transcriptions", bytes(20_000))[0] == 413


def test_stopping_delivers_the_utterance_in_progress(alphadigits):
    with Served(alphadigits) as server, server.connect(STREAM) as link:
        link.send(pcm(first_sentence()[: -RATE * 3 // 4]))
        receive(link, "partial")
        server.__exit__()
        assert (said(rest(link)), link.close_code) == (NUMBER, 1012)


def test_health_readiness_and_metrics(server, monkeypatch):
    assert [server.request(path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
    assert 'beamscribe_busy_seconds_total{stage="front_end"}' in server.request("/metrics")[1]

    class Hung:
        released = threading.Event()
        run, cancel = released.wait, released.set

    monkeypatch.setattr(metrics, "HUNG_SECONDS", 0.1)
    server.service.scheduler.submit(Hung(), required=True, on_done=lambda: None)
    eventually(lambda: server.request("/healthz")[0] == 503)
    Hung.released.set()
    eventually(lambda: server.request("/healthz")[0] == 200)


def test_streams_that_vanish_leave_nothing_behind(alphadigits):
    rng, data = np.random.default_rng(0), pcm(spelling()[RATE // 2 : 2 * RATE])
    streams = lambda: sum(type(each) is Stream for each in (gc.collect(), gc.get_objects())[1])  # noqa: E731
    with Served(alphadigits) as server:
        before = streams(), len(asyncio.all_tasks(server.loop)), threading.active_count()
        for number in range(60):
            with server.connect(STREAM + f"&room=r{number}" * (number % 2), close_timeout=0) as link:
                if rng.random() < 0.7:
                    link.send(data[: rng.integers(len(data))])
                if rng.random() < 0.5:
                    link.recv()
                link.socket.shutdown(2)
        eventually(lambda: (streams(), len(asyncio.all_tasks(server.loop))) == before[:2])
        eventually(lambda: threading.active_count() <= before[2] + server.service._pool._max_workers)


def test_fuzzing_gives_no_fault_and_disturbs_no_neighbour(server, caplog):
    rng = np.random.default_rng(0)
    keys = (
        "array positions rate channels encoding look ignore room key offset talkers endpoint endpoint.pause search.beam"
    )
    keys += (
        " since heartbeat microphone sample_rate endpointing keyterm seconds grammar phrases muted config alternatives"
    )
    values = [
        "",
        "0",
        "-1",
        "8",
        "1e400",
        "nan",
        "9" * 400,
        "circular8",
        "[[0,0,0]]",
        "[" * 900,
        "{",
        "{}",
        "../x",
        "\0",
        "é<b>",
        "1:2",
    ]
    types = ["auth", "flush", "steer", "mute", "expect", "gap", "KeepAlive", "Finalize", 7, None]
    objects = [
        *values,
        None,
        True,
        1e308,
        -5,
        0.1,
        [],
        [[1, 2]],
        ["\ud800"],
        {"sample_rate": 1e5},
        {"phrase_list": ["<"]},
    ]

    def pick(options):
        return options[rng.integers(len(options))]

    with server.connect(STREAM) as neighbour:
        for piece in np.array_split(spelling(), 150):
            neighbour.send(pcm(piece))
            query = urlencode({pick(keys.split()): pick(values) for _ in range(rng.integers(3))})
            path = pick(["/v1/stream", "/v1/stream", "/", "/v1/listen", "/v1/rooms/x/events", "/v1/rooms/%00/audio"])
            with server.connect(f"{path}?{query}") as link:
                try:
                    for _ in range(4):
                        control = json.dumps({"type": pick(types), pick(keys.split()): pick(objects)})
                        link.send(
                            pick(
                                [
                                    control,
                                    control,
                                    pick(values),
                                    rng.bytes(rng.integers(5000)),
                                    b"RIFF" + rng.bytes(60),
                                ]
                            )
                        )
                    link.recv(0.02)
                except (ConnectionClosed, TimeoutError):
                    pass
            assert link.close_code not in (1006, 1011)
            kind = pick(["multipart/form-data; boundary=a", "multipart/form-data", "text/plain"])
            body = b'--a\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n' + pick(
                [b"", b"RIFF", b"fLaC", b"0000ftyp"]
            )
            body = (body + rng.bytes(50) + b"\r\n--a--\r\n")[: rng.integers(300)]
            assert server.request(f"/v1/audio/transcriptions?{query}", body, **{"Content-Type": kind})[0] in (
                400,
                503,
            )
        assert said(finish(neighbour)) == SPELLING
    assert not [record for record in caplog.records if record.exc_info]


def test_the_python_example(server):
    command = [
        sys.executable,
        ROOT / "examples/client.py",
        f"ws://{server.address}",
        SPELLING_SCENE,
        "circular8",
    ]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert " ".join(line.split(" ", 1)[1] for line in lines) == SPELLING
