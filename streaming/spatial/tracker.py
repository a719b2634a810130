"""Follows each source of sound from block to block, and measures how much it is like a person talking."""

from collections import deque
from dataclasses import dataclass

from beamscribe.models.voice import VoiceDetector
from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spatial.cues import Views
from beamscribe.streaming.spatial.geometry import Location
from beamscribe.streaming.spectral.stft import Reals, Spectra, blocks_in

GATE = 18.0
"""Degrees. Locations closer than this are one source."""
FAINT = 0.012
"""The least presence that is worth listening to."""

_MAX_TRACKS = 4
_KEEP = 0.6
_CHANCE_STEP = 0.003
_LISTEN_BLOCKS = blocks_in(0.6)
_ESTABLISHED = 0.3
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

    @property
    def strength(self) -> float:
        return max(self.presence, self.novelty)

    @property
    def evidence(self) -> float:
        """Strength, with less weight on sound that the background explains."""
        return max(self.presence / 2, self.novelty)

    @property
    def standing(self) -> float:
        """From 0 to 1: how much voice it has had, and how lately."""
        spoken = min(self.blocks_heard, _NOISE_MEMORY) * (1 - self.noisiness) ** 2
        return spoken / (spoken + 8 + self.blocks_silent / 4)

    def follow(self, peak: Location) -> None:
        """In a pause, a talker's place is not given up for the peaks of the noise."""
        pull = max(self.novelty, self.presence * self.voice) - 2 * FAINT * self.standing * (1 - self.voice)
        if pull > FAINT / 2:
            self.location = self.location.toward(peak, min(0.6, 10 * pull + 0.4 * (1 - self.standing)))


class Tracker:
    """Keeps a few tracks, and listens for a voice on each that has sounded lately.

    Real noise is never quite white after whitening, so the novelty that peaks reach by chance is learnt.
    """

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._earlier: deque[Views] = deque(maxlen=_WARM_UP_BLOCKS)
        self._chance, self._blocks = 0.0, 0

    def update(self, spectra: Spectra, peaks: list[Location], background: Background) -> None:
        views, (matched, candidates) = Views(spectra, background), self._match(peaks)
        listened_to = [track for track in self.tracks if track.detector and track not in matched]
        cues = {}
        for track in *matched, *candidates, *listened_to:
            cues[track], novelty, presence = views.toward(track.location.steering)
            track.novelty += (1 - _KEEP) * (novelty - self._chance - track.novelty)
            track.presence += (1 - _KEEP) * (presence - track.presence)
        self._blocks += 1
        if peaks and self._blocks % 2 and all(track.voice < 0.3 for track in self.tracks):
            self._learn_chance(views, peaks[0])
        for track, peak in matched.items():
            track.follow(peak)
        self.tracks += [track for track in candidates if track.strength > (1 - _KEEP) * 2 * FAINT]
        self._prune()
        for track in self.tracks:
            self._listen(track, cues.get(track), background)
        self._earlier.append(views)

    def _match(self, peaks: list[Location]) -> tuple[dict[Track, Location], list[Track]]:
        """Each peak goes to a track nearby, one with a voice first, or else it is a candidate for a new one."""
        matched: dict[Track, Location] = {}
        candidates = []
        for peak in peaks:
            costs = {track: track.location.separation(peak) - GATE / 3 * track.voice for track in self.tracks}
            if costs and costs[nearest := min(costs, key=costs.__getitem__)] < GATE:
                matched.setdefault(nearest, peak)
            else:
                candidates.append(Track(peak))
        return matched, candidates

    def _learn_chance(self, views: Views, peak: Location) -> None:
        """A noise that moves is truly novel, so a peak counts only as far as the place opposite it agrees."""
        here, opposite = views.novelty(peak.steering), views.novelty(peak.steering.conj())
        self._chance += _CHANCE_STEP * (1 if min(here, opposite + FAINT) > self._chance else -1)

    def _prune(self) -> None:
        """Tracks that have met become the one with a voice, or else the best established. Then the least heard go."""
        kept: list[Track] = []
        for track in sorted(
            self.tracks, key=lambda track: (track.voice < 0.5, track.detector is None, -track.standing)
        ):
            if all(track.location.separation(other.location) > GATE * 2 / 3 for other in kept):
                kept.append(track)
        kept = [track for track in kept if track.blocks_silent < 8 or track.standing > 0.2]
        # What sounds clearest now always has a place, however many past talkers there are.
        clearest = max(kept, key=lambda track: track.evidence, default=None)
        kept.sort(key=lambda track: (track is not clearest, -track.strength - track.voice - 0.2 * track.standing))
        self.tracks = kept[:_MAX_TRACKS]

    def _listen(self, track: Track, cues: Reals | None, background: Background) -> None:
        sounding = track.strength > FAINT
        track.blocks_silent = 0 if sounding else track.blocks_silent + 1
        if cues is None or (track.blocks_silent > _LISTEN_BLOCKS and track.standing < _ESTABLISHED):
            track.detector, track.voice, track.novelty, track.presence = None, 0.0, 0.0, 0.0
            return
        if track.detector is None or track.detector.traits is not background.traits:
            track.detector = VoiceDetector(background.traits)
            for views in self._earlier:
                track.detector.hear(views.toward(track.location.steering)[0])
        track.voice = track.detector.hear(cues)
        if sounding:
            track.blocks_heard += 1
            track.noisiness += (1 - track.voice - track.noisiness) / min(track.blocks_heard, _NOISE_MEMORY)
