"""The service under strain, and long runs. SCENES has the five conditions, and SPELLED the same for AN4."""

import asyncio
import contextlib
import gc
import json
import re
import socket
import subprocess
import tempfile
import time
from urllib.request import urlopen

import clients
import numpy as np
import psutil
import soundfile
from common import BEAMSCRIBE, CIRCLE, RATE, read, recognizer_for, row, run_parts, serving
from speed import joined

from beamscribe.workflows.evaluate import word_errors
from beamscribe.workflows.manifest import read_manifest


def gauge(server, name):
    with urlopen(f"http://{server.address}/metrics") as response:
        return round(float(re.search(rf"^beamscribe_{name} (.*)", response.read().decode(), re.MULTILINE)[1]))


def followers(options):
    """by thirds of 3 minutes: seconds from a final's last word to a follower (median / worst), and megabytes"""

    async def follow(server, stalled):
        sock = socket.socket()
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096 if stalled else 2**18)
        sock.connect(("127.0.0.1", int(server.address.split(":")[1])))
        return await clients.connect(
            f"ws://{server.address}/v1/rooms/a/events", sock=sock, max_queue=1 if stalled else None, ping_interval=None
        )

    async def arrivals(link):
        times = []
        async for text in link:
            if '"type":"ready"' in text:
                began = time.monotonic()
            elif '"type":"final"' in text:
                times.append(time.monotonic() - began - json.loads(text)["end"])
            elif '"type":"done"' in text:
                break
        return times

    async def measure(server, count, stalled):
        links, memory = [await follow(server, number < stalled) for number in range(count)], []

        async def weigh():
            for _ in range(3):
                await asyncio.sleep(59)
                memory.append(server.megabytes)

        source = clients.at_speech_pace(server.address, joined(options.spelled, 180), "&room=a", step=1024)
        _, _, *delays = await asyncio.gather(source, weigh(), *map(arrivals, links[stalled:]))
        thirds = (f"{np.median(part):.2f} / {part.max():.2f}" for part in np.array_split(np.array(delays), 3, axis=1))
        row(f"{count} followers, {stalled} stalled", *thirds, *memory, "left", gauge(server, "followers"))
        for link in links:
            link.transport.abort()

    for count, stalled in (1, 0), (200, 10):
        with serving("--model=alphadigits") as server:
            asyncio.run(measure(server, count, stalled))


def vanishing(options):
    """after so many streams have vanished at random points: megabytes, threads, open files, open streams"""
    rng, data = np.random.default_rng(0), joined(options.spelled, 4.5)[int(2.8 * RATE) :].tobytes()

    async def vanish(server, number):
        link = await clients.connect(f"ws://{server.address}{clients.STREAM}" + f"&room=r{number}" * (number % 2))
        with contextlib.suppress(Exception):
            await link.send(data[: rng.integers(len(data))])
        await asyncio.sleep(rng.exponential(0.03))
        link.transport.abort()

    async def measure(server):
        for number in range(1, 1201):
            await vanish(server, number)
            if number in (200, 700, 1200):
                await asyncio.sleep(3)
                row(
                    number,
                    server.megabytes,
                    server.process.num_threads(),
                    server.process.num_fds(),
                    gauge(server, "streams"),
                )

    with serving("--model=alphadigits") as server:
        asyncio.run(measure(server))


def overload(options):
    """one live room's worst delay to a final before and during a minute with `streams` more, and its recovery"""
    own = joined(options.scenes, 110)
    crowd = [np.roll(joined(options.scenes, 60, skip=n), -n * 21_001, axis=0) for n in range(options.streams)]

    def report(name, events):
        ends, delays = clients.final_delays(events).T
        late = (ends + delays)[delays > 2].max(initial=75) - 75
        lost = sum(event.get("code") == "audio_lost" for event in events)
        before, during, after = delays[ends < 14].max(), delays.max(), delays[ends > 85].max()
        row(name, before, during, "last late final, seconds after", late, "then", after, "skips", lost)

    async def send(server, samples, after):
        await asyncio.sleep(after)
        return await clients.at_speech_pace(server.address, samples, "&live=true", step=1024)

    async def senders(server):
        return (await asyncio.gather(send(server, own, 0), *(send(server, talk, 15) for talk in crowd)))[0]

    async def follow(server):
        began, events = time.monotonic(), []
        async with clients.connect(f"ws://{server.address}/v1/rooms/r0/events") as link:
            while not events or events[-1]["type"] != "done":
                events.append(json.loads(await link.recv()) | {"arrived": time.monotonic() - began})
        return events

    with serving(f"--set=server.max_streams={options.streams + 1}") as server:
        report("sent over sockets", asyncio.run(senders(server)))
    with tempfile.TemporaryDirectory() as folder:
        for number, samples in enumerate([own, *(np.pad(talk, ((15 * RATE, 0), (0, 0))) for talk in crowd)]):
            soundfile.write(f"{folder}/{number}.wav", samples, RATE)
        rooms = [f"--set=rooms.r{number}.file={folder}/{number}.wav" for number in range(options.streams + 1)]
        with serving(*rooms, *(room.split(".file")[0] + ".array=circular8" for room in rooms)) as server:
            report("the server's own", asyncio.run(follow(server)))


def soak(options):
    """one stream, by quarters of its length: megabytes, WER, and CPU seconds per second"""
    folder = options.scenes if options.model == "parakeet" else options.spelled
    recordings = [each for each in read_manifest(folder / "scenes.jsonl") if each.condition == "quiet"][:4]
    scenes = [read(each.audio)[:, :: 8 // options.microphones] for each in recordings]
    stream = recognizer_for(f"model={options.model}").stream(
        CIRCLE.model_copy(update={"positions": CIRCLE.positions[:: 8 // options.microphones]})
    )
    for quarter in range(1, 5):
        errors, words, began, since = 0, 0, time.process_time(), stream.seconds
        while stream.seconds < options.hours * 900 * quarter:
            for recording, samples in zip(recordings, scenes, strict=True):
                heard = [e.text for x in np.array_split(samples, 50) for e in stream.feed(x) if e.type == "final"]
                errors, words = (
                    errors + word_errors(recording.text, " ".join(heard)),
                    words + len(recording.text.split()),
                )
        gc.collect()
        cost = (time.process_time() - began) / (stream.seconds - since)
        row(
            f"{stream.seconds / 3600:.2f} h",
            f"{psutil.Process().memory_info().rss / 1e6:.1f}",
            100 * errors / words,
            cost,
        )


def long_file(options):
    """megabytes of `transcribe` as it reads 2 hours from a pipe, one microphone"""
    two_minutes = joined(options.spelled, 120)[:, 0].tobytes()
    command = [*BEAMSCRIBE, "transcribe", "-", "--raw=16000:1:s16le", "--model=alphadigits"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as child:
        for minutes in range(2, 121, 2):
            child.stdin.write(two_minutes)
            if minutes in (2, 10, 60, 120):
                time.sleep(3)
                row(f"{minutes} minutes", psutil.Process(child.pid).memory_info().rss / 1e6)


if __name__ == "__main__":
    defaults = {"model": "alphadigits", "hours": 12.0, "microphones": 8, "streams": 19}
    run_parts(__doc__, [followers, vanishing, overload, soak, long_file], scenes=None, spelled=None, **defaults)
