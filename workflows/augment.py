"""Copies of aligned speech as other talkers, rooms and microphones would have made it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import soxr
from numpy.random import Generator
from scipy import signal

from beamscribe.devices import Array
from beamscribe.models.features import HOP, RATE
from beamscribe.models.hmm.parts import SILENCE
from beamscribe.models.hmm.training import Speech
from beamscribe.streaming import StreamSettings
from beamscribe.workflows.enhance import enhanced
from beamscribe.workflows.simulation import sounds
from beamscribe.workflows.simulation.rooms import LEAD, Room, random_array
from beamscribe.workflows.simulation.sounds import Sound, at_level

_SCENE_SECONDS = 60
_BEFORE, _AFTER, _LEAD_IN = 25, 25, 200
"""Frames kept round each utterance, as endpointing would, and frames before a scene's first."""


def scenes_of(corpus: Sequence[Speech]) -> Iterator[list[Speech]]:
    """Runs of one talker's utterances, up to about a minute each."""
    for _, utterances in groupby(corpus, lambda speech: speech.talker):
        scene: list[Speech] = []
        for speech in utterances:
            if sum(len(each.samples) for each in scene) > _SCENE_SECONDS * RATE:
                yield scene
                scene = []
            scene.append(speech)
        yield scene


def _one_of(choices: Sequence[Sound], rng: Generator) -> Sound:
    return choices[int(rng.integers(len(choices)))]


def _at_speed(speech: Speech, speed: float) -> Speech:
    """Faster is higher too, like a smaller talker."""
    samples = soxr.resample(speech.samples, RATE * speed, RATE, "MQ")
    frames = np.minimum((np.arange(len(samples) // HOP) + 0.5) * speed, len(speech.symbols) - 1).astype(int)
    return speech._replace(samples=samples[: len(frames) * HOP], symbols=speech.symbols[frames])


def with_flat_noise(scene: Sequence[Speech], seed: int) -> list[Speech]:
    """Each utterance in white noise, from 2 to 20 dB below it."""
    rng, noisy = np.random.default_rng(seed), []
    for speech in scene:
        noise = at_level(rng.standard_normal(len(speech.samples), np.float32), -2 * int(rng.integers(1, 11)))
        samples = (at_level(speech.samples, 0) + noise).astype(np.float32)
        noisy.append(speech._replace(samples=samples, talker=f"{speech.talker} {seed}"))
    return noisy


@dataclass
class Augmenter:
    """`voices` make crowds and rivals. Without `responses`, (samples, microphones), rooms are simulated."""

    voices: Sequence[Sound]
    array: Array | None = None
    settings: StreamSettings = field(default_factory=StreamSettings)
    responses: Sequence[Sound] = ()
    noises: Sequence[Sound] = ()

    def near(self, scene: Sequence[Speech], seed: int) -> list[Speech]:
        """Another talker at another microphone, perhaps with a little echo and noise."""
        rng = np.random.default_rng(seed)
        dry, placed = self._lay_out(scene, rng)
        sound = at_level(sounds.in_room(rng, dry, wettest=-4) if rng.random() < 0.4 else dry, 0)
        noise = self._babble(rng, len(dry), 6) if rng.random() < 0.3 else self._noise(rng, len(dry))
        noise = at_level(noise, rng.uniform(-45, -8))
        return self._cut(sounds.coloured(rng, sound + noise, 3), placed, seed)

    def far(self, scene: Sequence[Speech], seed: int) -> list[Speech]:
        """Across a noisy room, and through the front end."""
        rng = np.random.default_rng(seed)
        dry, placed = self._lay_out(scene, rng)
        array = self.array or random_array(rng, (4, 6, 8, 8, 8))
        room, azimuth, kind = Room(array, rng), rng.uniform(0, 360), rng.random()

        def heard(sound: Sound, azimuth: float, decibels: float) -> Sound:
            response = _one_of(self.responses, rng) if self.responses else room.response(azimuth)[0]
            lead = int(np.abs(response).max(1).argmax()) if self.responses else LEAD
            wet = signal.oaconvolve(sound[:, None].astype(np.float32), response, axes=0)
            return at_level(wet[lead : lead + len(dry)], decibels)

        mix = heard(sounds.coloured(rng, dry, 2), azimuth, -2)
        length, size = mix.shape
        hum = signal.lfilter([1], [1, -rng.uniform(0.5, 0.98)], rng.standard_normal((size, length), np.float32))
        around = at_level(hum, rng.uniform(-30, -12))
        if kind < 0.4:
            around = around + at_level(
                np.stack([self._babble(rng, length, 3) for _ in range(size)]), rng.uniform(-10, -2)
            )
        elif kind < 0.8:
            other = self._babble(rng, length, 1) if kind < 0.55 else self._noise(rng, length)
            mix += heard(other, azimuth + rng.uniform(50, 310), rng.uniform(-10, 0 if kind < 0.55 else 4))
        mix += room.diffuse(around) if size == len(array.positions) else around.T
        mix += at_level(rng.standard_normal(mix.shape, np.float32), rng.uniform(-48, -32))
        known = self.array if self.responses else array
        known = known and Array(positions=known.positions)
        settings = self.settings.updated(
            {
                "look": None if self.responses or size == 1 else azimuth,
                "ignore": (),
                "rotation": 0,
                "upside_down": False,
            }
        )
        return self._cut(
            np.concatenate(list(enhanced([mix.astype(np.float32)], known, RATE, size, settings))),
            placed,
            seed,
        )

    def _lay_out(self, scene: Sequence[Speech], rng: Generator) -> tuple[Sound, list[tuple[int, Speech]]]:
        speed, at, placed = float(np.exp(rng.uniform(-0.12, 0.12))), _LEAD_IN, []
        for index in rng.permutation(len(scene)):
            placed.append((at, speech := _at_speed(scene[index], speed)))
            at += len(speech.symbols) + _AFTER + int(rng.integers(_BEFORE, 3 * _BEFORE))
        dry = np.zeros(at * HOP, np.float32)
        for start, speech in placed:
            dry[start * HOP :][: len(speech.samples)] = at_level(
                speech.samples - speech.samples.mean(), rng.uniform(-2, 2)
            )
        return dry, placed

    def _cut(self, sound: Sound, placed: list[tuple[int, Speech]], seed: int) -> list[Speech]:
        cut = []
        for start, speech in placed:
            symbols = np.pad(speech.symbols, (_BEFORE, _AFTER), constant_values=SILENCE)
            spoken = np.flatnonzero(symbols != SILENCE)
            first, last = (max(0, spoken[0] - 2 * _BEFORE), spoken[-1] + 2 * _AFTER) if len(spoken) else (0, None)
            samples = sound[(start - _BEFORE + first) * HOP :][: len(symbols[first:last]) * HOP].astype(np.float32)
            cut.append(Speech(samples, f"{speech.talker} {seed}", speech.words, symbols[first:last]))
        return cut

    def _babble(self, rng: Generator, length: int, count: int) -> Sound:
        def voice() -> Sound:
            pieces: list[Sound] = []
            while sum(map(len, pieces)) < length:
                pieces.append(at_level(_one_of(self.voices, rng), 0))
            return np.concatenate(pieces)[-length:]

        return np.asarray(np.sum([voice() for _ in range(count)], axis=0))

    def _noise(self, rng: Generator, length: int) -> Sound:
        if self.noises:
            sound = _one_of(self.noises, rng)
            return np.resize(np.roll(sound, rng.integers(len(sound))), length)
        make = (sounds.hiss, sounds.hiss, sounds.motor, sounds.clatter)[rng.integers(4)]
        return sounds.coloured(rng, np.resize(make(rng, min(length, 10 * RATE)), length), 6)
