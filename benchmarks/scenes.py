"""Render hard scenes in the manifest format of `beamscribe evaluate`. Needs pyroomacoustics.

    python benchmarks/scenes.py CORPUS OUT [--only NAME,...] [--takes 3] [--seed 0] [--table FILE]

CORPUS has `read/test.tsv` (audio, speaker, text), `noise/appliances` and `noise/talkers`. The room is
simulated: 6 × 5 × 2.8 m, with a T60 near 0.4 s. Each scene also has its first microphone alone.
"""

import argparse
import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyroomacoustics
import soundfile
from scipy import signal

from beamscribe.devices import Array
from beamscribe.workflows.manifest import read_manifest
from beamscribe.workflows.simulation.rooms import Room
from beamscribe.workflows.simulation.sounds import Sound, at_level

RATE = 16_000
CIRCLE = Array.preset("circular8")
SMALL = Array(positions=[(0.03, 0, 0), (0, 0.03, 0), (-0.03, 0, 0), (0, -0.03, 0)])
CENTRE = np.array([3.1, 2.4, 1.0])
STEP = 6
"""Degrees between the responses that a moving source fades through."""

Course = Callable[[Sound], Sound]


@cache
def response(array: Array, azimuth: float, distance: float = 1.8, turned: float = 0) -> Sound:
    room = pyroomacoustics.ShoeBox([6, 5, 2.8], RATE, materials=pyroomacoustics.Material(0.28), max_order=24)
    room.add_microphone_array((CENTRE + array.mounted(turned).positions).T)
    room.add_source(CENTRE + distance * np.array([np.cos(np.radians(azimuth)), np.sin(np.radians(azimuth)), 0.12]))
    room.compute_rir()
    taps = np.stack([np.pad(each[0], (0, RATE))[: RATE // 2] for each in room.rir], axis=1)
    return (taps / np.linalg.norm(taps) * np.sqrt(taps.shape[1])).astype(np.float32)


class Stage:
    """One scene. Talkers are at 0 dB, over diffuse hum at −20 dB and sensor noise at −40 dB."""

    def __init__(self, corpus: Path, table: Path, seed: int, take: int, seconds: float = 40, array: Array = CIRCLE):
        self.corpus, self.take, self.array, self.rng = corpus, take, array, np.random.default_rng([seed, take])
        self.mix = np.zeros((int(seconds * RATE), len(array.positions)), np.float32)
        self.rows, self.said, self.look, self.loopback = read_manifest(table), [], None, None
        self.seat = float(STEP * self.rng.integers(60))
        self.talkers = self.rng.permutation(sorted({row.utterances[0].speaker for row in self.rows}))

    def add(self, sound: Sound, path: float | Course, turning: bool = False, distance: float = 1.8) -> None:
        """From a fixed azimuth, or from one that is a function of time. If `turning`, the array moves instead."""
        if not callable(path):
            self.mix += signal.oaconvolve(sound[:, None], response(self.array, path, distance), axes=0)[: len(sound)]
            return
        for at in range(0, len(sound) - 1600, 800):
            azimuth = round(path((at + 800) / RATE) / STEP) * STEP % 360
            taps = response(self.array, 0, turned=-azimuth) if turning else response(self.array, azimuth)
            wet = signal.fftconvolve((sound[at : at + 1600] * signal.get_window("hann", 1600))[:, None], taps, axes=0)
            self.mix[at : at + len(wet)] += wet[: len(sound) - at]

    def talk(self, path=None, start=3.0, pause=1.5, talker=0, turning=False, rows=None) -> None:
        path, dry, at = self.seat if path is None else path, np.zeros(len(self.mix), np.float32), int(start * RATE)
        rows = rows or [row for row in self.rows if row.utterances[0].speaker == self.talkers[talker]]
        for row in (rows[index] for index in self.rng.permutation(len(rows))):
            sound = at_level(soundfile.read(row.audio, dtype="float32")[0], 0)
            sound = sound[np.flatnonzero(abs(sound) > 0.3)[0] :] if at == 0 else sound
            if at + len(sound) + RATE < len(dry):
                dry[at : at + len(sound)] = sound
                span = {"start": at / RATE, "end": (at + len(sound)) / RATE}
                self.said.append({"text": row.text, **span, "azimuth": None if callable(path) else path})
                at += len(sound) + int(pause * RATE)
        self.add(dry, path, turning)

    def noise(self, kind: str | None = None, decibels: float = 0) -> Sound:
        """An appliance by name, or by default the take's own; or `talkers`, one after another."""
        files = sorted((self.corpus / "noise" / ("talkers" if kind == "talkers" else "appliances")).iterdir())
        if kind != "talkers":
            files = [file for file in files if file.stem == kind] or [files[self.take % len(files)]]
        sound = np.concatenate([at_level(read(files[index]), 0) for index in self.rng.permutation(len(files))])
        return at_level(np.resize(np.roll(sound, self.rng.integers(len(sound))), len(self.mix)), decibels)

    def surround(self, sources: Sound, decibels: float) -> None:
        self.mix += at_level(Room(self.array, self.rng).diffuse(sources), decibels)

    def save(self, out: Path, name: str, gain: float) -> tuple[dict, dict]:
        self.surround(signal.lfilter([1], [1, -0.95], self.rng.standard_normal(self.mix.T.shape, np.float32)), -20)
        mix, array = self.mix + 0.01 * self.rng.standard_normal(self.mix.shape, np.float32), self.array
        if self.loopback is not None:
            mix, array = np.c_[mix, self.loopback], Array(positions=array.positions, loopback=[mix.shape[1]])
        stem, mix = f"{name}-{self.take}", mix * (gain / np.abs(mix).max())
        soundfile.write(out / f"{stem}.wav", mix, RATE, "PCM_16")
        soundfile.write(out / f"{stem}-one.wav", mix[:, 0], RATE, "PCM_16")
        array.save(out / f"{stem}.toml")
        entry = {"condition": name, "utterances": sorted(self.said, key=lambda said: said["start"])}
        return entry | {"audio": f"{stem}.wav", "array": f"{stem}.toml", "look": self.look}, entry | {
            "audio": f"{stem}-one.wav"
        }


@cache
def read(file: Path) -> Sound:
    return soundfile.read(file, dtype="float32")[0]


def plain(stage: Stage, **talk) -> None:
    stage.talk(**talk)


def with_appliance(stage: Stage, seat: float | None = None, apart: float = 120, decibels: float = 0, **talk) -> None:
    stage.seat = stage.seat if seat is None else seat + 30 * stage.take
    stage.talk(**talk)
    stage.add(stage.noise(decibels=decibels), stage.seat + apart)


def noise_starts(stage: Stage) -> None:
    stage.talk()
    stage.add(stage.noise() * (np.arange(len(stage.mix)) > (stage.said[0]["start"] + 1.5) * RATE), stage.seat + 120)


def noise_moves(stage: Stage) -> None:
    stage.talk()
    stage.add(stage.noise(), lambda time: stage.seat + 180 + 100 * np.sin(time / 5))


def walking(stage: Stage) -> None:
    stage.talk(lambda time: stage.seat + 25 * time)


def turning(stage: Stage) -> None:
    stage.talk(lambda time: 60 * time, turning=True)


def monologue(stage: Stage) -> None:
    stage.talk(start=0.5, pause=0, rows=stage.rows)


def one_word(stage: Stage) -> None:
    rows = [row for row in read_manifest(stage.corpus / "an4/train.tsv") if " " not in row.text]
    with_appliance(stage, decibels=-6, rows=[row for row in rows if row.text != "rubout"], pause=1)


def two_at_once(stage: Stage) -> None:
    stage.talk(pause=0.8)
    stage.talk(stage.seat + 120, start=4, pause=0.8, talker=1)


def playback(stage: Stage, playing: bool = True) -> None:
    """The device's loudspeaker is 25 cm away, 30 ms late, and 10 dB above the talker."""
    stage.talk(start=6, pause=3)
    stage.loopback = stage.noise("talkers", 10) * playing
    stage.add(np.pad(stage.loopback, (480, 0))[: len(stage.mix)], stage.seat + 150, distance=0.25)


def alone(stage: Stage, kind: str) -> None:
    stage.look = stage.seat if kind in ("crowd", "talkers") else None
    if kind == "crowd":
        stage.surround(np.stack([sum(stage.noise("talkers") for _ in range(3)) for _ in range(8)]), -3)
    else:
        stage.add(stage.noise(kind), stage.seat + 120)


SCENES = {
    "first-sample": (partial(plain, start=0), {}),
    "noise-starts": (noise_starts, {}),
    "noise-moves": (noise_moves, {}),
    "walking": (walking, {}),
    "turning": (turning, {}),
    "30-degrees-apart": (partial(with_appliance, seat=22.5, apart=30), {}),
    "monologue": (monologue, {"seconds": 300}),
    "one-word": (one_word, {}),
    "two-at-once": (two_at_once, {}),
    "30-dB-quieter": (with_appliance, {}),
    "linear": (partial(with_appliance, seat=40, apart=55), {"array": Array.preset("lems8")}),
    "small-4": (with_appliance, {"array": SMALL}),
    "playback": (playback, {}),
    "no-playback": (partial(playback, playing=False), {}),
    **{f"interferer{level:+}dB": (partial(with_appliance, decibels=level), {}) for level in (-10, 0, 10)},
    **{
        f"only-{kind}": (partial(alone, kind=kind), {"seconds": 600})
        for kind in ("dishes", "bike", "song", "ringtone", "crowd", "talkers")
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", default=",".join(SCENES))
    parser.add_argument("--takes", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--table", type=Path)
    parser.add_argument("--longest", type=float, default=600, help="seconds")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    entries = []
    for name in options.only.split(","):
        fill, size = SCENES[name]
        for take in range(1 if "seconds" in size else options.takes):
            capped = size | {"seconds": min(size.get("seconds", 40), options.longest)}
            stage = Stage(
                options.corpus, options.table or options.corpus / "read/test.tsv", options.seed, take, **capped
            )
            fill(stage)
            entries.append(stage.save(options.out, name, 0.5 * (10**-1.5 if "quieter" in name else 1)))
    for name, lines in zip(("scenes", "one-microphone"), zip(*entries, strict=True), strict=True):
        (options.out / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    main()
