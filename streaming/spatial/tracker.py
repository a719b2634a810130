"""Follows each source of sound from block to block, and measures how much it is like a person talking."""

from collections import deque
from dataclasses import dataclass

from beamscribe.models.voice import VoiceDetector
from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spatial.cues import Views
from beamscribe.streaming.spatial.geometry import Location, steering_vectors
from beamscribe.streaming.spectral.stft import Reals, Spectra, blocks_in

GATE = 18.0
"""Degrees. Locations closer than this are one source."""
FAINT = 0.012
"""The least presence that is worth listening to."""

_MAX_TRACKS = 4
_KEEP = 0.6
_LISTEN_BLOCKS = blocks_in(2)
_WARM_UP_BLOCKS = 6
_NOISE_MEMORY = blocks_in(10)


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
    """Keeps a few tracks, and listens for a voice on each that has sounded lately."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._earlier: deque[Views] = deque(maxlen=_WARM_UP_BLOCKS)

    def update(self, spectra: Spectra, peaks: list[Location], background: Background) -> None:
        views = Views(spectra, background)
        matched: dict[Track, Location] = {}
        candidates = []
        for peak in peaks:
            nearest = min(self.tracks, key=lambda track: track.location.separation(peak), default=None)
            if nearest and nearest.location.separation(peak) < GATE:
                matched.setdefault(nearest, peak)
            elif peak is peaks[0] or any(track.strength > 3 * FAINT for track in self.tracks):
                candidates.append(Track(peak))
        cues = {}
        for track in self.tracks + candidates:
            cues[track], novelty, presence = views.toward(track.steering)
            track.novelty += (1 - _KEEP) * (novelty - track.novelty)
            track.presence += (1 - _KEEP) * (presence - track.presence)
            if track in matched and track.novelty > FAINT:
                track.move(track.location.toward(matched[track], min(0.5, 5 * track.novelty)))
        self.tracks += [track for track in candidates if track.novelty > (1 - _KEEP) * FAINT]
        self._prune()
        for track in self.tracks:
            self._listen(track, cues[track], background)
        self._earlier.append(views)

    def _prune(self) -> None:
        """Tracks that have met become the one with the longer history. Then the least heard go."""
        kept: list[Track] = []
        for track in sorted(self.tracks, key=lambda track: (track.blocks_silent > 8, -track.blocks_heard)):
            if all(track.location.separation(other.location) > GATE * 2 / 3 for other in kept):
                kept.append(track)
        kept.sort(key=lambda track: -track.strength - track.voice - _standing(track))
        self.tracks = kept[:_MAX_TRACKS]

    def _listen(self, track: Track, cues: Reals, background: Background) -> None:
        sounding = track.strength > FAINT
        track.blocks_silent = 0 if sounding else track.blocks_silent + 1
        if track.blocks_silent > _LISTEN_BLOCKS:
            track.detector, track.voice = None, 0.0
            return
        if track.detector is None or track.detector.traits is not background.traits:
            track.detector = VoiceDetector(background.traits)
            for views in self._earlier:
                track.detector.hear(views.toward(track.steering)[0])
        track.voice = track.detector.hear(cues)
        if sounding:
            track.blocks_heard += 1
            track.noisiness += (1 - track.voice - track.noisiness) / min(track.blocks_heard, _NOISE_MEMORY)


def _standing(track: Track) -> float:
    """A track that has had a voice for a while outlasts faint newcomers, until it has been long silent."""
    spoken = min(track.blocks_heard, _NOISE_MEMORY) * (1 - track.noisiness)
    return 0.2 * spoken / (spoken + 16 + track.blocks_silent)
