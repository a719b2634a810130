import json
import os
import resource
import socket
import ssl
import subprocess
from urllib.request import Request, urlopen

import pytest
import soundfile
from websockets.sync.client import connect

from beamscribe.devices.demo import SPELLING_SCENE
from beamscribe.server import rooms
from beamscribe.workflows.evaluate import evaluate
from beamscribe.workflows.live import Pump
from beamscribe.workflows.manifest import read_manifest
from support.audio import DATE, ENTER, NUMBER, RATE, SPELLING, STOP, first_sentence, pcm, spelling
from support.programs import BEAMSCRIBE, ROOT, Process, eventually, free_port, need, serving
from support.served import Served, finish, receive, rest, said

STREAM = "/v1/stream?array=circular8"


def until(link, kind):
    messages = [json.loads(link.recv(30))]
    while messages[-1]["type"] != kind:
        messages.append(json.loads(link.recv(30)))
    return messages


def test_a_follower_joins_first_and_sees_every_state(server):
    with server.connect("/v1/rooms/Hall/events") as follower:
        assert receive(follower, "status")["state"] == "offline"
        with server.connect(f"{STREAM}&room=hall") as source:
            assert receive(follower, "status")["state"] == "live"
            with server.connect(f"{STREAM}&room=HALL") as intruder:
                assert rest(intruder)[0]["code"] == "room_in_use"
            follower.send('{"type": "steer", "look": 160}')
            receive(follower, "status", look=160)
            follower.send('{"type": "mute"}')
            receive(follower, "status", state="muted")
            source.send(pcm(spelling()))
            source.send('{"type": "mute", "muted": false}')
            source.send(pcm(spelling()))
            assert said(finish(source)) == said(until(follower, "done")) == f"{DATE} {STOP}"
        receive(follower, "status", state="offline")


def test_since_gives_the_missed_finals_or_admits_a_gap(server, monkeypatch):
    monkeypatch.setattr(rooms, "HISTORY_FINALS", 3)
    with server.connect(f"{STREAM}&room=history") as source:
        source.send(pcm(spelling()))
        first = next(message for message in finish(source) if message["type"] == "final")

    def missed(since):
        with server.connect(f"/v1/rooms/history/events?since={since}&heartbeat=0.1") as link:
            link.recv()
            return [message.get("code") or message["text"] for message in until(link, "status")[:-1]]

    assert missed(f"{first['stream']}:{first['seq']}") == [DATE, ENTER, STOP]
    assert missed(f"{first['stream']}:0") == missed("gone:9") == ["history_gap", DATE, ENTER, STOP]


def test_a_stalled_follower_is_dropped_and_delays_nobody(server):
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
    sock.connect(("127.0.0.1", int(server.address.split(":")[1])))
    with (
        server.connect("/v1/rooms/busy/events", sock=sock, max_queue=1) as stalled,
        server.connect("/v1/rooms/busy/events") as reader,
        server.connect(f"{STREAM}&room=busy") as source,
    ):
        for _ in range(40):
            for _ in range(100):
                source.send(json.dumps({"type": "x" * 300}))
            for _ in range(100):
                receive(reader, "warning")
        messages = rest(stalled)
    assert messages[-1]["code"] == "too_slow"
    assert len(messages) < 3000


def test_a_listener_hears_a_microphone_until_the_room_is_muted(server):
    with (
        server.connect("/v1/rooms/loud/audio?microphone=2") as listener,
        server.connect(f"{STREAM}&room=loud") as source,
    ):
        eventually(lambda: server.service.rooms["loud"].listeners)
        source.send(pcm(spelling()[:2048]))
        assert listener.recv(10) + listener.recv(10) == pcm(spelling()[:2048, 2])
        source.send('{"type": "mute"}')
        source.send(pcm(spelling()))
        finish(source)
        assert len(listener.recv(10)) == 2048  # What muting flushed.
        with pytest.raises(TimeoutError):
            listener.recv(0.2)


def test_a_sender_takes_its_room_back_with_no_doubled_finals(server):
    path = f"{STREAM}&room=porch&key={'k' * 16}"
    with server.connect("/v1/rooms/porch/events") as follower, server.connect(path) as half_open:
        half_open.send(pcm(spelling()[: len(first_sentence()) + RATE * 3 // 2]))
        receive(half_open, "speech_start", utterance=2)
        with server.connect(path) as again:
            again.send(pcm(spelling()))
            finish(again)
        assert said(until(follower, "done")) == SPELLING


def test_a_server_owns_several_arrays(alphadigits, tmp_path):
    soundfile.write(tmp_path / "a.wav", first_sentence(), RATE)
    own = {"file": tmp_path / "a.wav", "array": "circular8"}
    with Served(alphadigits, **own, rooms={"turned": own | {"rotation": 90}}) as server:
        with (
            server.connect("/v1/rooms/default/events") as first,
            server.connect("/v1/rooms/turned/events") as second,
        ):
            assert [round(receive(link, "final")["azimuth"], -1) for link in (first, second)] == [40, 130]
        with server.connect(f"{STREAM}&room=default") as intruder:
            assert rest(intruder)[0]["code"] == "room_in_use"


def test_a_recording_leaves_out_what_was_muted_and_can_be_evaluated(alphadigits, tmp_path):
    with (
        Served(alphadigits, record=tmp_path / "kept") as server,
        server.connect(f"{STREAM}&room=..%5C<b>") as link,
    ):
        for muted in False, True, False:
            link.send(json.dumps({"type": "mute", "muted": muted}))
            link.send(pcm(first_sentence()))
        finish(link)
    results = list(evaluate(alphadigits, read_manifest(tmp_path / "kept/recordings.jsonl"), alphadigits.settings))
    assert [(result.recording.text, result.errors) for result in results] == [(NUMBER, 0)] * 2
    assert all(file.parent.name == "kept" and "<" not in file.name for file in tmp_path.rglob("*.*"))


@pytest.mark.parametrize("cause", ["quota", "disk"])
def test_running_out_of_room_stops_only_the_recording(tmp_path, cause):
    quota = 0.0003 if cause == "quota" else 1
    with serving("--model=alphadigits", "--record", tmp_path, f"--set=record_quota_gb={quota}") as process:
        if cause == "disk":
            resource.prlimit(process.popen.pid, resource.RLIMIT_FSIZE, (300_000, 300_000))
        with connect(f"ws://{process.address}{STREAM}", max_queue=None) as link:
            link.send(pcm(spelling()))
            messages = finish(link)
    assert (said(messages), [m["code"] for m in messages if "code" in m]) == (SPELLING, ["recording_stopped"])
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 600_000


def test_send_and_its_followers_carry_on_through_the_other_replica(tmp_path):
    port, certificate = free_port(), tmp_path / "tls.crt"
    names = "-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"
    key = "-newkey", "rsa:2048", "-nodes", "-keyout", tmp_path / "tls.key"
    subprocess.run(
        [need("openssl"), "req", "-x509", *key, "-out", certificate, *names], check=True, capture_output=True
    )
    environment = os.environ | {"BEAMSCRIBE_SERVER__TOKEN": "shared", "SSL_CERT_FILE": str(certificate)}
    options = {
        "ssl": ssl.create_default_context(cafile=certificate),
        "additional_headers": {"Authorization": "Bearer shared"},
    }
    with (
        serving("--model=alphadigits", env=environment) as one,
        serving("--model=alphadigits", env=environment) as two,
    ):
        config = (ROOT / "docker/nginx.conf").read_text()
        scratch = "".join(
            f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        for old, new in {
            **{"replica-1:8000": one.address, "replica-2:8000": two.address, "8443": f"127.0.0.1:{port}"},
            **{
                "/tmp/": f"{tmp_path}/",
                "/etc/nginx/tls": str(tmp_path),
                "access_log": f"{scratch} access_log",
            },
        }.items():
            config = config.replace(old, new)
        (tmp_path / "nginx.conf").write_text(config)
        events = f"wss://127.0.0.1:{port}/v1/rooms/hall/events"
        send = (
            "send",
            f"wss://127.0.0.1:{port}",
            "--room=hall",
            "--file",
            SPELLING_SCENE,
            "--array=circular8",
            "--json",
        )
        with Process(
            need("nginx"),
            "-e",
            "stderr",
            "-c",
            tmp_path / "nginx.conf",
            "-g",
            "daemon off; master_process off;",
        ):
            eventually(lambda: _is_listening(port))
            with (
                connect(events, max_queue=None, **options) as follower,
                Process(*BEAMSCRIBE, *send, env=environment) as sender,
            ):
                first = receive(follower, "final")
                receive(follower, "partial")
                in_use = [_has_room(process.address) for process in (one, two)].index(True)
                (one, two)[in_use].popen.kill()
                rest(follower)
                with connect(f"{events}?since={first['stream']}:{first['seq']}", max_queue=None, **options) as again:
                    messages = [first, *until(again, "done")]
                sender.until('"done"')
    assert said(messages) == said(map(json.loads, sender.seen)) == SPELLING
    assert "history_gap" in [message.get("code") for message in messages]


def test_a_fault_in_the_servers_own_room_is_logged_and_fails_the_health_check(alphadigits, monkeypatch, caplog):
    monkeypatch.setattr(Pump, "step", lambda pump: 1 / 0)
    with Served(alphadigits, file=SPELLING_SCENE) as server:
        eventually(lambda: server.request("/healthz") == (503, '{"status":"room_failed"}'))
        eventually(lambda: "ZeroDivisionError" in caplog.text)


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _has_room(address):
    with urlopen(Request(f"http://{address}/v1/rooms", headers={"Authorization": "Bearer shared"})) as response:
        return bool(json.load(response))
