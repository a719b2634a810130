"""Other servers' clients, through their own libraries."""

import asyncio
import json

import numpy as np
import pytest
import soxr
from deepgram import DeepgramClient, DeepgramClientEnvironment
from openai import BadRequestError, OpenAI
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info

from beamscribe.devices.demo import DEMO_SCENE
from support.audio import MEETING, NUMBER, RATE, first_sentence, pcm, run, sentences, text
from support.programs import free_port
from support.served import Served, finish


@pytest.fixture(scope="module")
def ports():
    return free_port(), free_port()


@pytest.fixture(scope="module")
def served(parakeet, ports):
    addresses = {"wyoming": ("127.0.0.1", ports[0]), "wyoming_microphone": ("127.0.0.1", ports[1])}
    with Served(parakeet, server={"token": "key", **addresses}) as server:
        yield server


def mono(rate=RATE):
    return pcm(soxr.resample(0.05 * np.pad(sentences()[0], RATE // 2), RATE, rate))


def chunks(data, size=3200):
    return [data[at : at + size] for at in range(0, len(data), size)]


@pytest.mark.parametrize(
    ("config", "rate"), [(None, 8000), ({"sample_rate": 16000, "phrase_list": [NUMBER, "no", "[unk]"]}, RATE)]
)
def test_vosk_gets_one_reply_to_each_message(served, config, rate):
    with served.connect("/", additional_headers={"Authorization": "Bearer key"}) as link:
        if config:
            link.send(json.dumps({"config": config}))
        replies = [
            json.loads((link.send(message), link.recv(30))[1]) for message in [*chunks(mono(rate)), '{"eof" : 1}']
        ]
    assert [word["word"] for reply in replies for word in reply.get("result", [])] == NUMBER.split()
    assert "partial" in replies[0]
    assert "text" in replies[-1]


def test_deepgram(served):
    http, ws = f"http://{served.address}", f"ws://{served.address}"
    client = DeepgramClient(
        api_key="key",
        environment=DeepgramClientEnvironment(base=http, production=ws, agent=ws, agent_rest=http),
    )
    with client.listen.v1.connect(
        model="nova-3", encoding="linear16", sample_rate=RATE, channels=8, vad_events="true"
    ) as link:
        for chunk in chunks(pcm(first_sentence()[: -RATE * 3 // 4])):
            link.send_media(chunk)
        link.send_keep_alive()
        link.send_finalize()
        link.send_close_stream()
        started, results, metadata = list(link)
    assert (started.type, metadata.type, metadata.channels) == ("SpeechStarted", "Metadata", 8)
    assert (results.channel.alternatives[0].transcript, results.is_final, results.from_finalize) == (
        NUMBER,
        True,
        True,
    )


def test_openai(served):
    create = OpenAI(base_url=f"http://{served.address}/v1", api_key="key").audio.transcriptions.create
    options = {
        "response_format": "verbose_json",
        "timestamp_granularities": ["word"],
        "extra_body": {"array": "circular8"},
    }
    verbose = create(file=DEMO_SCENE, model="whisper-1", **options)
    assert (verbose.text, round(verbose.segments[0].azimuth, -1), verbose.words[0].word) == (
        MEETING,
        40,
        "good",
    )
    assert "kitchen light" in create(file=DEMO_SCENE, model="whisper-1", response_format="srt")
    assert list(create(file=DEMO_SCENE, model="whisper-1", stream=True))[-1].text.startswith("good morning")
    with pytest.raises(BadRequestError, match="not audio"):
        create(file=("a.wav", b"nothing"), model="whisper-1")


@pytest.mark.usefixtures("served")
def test_wyoming_speech_to_text(ports):
    async def converse():
        async with AsyncTcpClient("127.0.0.1", ports[0]) as client:
            await client.write_event(Describe().event())
            info = Info.from_event(await client.read_event())
            audio = [AudioChunk(RATE, 2, 1, chunk) for chunk in chunks(mono())]
            for event in Transcribe(), AudioStart(RATE, 2, 1), *audio, AudioStop():
                await client.write_event(event.event())
            return info.asr[0].models[0].languages, Transcript.from_event(await client.read_event()).text

    assert asyncio.run(converse()) == (["en"], NUMBER)


def test_wyoming_microphone_plays_the_beam(served, ports, parakeet):
    async def record():
        async with AsyncTcpClient("127.0.0.1", ports[1]) as client:
            assert AudioStart.is_type((await client.read_event()).type)
            with served.connect(
                "/v1/stream?array=circular8&room=default", additional_headers={"Authorization": "Token key"}
            ) as link:
                link.send(pcm(first_sentence()))
                finish(link)
            heard = b""
            while len(heard) < 2 * len(first_sentence()) - RATE:
                heard += AudioChunk.from_event(await client.read_event()).audio
            return np.frombuffer(heard, "<i2")

    assert text(run(parakeet, asyncio.run(record()), None)) == NUMBER
