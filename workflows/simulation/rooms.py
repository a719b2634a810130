"""Random arrays in random rooms."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import fft, signal

from beamscribe.devices import Array
from beamscribe.models.features import RATE
from beamscribe.workflows.simulation.sounds import Sound

_RESPONSE = 12_288
LEAD = 80
"""Samples before a response's direct path."""


def random_array(rng: Generator, sizes: Sequence[int] = (2, 3, 4, 4, 4, 6, 6, 7, 8, 8, 8, 8, 8, 12)) -> Array:
    size, kind = int(rng.choice(sizes)), rng.random()
    if kind < 0.25 or size == 2:
        flat = np.outer(np.arange(size) * min(np.exp(rng.uniform(-3.7, -1.6)), 1.4 / size), [1, 0])
    else:
        around = 2 * np.pi * (np.arange(size) + (kind > 0.85) * rng.uniform(-0.3, 0.3, size)) / size
        radius = np.exp(rng.uniform(-3.6, -1.8)) * (1 - (kind > 0.85) * rng.uniform(0, 0.6, (size, 1)))
        flat = radius * np.stack([np.cos(around), np.sin(around)], axis=1)
    return Array(positions=np.pad(flat - flat.mean(0), ((0, 0), (0, 1))).tolist())


def toward(azimuth: Sound | float, elevation: Sound | float) -> Sound:
    around, up = np.radians(azimuth), np.radians(elevation)
    return np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)], axis=-1)


class Room:
    """Each response is a direct path, early echoes as plane waves, and a diffuse tail.

    The microphones are a little off their stated places and gains.
    """

    def __init__(self, array: Array, rng: Generator, t60: float | None = None) -> None:
        self._rng, stated = rng, np.array(array.positions)
        self._positions = stated + rng.normal(0, rng.choice([0.0005, 0.003]), stated.shape)
        self.gains = 10 ** (rng.uniform(-1, 1, len(stated)) * rng.choice([0.5, 2]) / 20)
        self._t60 = t60 or rng.uniform(0.15, 1.15)
        distances = np.linalg.norm(self._positions[:, None] - self._positions, axis=-1)
        values, vectors = np.linalg.eigh(np.sinc(2 * fft.rfftfreq(512, 1 / RATE)[:, None, None] * distances / 343))
        self._root = ((vectors * np.sqrt(values.clip(0))[:, None]) @ vectors.mT).astype(np.complex64)

    def diffuse(self, sources: Sound) -> Sound:
        """Spread one independent signal per microphone into sound from all sides, (samples, microphones)."""
        spectra = signal.stft(sources.astype(np.float32), nperseg=512)[2].transpose(1, 0, 2)
        return np.asarray(
            signal.istft((self._root @ spectra).transpose(1, 0, 2), nperseg=512)[1][:, : sources.shape[1]].T
        )

    def response(self, azimuth: float) -> tuple[Sound, float]:
        """(samples, microphones), and the azimuth of the strongest echo."""
        rng, size = self._rng, len(self._positions)
        distance, t60 = rng.uniform(0.7, 3.5), self._t60
        paths = np.linalg.norm(distance * toward(azimuth, rng.uniform(-8, 30)) - self._positions, axis=-1)
        azimuths, lags = rng.uniform(0, 360, 24), np.sqrt(rng.uniform(0.002, 1, 24)) * 0.04
        azimuths[:2], lags[:2] = azimuth, rng.uniform(0.001, 0.01, 2)  # The floor and the ceiling.
        sizes = rng.uniform(0.1, 0.8, 24) * distance / (distance + 343 * lags) * 10 ** (-3 * lags / t60)
        echoes = lags[:, None] - toward(azimuths, rng.uniform(-50, 50, 24)) @ self._positions.T / 343
        delays = np.vstack([(paths - distance) / 343, echoes]) + LEAD / RATE
        phases = np.exp(-2j * np.pi * delays[..., None] * fft.rfftfreq(1024, 1 / RATE))
        early = fft.irfft(np.einsum("e,emf->fm", np.r_[1, sizes], phases), axis=0)
        time = np.arange(_RESPONSE)[:, None] / RATE
        tail = self.diffuse(rng.standard_normal((size, _RESPONSE)))
        low = signal.lfilter([0.4], [1, -0.6], tail, axis=0)
        tail = low * 10 ** (-3 * time / t60) + (tail - low) * 10 ** (-3 * time / t60 / rng.uniform(0.5, 1))
        tail *= np.clip((time - 0.01) / 0.02, 0, 1)
        tail *= distance * np.sqrt(t60 * rng.uniform(0.15, 1.5) * size) / np.linalg.norm(tail)
        tail[:1024] += early
        return tail.astype(np.float32), float(azimuths[2 + sizes[2:].argmax()])
