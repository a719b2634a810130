"""The service under strain, and long runs. SCENES has the five conditions, and SPELLED the same for AN4."""

import asyncio
import contextlib
import gc
import json
import socket
import subprocess
import time

import clients
import numpy as np
import psutil
from common import BEAMSCRIBE, CIRCLE, RATE, read, recognizer_for, row, run_parts, serving
from speed import joined

from beamscribe.workflows.evaluate import word_errors
from beamscribe.workflows.manifest import read_manifest


def followers(options):
    """seconds from a final's last word until a follower has it (median, worst), and megabytes before and after"""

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
        links, before = [await follow(server, number < stalled) for number in range(count)], server.megabytes
        source = clients.at_speech_pace(server.address, joined(options.spelled, 40), "&room=a")
        _, *delays = await asyncio.gather(source, *map(arrivals, links[stalled:]))
        row(
            f"{count} followers, {stalled} stalled",
            float(np.median(delays)),
            float(np.max(delays)),
            before,
            server.megabytes,
        )
        for link in links:
            link.transport.abort()

    with serving("--model=alphadigits") as server:
        for count, stalled in (1, 0), (200, 10):
            asyncio.run(measure(server, count, stalled))


def vanishing(options):
    """after so many streams have vanished at random points: megabytes, threads, open files"""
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
                row(number, server.megabytes, server.process.num_threads(), server.process.num_fds())

    with serving("--model=alphadigits") as server:
        asyncio.run(measure(server))


def overload(options):
    """one stream's delay to its finals, before, during and after a minute with far too many others"""
    others = int(options.streams)

    async def crowd(server, number):
        await asyncio.sleep(15)
        talk = np.roll(joined(options.scenes, 60, skip=number), -number * 21_001, axis=0)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(clients.at_speech_pace(server.address, talk, step=1024), 60)

    async def measure(server):
        own = clients.at_speech_pace(server.address, joined(options.scenes, 105))
        delays = clients.final_delays((await asyncio.gather(own, *(crowd(server, n) for n in range(others))))[0])
        for name, start, end in ("before", 0, 14), ("during", 15, 75), ("0 to 10 s after", 75, 85), ("later", 85, 105):
            row(name, "worst", float(delays[(delays[:, 0] >= start) & (delays[:, 0] < end), 1].max(initial=0)))

    with serving(f"--set=server.max_streams={others + 1}") as server:
        asyncio.run(measure(server))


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
    """peak megabytes of `transcribe` on 2 minutes and on 2 hours from a pipe, one microphone"""
    two_minutes = joined(options.spelled, 120)[:, 0].tobytes()
    for repeats in 1, 60:
        command = [*BEAMSCRIBE, "transcribe", "-", "--raw=16000:1:s16le", "--model=alphadigits"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as child:
            peak = max(
                (child.stdin.write(two_minutes), psutil.Process(child.pid).memory_info().rss)[1] for _ in range(repeats)
            )
        row(f"{2 * repeats} minutes", peak / 1e6)


if __name__ == "__main__":
    defaults = {"model": "alphadigits", "hours": 12.0, "microphones": 8, "streams": 16}
    run_parts(__doc__, [followers, vanishing, overload, soak, long_file], scenes=None, spelled=None, **defaults)
