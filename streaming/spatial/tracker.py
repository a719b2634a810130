"""Follows each source of sound from block to block, and measures how much it is like a person talking."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from beamscribe.models.voice import VoiceDetector
from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spatial.delays import BAND, unit
from beamscribe.streaming.spatial.geometry import Location, steering_vectors
from beamscribe.streaming.spectral.algebra import distortionless, project, transform
from beamscribe.streaming.spectral.stft import Spectra, blocks_in, power

GATE = 18.0
"""Degrees. Locations closer than this are one source."""
PRESENT = 0.04
"""The least presence that chance does not reach."""

_MAX_TRACKS = 5
_KEEP = 0.6
_LISTEN_BLOCKS = blocks_in(1)
_WARM_UP_BLOCKS = 4
_NOISE_MEMORY = blocks_in(10)


class _View:
    """A block after one whitening."""

    def __init__(self, whitening: Spectra, spectra: Spectra) -> None:
        self._whitening = np.ascontiguousarray(whitening[..., BAND])
        self._frames = unit(transform(self._whitening, np.ascontiguousarray(spectra[..., BAND])))

    def coherence(self, steering: Spectra) -> np.typing.NDArray[np.float32]:
        """|gᴴz|² between unit frames z and each unit steering vector g: (frames, locations, bins)."""
        beams = unit(transform(self._whitening, np.ascontiguousarray(steering[..., BAND])))
        return power(transform(beams.conj(), self._frames))


@dataclass(eq=False)
class Track:
    """One source.

    Presence is the coherence of the sound with its location, from 0 for chance to 1. `novelty` is
    presence once the background is discounted. `noisiness` is the share of its sound that was no voice.
    """

    location: Location
    presence: float = 0.0
    novelty: float = 0.0
    voice: float = 0.0
    noisiness: float = 0.0
    blocks_heard: int = 0
    blocks_silent: int = 0
    detector: VoiceDetector | None = None

    def __post_init__(self) -> None:
        self.move(self.location)

    def move(self, location: Location) -> None:
        self.location, self.steering = location, steering_vectors(location.delays)

    @property
    def strength(self) -> float:
        return max(self.presence, self.novelty)


class Tracker:
    """Keeps a few tracks, and listens for a voice in a beam on each that has sounded in the last second."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._recent: deque[Spectra] = deque(maxlen=_WARM_UP_BLOCKS + 1)

    def update(self, spectra: Spectra, peaks: list[Location], background: Background) -> None:
        self._recent.append(spectra)
        matched: dict[Track, Location] = {}
        candidates = []
        for peak in peaks:
            nearest = min(self.tracks, key=lambda track: track.location.separation(peak), default=None)
            if nearest and nearest.location.separation(peak) < GATE:
                matched.setdefault(nearest, peak)
            else:
                candidates.append(Track(peak))
        if not (tracks := self.tracks + candidates):
            return
        steering = np.stack([track.steering for track in tracks])
        novelties = _presence(_View(background.whitening, spectra), steering, background.num_microphones)
        presences = _presence(_View(background.plain, spectra), steering, background.num_microphones)
        for track, novelty, presence in zip(tracks, novelties, presences, strict=True):
            track.novelty += (1 - _KEEP) * (novelty - track.novelty)
            track.presence += (1 - _KEEP) * (presence - track.presence)
            if track in matched and track.novelty > PRESENT / 2:
                track.move(track.location.toward(matched[track], 0.5))
        self.tracks += [track for track in candidates if track.novelty > (1 - _KEEP) * PRESENT]
        self._prune()
        for track in self.tracks:
            self._listen(track, background)

    def _prune(self) -> None:
        """Tracks that have met become the one with the longer history. Then the longest silent go."""
        kept: list[Track] = []
        for track in sorted(self.tracks, key=lambda track: (track.blocks_silent > 0, -track.blocks_heard)):
            if all(track.location.separation(other.location) > GATE * 2 / 3 for other in kept):
                kept.append(track)
        kept.sort(key=lambda track: (track.blocks_silent / (1 + track.blocks_heard), -track.strength))
        self.tracks = kept[:_MAX_TRACKS]

    def _listen(self, track: Track, background: Background) -> None:
        sounding = track.strength > PRESENT
        track.blocks_silent = 0 if sounding else track.blocks_silent + 1
        if track.blocks_silent > _LISTEN_BLOCKS:
            track.detector, track.voice = None, 0.0
            return
        blocks = [self._recent[-1]] if track.detector else self._recent
        track.detector = track.detector or VoiceDetector()
        weights = distortionless(background.whitening, track.steering)
        for spectra in blocks:
            track.voice = track.detector.hear(power(project(weights, spectra)))
        if sounding:
            track.blocks_heard += 1
            track.noisiness += (1 - track.voice - track.noisiness) / min(track.blocks_heard, _NOISE_MEMORY)


def _presence(view: _View, steering: Spectra, num_microphones: int) -> list[float]:
    if num_microphones == 1:
        return [1.0] * len(steering)
    chance = 2 / (num_microphones * (num_microphones + 1))
    presence: list[float] = (
        (np.square(view.coherence(steering)).mean((0, 2)) - chance) / (1 - chance)
    ).tolist()
    return presence
