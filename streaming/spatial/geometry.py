"""Places around an array, and the delays with which their sound reaches the microphones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from beamscribe.devices import Array
from beamscribe.streaming.spectral.algebra import kernel
from beamscribe.streaming.spectral.stft import FREQUENCIES, NUM_BINS, Spectra

SPEED_OF_SOUND = 343.0
Delays = NDArray[np.float64]
"""Seconds by which each microphone, on the last axis, hears a sound after the array's centre does."""

_FAR = 100.0
_WIDE_APERTURE = 0.4
_SAME_DELAY = 5e-5


@kernel
def steering_vectors(delays: Delays) -> Spectra:
    """exp(−2πi·f·τ) for (microphones,) delays: (microphones, bins)."""
    vectors = np.empty((len(delays), NUM_BINS), np.complex64)
    for microphone, delay in enumerate(delays):
        phase, step = 1 + 0j, np.exp(-2j * np.pi * FREQUENCIES[1] * delay)
        for f in range(NUM_BINS):
            vectors[microphone, f], phase = phase, phase * step
    return vectors


@kernel
def _delays(positions: NDArray[np.float64], azimuth: float, elevation: float, distance: float) -> Delays:
    around, up = np.radians(azimuth), np.radians(elevation)
    source = distance * np.array([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])
    paths = np.sqrt(((source - positions) ** 2).sum(axis=1))
    delays: Delays = (paths - paths.mean()) / SPEED_OF_SOUND
    return delays


def turn(start: float, end: float) -> float:
    """The shortest turn from one azimuth to another, in [−180, 180)."""
    return (end - start + 180) % 360 - 180


@dataclass(frozen=True, eq=False)
class Location:
    """Where a sound comes from. The azimuth is None when the geometry is unknown."""

    delays: Delays
    azimuth: float | None = None

    @cached_property
    def steering(self) -> Spectra:
        return steering_vectors(self.delays)

    def separation(self, other: "Location") -> float:
        """Degrees between two locations. Without azimuths it is the angle between the delay vectors."""
        if self.azimuth is not None and other.azimuth is not None:
            return abs(turn(self.azimuth, other.azimuth))
        apart, here, there = map(np.linalg.norm, (self.delays - other.delays, self.delays, other.delays))
        return float(np.degrees(2 * np.arcsin(apart / (here + there + _SAME_DELAY))))

    def toward(self, other: "Location", fraction: float) -> "Location":
        delays = self.delays + fraction * (other.delays - self.delays)
        if self.azimuth is None or other.azimuth is None:
            return Location(delays)
        return Location(delays, float(self.azimuth + fraction * turn(self.azimuth, other.azimuth)) % 360)


class Geometry:
    """The grid of places that an array is searched over: rings of azimuths.

    Each ring has one elevation and one distance. A wide array needs rings at several distances, as
    the wavefront is curved across it. A line cannot tell its two sides apart, so its rings are the
    half-plane on the left, going from its first microphone to its last.
    """

    def __init__(self, array: Array) -> None:
        self._positions = np.array(array.positions) - np.mean(array.positions, axis=0)
        self.distances = np.linalg.norm(self._positions[:, None] - self._positions, axis=-1)
        _, spreads, axes = np.linalg.svd(self._positions[:, :2])
        self.is_line = bool(spreads[1] < 0.02 * spreads[0])
        wide = self.distances.max() > _WIDE_APERTURE
        self.step = 2.0 if wide else 5.0
        along = axes[0] if (self._positions[-1] - self._positions[0])[:2] @ axes[0] >= 0 else -axes[0]
        self._first = float(np.degrees(np.arctan2(along[1], along[0]))) if self.is_line else 0.0
        self.azimuths = self._first + np.arange(0, 180 + self.step if self.is_line else 360, self.step)
        self.rings = [
            (elevation, distance)
            for elevation in ((0,) if self.is_line else (0, 35))
            for distance in ((1, 1.4, 2, 3, 6) if wide else (_FAR,))
        ]
        self.delays = np.stack([self.delays_from(self.azimuths, *ring) for ring in self.rings])

    @classmethod
    def of(cls, array: Array | None) -> "Geometry | None":
        """None for an array that cannot tell azimuths apart: unknown, one microphone, or a vertical line."""
        return cls(array) if array and np.ptp(array.positions, axis=0)[:2].max() > 1e-3 else None

    def location(self, azimuth: float, ring: int | None = None) -> Location:
        """On the given ring, or else level with the array and across the room from it."""
        elevation, distance = (0, max(2, self.rings[0][1])) if ring is None else self.rings[ring]
        azimuth = self.fold(azimuth)
        return Location(_delays(self._positions, azimuth, float(elevation), float(distance)), azimuth)

    def fold(self, azimuth: float) -> float:
        """The azimuth that this array reports for a sound that is truly at `azimuth`."""
        return float(self._first + abs(turn(self._first, azimuth)) if self.is_line else azimuth) % 360

    def mirror(self, azimuth: float) -> float:
        """The other direction that sounds the same as `azimuth`, or itself if there is none."""
        return (2 * self._first - azimuth) % 360 if self.is_line else azimuth

    def diffuse_coherence(self) -> Spectra:
        """Γ = sin(kd)/kd of sound that comes from everywhere, (microphones, microphones, bins)."""
        return np.asarray(np.sinc(2 * FREQUENCIES * self.distances[..., None] / SPEED_OF_SOUND), np.complex64)

    def delays_from(self, azimuths: NDArray[np.float64], elevation: float, distance: float) -> Delays:
        return np.stack([_delays(self._positions, at, float(elevation), float(distance)) for at in azimuths])
