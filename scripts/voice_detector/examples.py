"""Training examples: what the front end shows the detector in simulated scenes, and the right answers."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from music import Band, sung
from numpy.random import Generator
from scipy import fft, ndimage, signal

from beamscribe.models.features import RATE
from beamscribe.models.voice.features import FRAMES_PER_STEP, NUM_CUES, Features, array_traits, band_power
from beamscribe.streaming.enhancement.beamformers import Mpdr
from beamscribe.streaming.enhancement.wpe import Wpe
from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spatial.cues import Views
from beamscribe.streaming.spatial.geometry import Geometry, steering_vectors
from beamscribe.streaming.spectral.algebra import identity, project
from beamscribe.streaming.spectral.stft import BLOCK, HOP, NUM_BINS, power
from beamscribe.workflows.simulation import sounds
from beamscribe.workflows.simulation.rooms import LEAD, Room, random_array
from beamscribe.workflows.simulation.sounds import Sound, at_level

STEPS = 192
LENGTH = STEPS * BLOCK
_EARLY = LEAD + 512


class Example(NamedTuple):
    """One beam through one scene. `wanted` and `heard` are band amplitudes to the power 0.6."""

    features: np.ndarray
    traits: np.ndarray
    voice: np.ndarray
    weight: np.ndarray
    wanted: np.ndarray | None = None
    heard: np.ndarray | None = None


def spectra_of(sound: Sound) -> np.ndarray:
    """(steps, frames, microphones, bins), as the front end's analysis gives them."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(sound, ((HOP, 0), (0, 0))), 2 * HOP, axis=0)[::HOP]
    spectra = fft.rfft(frames.astype(np.float32) * np.sin(np.pi * np.arange(512, dtype=np.float32) / 512))
    return np.ascontiguousarray(spectra).reshape(STEPS, FRAMES_PER_STEP, -1, NUM_BINS)


def through(response: Sound, sound: Sound) -> Sound:
    return signal.fftconvolve(sound[:, None].astype(np.float32), response, axes=0)[:LENGTH]


def example(cues: list, traits: np.ndarray, voice: np.ndarray, weight: np.ndarray, wanted: list | None) -> Example:
    describe = Features()
    features = np.stack([describe(step) for step in cues]).astype(np.float16)
    if wanted is None:
        return Example(features, traits, voice, weight)
    heard = np.stack(cues)[:, 0]
    scale = heard.mean((0, 1)) ** 0.7 * heard.mean() ** 0.3 + 1e-20
    pair = [((np.minimum(bands, heard) / scale) ** 0.3).astype(np.float16) for bands in (np.stack(wanted), heard)]
    return Example(features, traits, voice, weight, *pair)


class Studio:
    def __init__(self, folders: list[Path], soundfont: Path, rng: Generator) -> None:
        self.rng, self._band = rng, Band(soundfont, rng)
        self._speech = [[soundfile.read(f, dtype="float32")[0] for f in sorted(d.rglob("*.flac"))] for d in folders]

    def recording(self) -> Sound:
        """At a random speed. The first folder gives most of them."""
        rng = self.rng
        pool = self._speech[0 if rng.random() < 0.6 else rng.integers(len(self._speech))]
        dry = pool[rng.integers(len(pool))]
        return at_level(soxr.resample(dry - dry.mean(), RATE * rng.uniform(0.85, 1.25), RATE, "QQ"), 0)

    def coloured(self, sound: Sound, spread: float = 4) -> Sound:
        return sounds.coloured(self.rng, sound, spread)

    def talk(self, longest_pause: float = 2.5) -> tuple[Sound, np.ndarray]:
        """Stretches of speech, some as short as a word, and the share of each step that is speech."""
        rng, sound, labels = self.rng, np.zeros((LENGTH // HOP, HOP)), np.zeros(LENGTH // HOP, bool)
        at = int(rng.choice([0, rng.uniform(0, 2 * longest_pause) * RATE / HOP], p=[0.15, 0.85]))
        while at < len(labels):
            spoken = self.recording()
            spoken = spoken[: len(spoken) // HOP * HOP].reshape(-1, HOP)
            level = np.square(np.diff(spoken) + 0.3 * spoken[:, 1:]).mean(1)
            loud = level > max(np.percentile(level, 97) / 500, min(10 * np.percentile(level, 8), level.max() / 50))
            loud = ndimage.binary_closing(ndimage.binary_opening(loud, np.ones(3)), np.ones(8))
            edges = np.r_[0, np.flatnonzero(loud[1:] < loud[:-1]) + 1, len(loud)]
            first, last = np.sort(rng.choice(edges, 2, replace=False)) if rng.random() < 0.7 else (0, len(loud))
            length = min(last - first, len(labels) - at)
            sound[at : at + length] = spoken[first : first + length] * 10 ** rng.uniform(-0.25, 0.25)
            labels[at : at + length] = loud[first : first + length]
            at += length + int(rng.uniform(0.05, longest_pause) * RATE / HOP)
        return self.coloured(sound.ravel()), np.roll(labels, 1).reshape(STEPS, -1).mean(1)

    def voices(self, count: int) -> Sound:
        starts = [np.roll(spoken := self.recording(), self.rng.integers(len(spoken))) for _ in range(count)]
        return sum(np.resize(spoken, LENGTH) for spoken in starts)

    def noise(self) -> Sound:
        rng = self.rng
        if rng.random() < 0.45:
            return self.coloured(rng.choice([sounds.hiss, sounds.motor, sounds.clatter])(rng, LENGTH), 6)
        music = np.resize(self._band.play(LENGTH / RATE, rng.integers(1, 7)), LENGTH)
        if rng.random() < 0.35:
            music = at_level(music, 0) + at_level(sung(rng, self.voices(1)), rng.uniform(-6, 6))
        return self.coloured(music)

    def starting(self, sound: Sound) -> Sound:
        sound[: self.rng.choice([0, self.rng.integers(LENGTH)], p=[0.75, 0.25])] = 0
        return sound

    def mono(self) -> Example:
        rng = self.rng
        dry, voice = self.talk()
        speech = at_level(sounds.in_room(rng, dry), 10 * np.log10(voice.mean() + 1e-9))
        if rng.random() < 0.3:
            speech, voice = 0 * speech, 0 * voice
        mix = speech + at_level(self.coloured(rng.standard_normal(LENGTH), 8), rng.uniform(-55, -3)) * (
            rng.random() < 0.9
        )
        for _ in range(rng.choice([0, 1, 1, 1, 2])):
            sound = self.voices(rng.integers(8, 25)) if rng.random() < 0.15 else self.noise()
            mix = mix + self.starting(at_level(sounds.in_room(rng, sound), rng.uniform(-22, 2)))
        heard, wanted = (band_power(power(spectra_of(sound[:, None])[:, :, 0])) for sound in (mix, speech))
        if rng.random() < 0.1:  # Telephone bandwidth.
            heard[..., rng.integers(50, 54) :] *= 1e-6
        cues = list(np.repeat(heard[:, None], NUM_CUES, axis=1))
        return example(cues, array_traits(1, 0), voice, np.ones(STEPS), list(wanted))

    def scene(self) -> list[Example]:
        """Beams on the talker, on any other source, on an echo, and on nothing."""
        rng, array = self.rng, random_array(self.rng)
        room, geometry, size = Room(array, rng), Geometry(array), len(array.positions)
        azimuth = rng.uniform(0, 360)
        (dry, voice), (response, echo) = self.talk(), room.response(azimuth)
        mix = through(response, dry)
        gain = np.float32(np.sqrt(voice.mean() + 1e-3) / (mix.std() + 1e-9))
        mix, early = mix * gain, spectra_of(through(response[:_EARLY], dry) * gain * room.gains)
        mix += at_level(rng.standard_normal((LENGTH, size), np.float32), rng.uniform(-55, -25))
        hum = signal.lfilter([1], [1, -rng.uniform(0, 0.98)], rng.standard_normal((size, LENGTH)))
        mix += at_level(room.diffuse(hum), rng.uniform(-35, -15) if rng.random() < 0.8 else rng.uniform(-15, 3))
        silent, kind = np.zeros(STEPS), rng.random()
        beams, speaking = (
            [(azimuth, voice), (echo, silent), (azimuth + rng.uniform(20, 340), silent)],
            voice > 0,
        )
        if kind < 0.33:
            crowd = np.stack([self.voices(max(1, round(rng.uniform(12, 32) / size))) for _ in range(size)])
            mix += self.starting(at_level(room.diffuse(crowd), rng.uniform(-10, 2)))
        if 0.28 < kind < 0.88:
            other = azimuth + rng.uniform(25, 335)
            sound, its_voice = (
                self.talk(rng.choice([0.3, 2.5])) if kind > 0.62 else (self.starting(self.noise()), silent)
            )
            mix += at_level(through(room.response(other)[0], sound), rng.uniform(-8, 4 if kind > 0.62 else 9))
            beams[1 + rng.integers(2)] = (other, its_voice)
            speaking |= (its_voice > 0) & (rng.random() < 0.4)
        return self._listen(spectra_of(mix * room.gains), early, geometry, beams, speaking)

    def _listen(self, blocks: np.ndarray, early: np.ndarray, geometry: Geometry, beams: list, speaking: np.ndarray):
        rng, size = self.rng, blocks.shape[2]
        unknown = np.repeat(identity(size), NUM_BINS, axis=-1)
        background = Background(geometry.diffuse_coherence() if rng.random() < 0.88 else unknown)
        # The real background is taught by the detector's own decisions, so some speech leaks into it.
        pauses = ~ndimage.binary_dilation(speaking, np.ones(7))
        pauses |= sounds.wander(rng, LENGTH, 1)[::BLOCK] > rng.choice([9, 9, 9, 1.2, 0.5])
        places = [
            geometry.location(beam[0] + rng.normal(0, 2.5), rng.choice([None, rng.integers(len(geometry.rings))]))
            for beam in beams
        ]
        steering = [steering_vectors(place.delays) for place in places]
        wpe, mpdr = Wpe(size) if rng.random() < 0.6 else None, Mpdr()
        cues, beam_cues, wanted = [[] for _ in beams], [], []
        for step, spectra in enumerate(blocks):
            spectra = wpe(spectra) if wpe else spectra
            views = Views(spectra, background)
            for seen, vector in zip(cues, steering, strict=True):
                seen.append(views.toward(vector)[0])
            weights = mpdr.weights(spectra, steering[0], background)
            beam_cues.append(np.concatenate([[band_power(power(project(weights, spectra)))], cues[0][-1][1:]]))
            wanted.append(band_power(power(project(weights, early[step]))))
            blocks[step] = spectra
            if step >= 4 and pauses[step - 4]:
                background.learn(blocks[step - 4])
        examples = [example(beam_cues, background.traits, beams[0][1], np.full(STEPS, 0.3), wanted)]
        for seen, vector, (_, voice) in zip(cues, steering, beams, strict=True):
            weight = np.full(STEPS, 1.0 if voice.any() else 0.5)
            for others, (_, their_voice) in zip(steering, beams, strict=True):
                # An array cannot be blamed for hearing a talker whom it cannot tell from this place.
                if others is not vector and power((others.conj() * vector).mean(0))[8:150].mean() > 0.45:
                    weight[(their_voice > 0) & (voice == 0)] = 0
            examples.append(example(seen, background.traits, voice, weight, None))
        return examples


def record(folders: list[Path], soundfont: Path, seed: int, num_scenes: int) -> list[Example]:
    studio = Studio(folders, soundfont, np.random.default_rng(seed))
    return [made for _ in range(num_scenes) for made in (*studio.scene(), studio.mono())]
