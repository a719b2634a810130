"""Random sounds that are not speech, at 16 kHz."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft, signal

from beamscribe.models.features import RATE

Sound = NDArray[Any]


def at_level(sound: Sound, decibels: float) -> Sound:
    return sound * np.float32(10 ** (decibels / 20) / (sound.std() + 1e-12))


def coloured(rng: Generator, sound: Sound, spread: float = 4) -> Sound:
    """Through a smooth random response, with a standard deviation of `spread` decibels."""
    size = fft.next_fast_len(len(sound), real=True)
    curve = np.interp(np.log(fft.rfftfreq(size, 1 / RATE) + 1), np.linspace(4.4, 9, 8), rng.normal(0, spread, 8))
    return np.asarray(fft.irfft(fft.rfft(sound, size) * 10 ** (curve / 20), size)[: len(sound)])


def wander(rng: Generator, length: int, rate: float) -> Sound:
    """A curve of about unit size that changes `rate` times a second."""
    knots = rng.standard_normal(int(length / RATE * rate) + 2)
    return np.interp(np.arange(length) / RATE * rate, np.arange(len(knots)), knots)


def hiss(rng: Generator, length: int) -> Sound:
    """Fans, taps and wind."""
    noise = signal.lfilter([1], [1, -rng.uniform(0, 0.98)], rng.standard_normal(length))
    return np.asarray(noise * np.exp(rng.choice([0, 0.2, 0.6, 1.2]) * wander(rng, length, rng.uniform(0.3, 10))))


def motor(rng: Generator, length: int) -> Sound:
    """Hum, whine, sirens and beeps."""
    pitch = np.exp(rng.uniform(3.7, 7.5) + rng.choice([0, 0.01, 0.2]) * wander(rng, length, rng.uniform(0.2, 3)))
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    harmonics = range(1, min(int(rng.integers(2, 30)), max(2, int(RATE / 2 / pitch.max()))))
    tone = sum(rng.random() / order * np.sin(order * phase) for order in harmonics)
    gate = np.arange(length) / RATE * rng.uniform(0.4, 6) % 1 < rng.choice([0.3, 0.6, 1, 1])
    return np.asarray(tone * gate + rng.choice([0.003, 0.1]) * rng.standard_normal(length))


def clatter(rng: Generator, length: int) -> Sound:
    """Knocks, clinks, steps and scrapes."""
    sound, time = np.zeros(length + RATE), np.arange(RATE // 2) / RATE
    for at in rng.integers(length, size=1 + int(length / RATE * rng.uniform(0.5, 7))):
        low, high = rng.choice([[4, 6.5], [6, 8.9]])
        modes = np.exp(rng.uniform(low, high, (4, 1)))
        ring = np.sin(2 * np.pi * modes * time).sum(0) * rng.choice([0, 1, 1])
        burst = rng.random() * signal.lfilter([1], [1, -rng.uniform(0, 0.95)], rng.standard_normal(len(time)))
        attack, decay = np.exp(rng.uniform(-8, -3)), np.exp(rng.uniform(-5.5, -2))
        envelope = (1 - np.exp(-time / attack)) * np.exp(-time / decay)
        sound[at : at + len(time)] += (ring + burst) * envelope * np.exp(rng.normal())
    return sound[:length]


def in_room(rng: Generator, sound: Sound, wettest: float = 4) -> Sound:
    """Add a reverberant tail: a T60 of 0.15 to 1.1 s, and from −25 to `wettest` dB against the direct sound."""
    time = np.arange(RATE // 2) / RATE
    response = rng.standard_normal(len(time)) * 10 ** (-3 * time / rng.uniform(0.15, 1.1))
    response *= 10 ** (rng.uniform(-25, wettest) / 20) / np.linalg.norm(response)
    response[0] = 1
    return np.asarray(signal.oaconvolve(sound, response)[: len(sound)])
