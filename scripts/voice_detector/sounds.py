"""Random sounds that are not speech, at 16 kHz."""

from pathlib import Path

import numpy as np
import tinysoundfont
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage, signal

RATE = 16_000
Sound = NDArray[np.floating]

_DRUMS = 9
_SCALE = np.array([0, 2, 4, 5, 7, 9, 11])


class Band:
    """Plays General MIDI instruments, drums and sound effects at random."""

    def __init__(self, soundfont: Path, rng: Generator) -> None:
        self._synth = tinysoundfont.Synth(samplerate=RATE, gain=-10)
        self._font, self._rng = self._synth.sfload(str(soundfont)), rng

    def play(self, seconds: float, num_players: int) -> Sound:
        rng, synth = self._rng, self._synth
        synth.sounds_off()
        channels = [_DRUMS if rng.random() < 0.2 else player for player in range(num_players)]
        for channel in channels:
            drums = channel == _DRUMS
            synth.program_select(channel, self._font, 0, 0 if drums else int(rng.integers(128)), drums)
        key, octaves = rng.integers(12), rng.integers(3, 8, num_players)
        busy, every = rng.uniform(0.25, 1, num_players), rng.choice([1, 1, 2, 4, 8], num_players)
        beat, pieces = int(RATE * rng.uniform(0.07, 0.3)), []
        for tick in range(int(seconds * RATE / beat) + 1):
            for player, channel in enumerate(channels):
                if tick % every[player] == 0:
                    synth.notes_off(channel)
                    for _ in range(rng.choice([1, 1, 1, 3]) * (rng.random() < busy[player])):
                        note = 12 * octaves[player] + key + rng.choice(_SCALE)
                        note = rng.integers(27, 88) if channel == _DRUMS else note
                        synth.noteon(channel, int(note), int(rng.integers(60, 127)))
            pieces.append(np.frombuffer(synth.generate(beat), np.float32)[::2])
        return np.concatenate(pieces)[: int(seconds * RATE)]


def wander(rng: Generator, length: int, rate: float) -> Sound:
    """A curve of about unit size that changes `rate` times a second."""
    knots = rng.standard_normal(int(length / RATE * rate) + 2)
    return np.interp(np.arange(length) / RATE * rate, np.arange(len(knots)), knots)


def hiss(rng: Generator, length: int) -> Sound:
    """Fans, taps and wind."""
    noise = signal.lfilter([1], [1, -rng.uniform(0, 0.98)], rng.standard_normal(length))
    return noise * np.exp(rng.choice([0, 0.2, 0.6, 1.2]) * wander(rng, length, rng.uniform(0.3, 10)))


def motor(rng: Generator, length: int) -> Sound:
    """Hum, whine, sirens and beeps."""
    pitch = np.exp(
        rng.uniform(3.7, 7.5) + rng.choice([0, 0.01, 0.2]) * wander(rng, length, rng.uniform(0.2, 3))
    )
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    harmonics = range(1, min(int(rng.integers(2, 30)), max(2, int(RATE / 2 / pitch.max()))))
    tone = sum(rng.random() / order * np.sin(order * phase) for order in harmonics)
    gate = np.arange(length) / RATE * rng.uniform(0.4, 6) % 1 < rng.choice([0.3, 0.6, 1, 1])
    return tone * gate + rng.choice([0.003, 0.1]) * rng.standard_normal(length)


def clatter(rng: Generator, length: int) -> Sound:
    """Knocks, clinks, steps and scrapes."""
    sound, time = np.zeros(length + RATE), np.arange(RATE // 2) / RATE
    for at in rng.integers(length, size=1 + int(length / RATE * rng.uniform(0.5, 7))):
        modes = np.exp(rng.uniform(*rng.choice([[4, 6.5], [6, 8.9]]), (4, 1)))
        ring = np.sin(2 * np.pi * modes * time).sum(0) * rng.choice([0, 1, 1])
        burst = rng.random() * signal.lfilter([1], [1, -rng.uniform(0, 0.95)], rng.standard_normal(len(time)))
        attack, decay = np.exp(rng.uniform(-8, -3)), np.exp(rng.uniform(-5.5, -2))
        envelope = (1 - np.exp(-time / attack)) * np.exp(-time / decay)
        sound[at : at + len(time)] += (ring + burst) * envelope * np.exp(rng.normal())
    return sound[:length]


def in_room(rng: Generator, sound: Sound) -> Sound:
    """Add a reverberant tail: a T60 of 0.15 to 1.1 s, from 4 dB above the direct sound to 25 dB below."""
    time = np.arange(RATE // 2) / RATE
    response = rng.standard_normal(len(time)) * 10 ** (-3 * time / rng.uniform(0.15, 1.1))
    response *= 10 ** (rng.uniform(-25, 4) / 20) / np.linalg.norm(response)
    response[0] = 1
    return signal.oaconvolve(sound, response)[: len(sound)]


def sung(rng: Generator, speech: Sound) -> Sound:
    """A stand-in for singing: the spectral outline of speech, drawn out, on held notes with vibrato."""
    length = len(speech)
    notes = rng.choice(_SCALE, 200)[np.cumsum(rng.random(length) < rng.uniform(1.5, 4) / RATE)]
    vibrato = rng.uniform(0, 0.5) * np.sin(2 * np.pi * rng.uniform(4, 7) * np.arange(length) / RATE)
    pitch = rng.uniform(110, 330) * 2 ** ((signal.lfilter([0.003], [1, -0.997], notes) + vibrato) / 12)
    pulses = np.diff(np.floor(np.cumsum(pitch) / RATE), prepend=0) + 0.02 * rng.standard_normal(length)
    outline = ndimage.uniform_filter1d(np.abs(signal.stft(speech, nperseg=512)[2]), 9, axis=0)
    pace = np.repeat(rng.choice([0.05, 0.2, 0.5, 1], outline.shape[1] // 8 + 1), 8)[: outline.shape[1]]
    shaped = signal.stft(pulses, nperseg=512)[2] * outline[:, np.cumsum(pace).astype(int) % outline.shape[1]]
    return signal.istft(shaped, nperseg=512)[1][:length]
