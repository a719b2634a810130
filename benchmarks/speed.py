"""Speed, delay and memory, beside peers in the same run. Run it on an idle machine.

SCENES has the five conditions, SPELLED the same for AN4, and AN4 is that corpus's folder. The peers are
nara_wpe, faster-whisper, transformers with torch and librosa, and pocketsphinx.
"""

import asyncio
import contextlib
import io
import os
import socket
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import clients
import numpy as np
import soundfile
import soxr
from common import (
    BEAMSCRIBE,
    CIRCLE,
    RATE,
    cpu_seconds,
    finals_of,
    read,
    recognizer_for,
    row,
    run_parts,
    serving,
    wall_seconds,
)

from beamscribe.devices import Array
from beamscribe.streaming import StreamSettings
from beamscribe.streaming.frontend import FrontEnd
from beamscribe.streaming.recognition.by_frame import FrameTranscriber
from beamscribe.streaming.signals import Audio, Offset, Onset, Routed
from beamscribe.workflows.manifest import read_manifest

CONDITIONS = "quiet", "babble", "appliance", "rival", "turns"


def joined(folder, seconds, condition="quiet", skip=0):
    """A condition's scenes end to end, as int16."""
    files = sorted(folder.glob(f"{condition}-*[0-9].flac"))
    scenes = [read(files[(skip + index) % len(files)], "int16") for index in range(int(seconds // 35) + 1)]
    return np.concatenate(scenes)[: int(seconds * RATE)]


def front_end(options):
    """CPU seconds per second of audio"""
    from nara_wpe.utils import stft
    from nara_wpe.wpe import OnlineWPE

    def cost(samples, array, rate=RATE):
        def work():
            graph = FrontEnd(StreamSettings(), array, rate, samples.shape[1])
            for at in range(0, len(samples), rate // 2):
                list(graph.push(samples[at : at + rate // 2]))

        return cpu_seconds(work) * rate / len(samples)

    recognizer_for("model=alphadigits").warm_up()
    scenes = {name: joined(options.scenes, 40, name) / np.float32(2**15) for name in CONDITIONS}
    ours = float(np.mean([cost(samples, CIRCLE) for samples in scenes.values()]))
    frames, peer = (
        stft(scenes["quiet"][: 8 * RATE].T, 512, 256).transpose(1, 2, 0),
        OnlineWPE(6, 2, 0.9999, channel=8, frequency_bins=257),
    )
    theirs = cpu_seconds(lambda: [peer.step_frame(frame) for frame in frames]) / 8
    row("five conditions", ours, "nara_wpe.OnlineWPE", theirs, "ratio", theirs / ours)
    quiet = scenes["quiet"]
    # Sixteen channels are two seats' worth of eight. They are for timing only.
    sizes = {2: (quiet[:, ::4], Array(positions=CIRCLE.positions[::4])), 8: (quiet, CIRCLE)}
    sizes[16] = np.c_[quiet, np.roll(quiet, 3, axis=0) + 0.3 * scenes["turns"]], Array.preset("uma16")
    for size, (samples, array) in sizes.items():
        row(
            f"{size} microphones at 16 and 48 kHz",
            cost(samples, array),
            cost(soxr.resample(samples, RATE, 48_000), array, 48_000),
        )
    row(
        "2 s and ten times the usual length",
        cost(quiet[3 * RATE : 5 * RATE], CIRCLE),
        cost(np.tile(quiet, (10, 1)), CIRCLE),
    )


def transcribing(options):
    """CPU seconds per second of audio, on one thread; and the converted model against its original"""
    import torch
    from faster_whisper import WhisperModel
    from transformers import AutoProcessor, ParakeetForCTC

    torch.set_num_threads(1)
    recordings = [
        next(r for r in read_manifest(options.scenes / "scenes.jsonl") if r.condition == name) for name in CONDITIONS
    ]
    scenes, recognizer = [read(each.audio) for each in recordings], recognizer_for()
    recognizer.warm_up()
    seconds = sum(map(len, scenes)) / RATE
    ours = cpu_seconds(lambda: [finals_of(recognizer, scene, CIRCLE) for scene in scenes]) / seconds
    row("Beamscribe, 8 channels", ours)
    clips = [
        x[int(u.start * RATE) : int(u.end * RATE), 0]
        for x, r in zip(scenes, recordings, strict=True)
        for u in r.utterances
    ]
    processor = AutoProcessor.from_pretrained("nvidia/parakeet-ctc-0.6b")
    network = ParakeetForCTC.from_pretrained("nvidia/parakeet-ctc-0.6b", dtype=torch.float32)
    originals = []
    with torch.no_grad():
        theirs = cpu_seconds(
            lambda: originals.extend(network(**processor(x, sampling_rate=RATE)).logits[0].argmax(1) for x in clips)
        )
        whole = cpu_seconds(lambda: [network(**processor(x[:, 0], sampling_rate=RATE)) for x in scenes])
    row("transformers, one microphone, the whole file", whole / seconds, "ratio", whole / seconds / ours)
    row("transformers, one microphone, given the boundaries", theirs / seconds, "ratio", theirs / seconds / ours)
    agree = [
        a == b
        for x, best in zip(clips, originals, strict=True)
        for a, b in zip(recognizer.model.job(x).run().argmax(1), best.tolist(), strict=False)
    ]
    row("% of frames with the same best token as the original", 100 * float(np.mean(agree)))
    whisper = WhisperModel(options.whisper, compute_type="int8", cpu_threads=1)
    theirs = cpu_seconds(
        lambda: [list(whisper.transcribe(x[:, 0].copy(), "en", beam_size=1, temperature=0)[0]) for x in scenes]
    )
    row("faster-whisper small int8, greedy, one microphone", theirs / seconds, "ratio", theirs / seconds / ours)


def hmm(options):
    """CPU seconds per second of AN4's test speech, for features, scoring and search"""
    from pocketsphinx import Decoder

    clips, recognizer = (
        [read(each.audio) for each in read_manifest(options.an4 / "test.tsv")],
        recognizer_for("model=alphadigits"),
    )
    recognizer.warm_up()
    transcriber, seconds = (
        FrameTranscriber(recognizer.model, recognizer.language.decoder, recognizer.settings),
        sum(map(len, clips)) / RATE,
    )

    def ours():
        for clip in clips:
            for part in Onset(1), *(Audio(at, clip[at : at + 1024]) for at in range(0, len(clip), 1024)), Offset():
                transcriber.push(Routed(0, part))
                list(transcriber.poll())

    def theirs():
        for clip in clips:
            peer.start_utt()
            peer.process_raw((clip * 2**15).astype("<i2").tobytes(), full_utt=True)
            peer.end_utt()

    with tempfile.TemporaryDirectory() as folder:
        words = list(recognizer.model.lexicon)
        Path(folder, "dict").write_text((options.an4 / "lexicon.txt").read_text())
        unigrams = "".join(f"-2 {word}\n" for word in ["<s>", "</s>", *map(str.upper, words)])
        Path(folder, "lm").write_text(f"\\data\\\nngram 1={len(words) + 2}\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
        peer = Decoder(dict=f"{folder}/dict", lm=f"{folder}/lm", loglevel="FATAL")
    mine, other = cpu_seconds(ours) / seconds, cpu_seconds(theirs) / seconds
    row("alphadigits", mine, "PocketSphinx", other, "ratio", other / mine)


def interfaces(options):
    """wall seconds for 2 s and for a long input, 8 channels, with alphadigits so that the interface shows"""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    small, recognizer, times = ["--model=alphadigits", "--array=circular8"], recognizer_for("model=alphadigits"), {}
    recognizer.warm_up()
    limits = f"--set=server.wyoming=127.0.0.1:{port}", "--set=server.max_upload_mb=1000"
    with serving(*small, *limits) as server, tempfile.TemporaryDirectory() as folder:
        for samples in joined(options.spelled, 5)[3 * RATE :], joined(options.spelled, options.long):
            soundfile.write(buffer := io.BytesIO(), samples, RATE, format="WAV")
            (file := Path(folder, "in.wav")).write_bytes(wav := buffer.getvalue())
            pieces, ws = (
                [samples[at : at + 1600].tobytes() for at in range(0, len(samples), 1600)],
                f"ws://{server.address}",
            )
            command = partial(subprocess.run, check=True, capture_output=True)
            for name, work in {
                "Python API": partial(finals_of, recognizer, samples, CIRCLE),
                "transcribe": partial(command, [*BEAMSCRIBE, "transcribe", file, *small]),
                "enhance": partial(command, [*BEAMSCRIBE, "enhance", file, f"{folder}/out.wav", *small]),
                "WebSocket": partial(asyncio.run, clients.converse(ws + clients.STREAM, [*pieces, '{"type":"end"}'])),
                "Vosk": partial(asyncio.run, clients.converse(ws, [wav[:44], *pieces, '{"eof":1}'])),
                "Deepgram": partial(asyncio.run, clients.converse(f"{ws}/v1/listen?channels=8", [*pieces, b""])),
                "OpenAI": partial(clients.upload, server.address, wav),
                "Wyoming": partial(asyncio.run, clients.wyoming(port, pieces, 8)),
            }.items():
                times.setdefault(name, []).append(wall_seconds(work))
    for name, seconds in times.items():
        row(name, *seconds)


def _percentiles(values):
    return "{:.2f} / {:.2f}".format(*np.percentile(values, [50, 95]))


def delay(options):
    """one live stream: median / 95th percentile of seconds to the final and to a word's first showing"""
    with serving(f"--model={options.model}") as server:
        samples, before = (
            joined(options.scenes if options.model == "parakeet" else options.spelled, options.long),
            server.cpu,
        )
        events = asyncio.run(clients.at_speech_pace(server.address, samples))
        row("cores used", (server.cpu - before) / options.long)
    for name, values in ("final", clients.final_delays(events)), ("word", clients.word_lags(events)):
        row(
            name,
            "all",
            _percentiles(values[:, 1]),
            "by thirds",
            *(_percentiles(part[:, 1]) for part in np.array_split(values, 3)),
        )


def monologue(options):
    """ten minutes with no pause, live: median / 95th percentile of seconds to a word's first showing, by thirds"""
    scene = read_manifest(options.scenes / "scenes.jsonl")[0]
    samples = read(scene.audio, "int16")
    talk = np.concatenate([samples[int(said.start * RATE) : int(said.end * RATE)] for said in scene.utterances])
    with serving() as server:
        events = asyncio.run(clients.at_speech_pace(server.address, np.resize(talk, (600 * RATE, 8))))
        row("cores used", server.cpu / 600, "megabytes", server.megabytes, "done after", events[-1]["arrived"] - 600)
    row(*(_percentiles(part[:, 1]) for part in np.array_split(clients.word_lags(events), 3)))


def capacity(options):
    """several live streams at once: the finals' delay, cores used, and megabytes a stream and in all"""
    folder = options.scenes if options.model == "parakeet" else options.spelled

    async def together(server, count):
        # Each starts at another point, as rooms do not speak in step.
        audio = [np.roll(joined(folder, 45, skip=n), -n * 21_001, axis=0) for n in range(count)]
        before, empty = server.cpu, server.megabytes
        streams = asyncio.gather(*(clients.at_speech_pace(server.address, x, step=1024) for x in audio))
        await asyncio.sleep(42)
        memory = (server.megabytes - empty) / count
        delays = np.concatenate([clients.final_delays(events)[:, 1] for events in await streams])
        row(f"{count} streams", _percentiles(delays), (server.cpu - before) / 45, memory, "in all", server.megabytes)

    for count in map(int, options.streams.split(",")):
        with serving(f"--model={options.model}", f"--set=server.max_streams={count}") as server:
            asyncio.run(together(server, count))


def idling(options):
    """% of a core for a room in which nobody has spoken for a minute"""
    hum = joined(options.scenes, 2.5)

    async def measure(server):
        async with clients.connect(f"ws://{server.address}{clients.STREAM}") as link:
            await link.send(np.tile(hum, (24, 1)).tobytes())
            await asyncio.sleep(4)
            before, began = server.cpu, time.monotonic()
            for number, piece in enumerate(np.split(np.tile(hum, (8, 1)), 200)):
                await asyncio.sleep(began + number / 10 - time.monotonic())
                await link.send(piece.tobytes())
            row("served, in 100 ms messages", 100 * (server.cpu - before) / 20)

    with serving() as server:
        asyncio.run(measure(server))


def starting(options):
    """seconds to start, and megabytes"""
    row(
        "--help",
        min(wall_seconds(partial(subprocess.run, [*BEAMSCRIBE, "--help"], capture_output=True)) for _ in range(3)),
    )
    for model in "parakeet", "alphadigits":
        with contextlib.ExitStack() as stack:
            began, server = time.monotonic(), stack.enter_context(serving(f"--model={model}"))
            row(f"serve {model}", time.monotonic() - began, server.megabytes)
    with tempfile.TemporaryDirectory() as cache:
        fetch = f"from beamscribe.models.parakeet.store import *; obtain('parakeet', Path({cache!r}))"
        child = subprocess.Popen([BEAMSCRIBE[0], "-c", fetch], stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        row("peak of fetching and converting, or of this process if that is more", usage.ru_maxrss / 1e3)


if __name__ == "__main__":
    parts = starting, front_end, transcribing, hmm, interfaces, delay, monologue, capacity, idling
    run_parts(
        __doc__,
        parts,
        scenes=None,
        spelled=None,
        an4=None,
        long=1200.0,
        model="parakeet",
        streams="1,6,9",
        whisper="small",
    )
