"""Clients for the speed and service benchmarks."""

import asyncio
import json
import time
from urllib.request import Request, urlopen

import numpy as np
from common import RATE
from websockets.asyncio.client import connect

STREAM = "/v1/stream?array=circular8"


async def converse(url, messages):
    """Send at full speed, and read until the server closes."""
    async with connect(url, max_queue=None, ping_interval=None) as link:
        for message in messages:
            await link.send(message)
        return [json.loads(reply) async for reply in link]


def upload(address, wav):
    body = b'--a\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n' + wav + b"\r\n--a--\r\n"
    headers = {"Content-Type": "multipart/form-data; boundary=a"}
    with urlopen(Request(f"http://{address}/v1/audio/transcriptions", body, headers)) as response:
        return json.load(response)


async def wyoming(port, pieces, channels):
    from wyoming.audio import AudioChunk, AudioStop
    from wyoming.client import AsyncTcpClient

    async with AsyncTcpClient("127.0.0.1", port) as client:
        for event in *(AudioChunk(RATE, 2, channels, piece) for piece in pieces), AudioStop():
            await client.write_event(event.event())
        return await client.read_event()


async def at_speech_pace(address, samples, query="", step=RATE // 50):
    """The events of int16 audio sent live, each with the stream time at which it `arrived`."""
    async with connect(f"ws://{address}{STREAM}{query}", max_queue=None, ping_interval=None) as link:
        if (first := json.loads(await link.recv()))["type"] != "ready":
            return [first]
        began = time.monotonic()

        async def send():
            for at in range(0, len(samples), step):
                await asyncio.sleep(began + (at + step) / RATE - time.monotonic())
                await link.send(samples[at : at + step].tobytes())
            await link.send('{"type": "end"}')

        sending = asyncio.create_task(send())
        events = [json.loads(text) | {"arrived": time.monotonic() - began} async for text in link]
        await sending
    return events


def final_delays(events):
    """(time of the last word's end, seconds from then to the final) for each final that a pause ended."""
    finals = [event for event in events if event["type"] == "final"]
    return np.array([(final["end"], final["arrived"] - final["end"]) for final in finals]).reshape(-1, 2)


def word_lags(events):
    """(time of a word's end, seconds from then until a result first showed it)."""
    results, lags = {}, []
    for event in (event for event in events if event["type"] in ("partial", "final")):
        results.setdefault(event["utterance"], []).append(event)
        words = [word["word"] for word in event.get("words", [])]
        for index, word in enumerate(event.get("words", [])):
            count = words[: index + 1].count(word["word"])
            first = next(
                each for each in results[event["utterance"]] if each["text"].split().count(word["word"]) >= count
            )
            lags.append((word["end"], first["arrived"] - word["end"]))
    return np.array(lags)
