"""Decides who is speaking, and teaches the background everything else."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from beamscribe.streaming.settings import Sector, StreamSettings
from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spatial.doze import Doze
from beamscribe.streaming.spatial.geometry import Geometry, Location, turn
from beamscribe.streaming.spatial.locator import Locator
from beamscribe.streaming.spatial.tracker import FAINT, Track, Tracker
from beamscribe.streaming.spectral.algebra import identity
from beamscribe.streaming.spectral.stft import NUM_BINS, Spectra, blocks_in

LOOK_WIDTH = 15.0
"""Degrees to either side of `look` that count as that direction."""

_VOICE_STARTS, _VOICE_GOES_ON = 0.7, 0.35
_FAMILIARITY = 0.28
_KNOWN_BLOCKS = blocks_in(3)
_PRESENT = 0.04
"""The least presence that chance does not reach."""
_ECHO = 0.5
_NEAR = 25.0
_SETTLING_BLOCKS = 4
"""To the detector, any sound at the start of a stream is an onset. The pre-roll makes up for the wait."""
_GUARD_BLOCKS = 1
_FIRST_WAIT_BLOCKS = blocks_in(0.45)
_PROBATION_BLOCKS = blocks_in(0.8)
"""A new sound is learnt only after this long with no voice, as it may be the start of a sentence."""


class Attention:
    """A track speaks when it has a voice, stands out from the other tracks, and lies in a wanted direction."""

    def __init__(self, settings: StreamSettings, num_microphones: int, geometry: Geometry | None) -> None:
        self._geometry = geometry
        self._locator = Locator(settings.delays, num_microphones, geometry)
        self._tracker, self._doze, self.is_dozing = Tracker(), Doze(), False
        unknown = np.repeat(identity(num_microphones), NUM_BINS, axis=-1)
        self.background = Background(geometry.diffuse_coherence() if geometry else unknown)
        self.speaking: list[Track] = []
        """Strongest first."""
        self._unheard: deque[Spectra] = deque()
        self._blocks, self._last_novel, self._blocks_quiet = 0, 0, _GUARD_BLOCKS
        self.steer(settings.look, settings.ignore)

    @property
    def tracks(self) -> list[Track]:
        return self._tracker.tracks

    def sounding(self) -> list[Track]:
        """The tracks that can be heard now, strongest first, without their echoes."""
        least = max(_PRESENT, _ECHO * max((track.strength for track in self.tracks), default=0))
        heard = [track for track in self.tracks if track.strength > least or track in self.speaking]
        return sorted(heard, key=lambda track: -track.strength)

    def steer(self, look: float | None, ignore: Sequence[Sector]) -> None:
        self._look, self._ignore = look, ignore

    def hear(self, spectra: Spectra, only_playback: bool, clipped: bool) -> None:
        """With `only_playback`, whatever voice is in the block is the device's own. A `clipped` one is not learnt."""
        self.is_dozing = self._doze.skips(spectra, self.background)
        if self.is_dozing:
            return
        self._tracker.update(spectra, self._locator.locate(spectra, self.background), self.background)
        voiced = [track for track in self.tracks if track.voice > _VOICE_GOES_ON]
        wanted = [track for track in voiced if self._wanted(track.location) and not only_playback]
        self._blocks += 1
        if any(track.novelty > _PRESENT for track in self.tracks):
            self._last_novel = self._blocks
        speaking = [track for track in wanted if self._blocks > _SETTLING_BLOCKS and self._speaks(track, voiced)]
        self.speaking = sorted(speaking, key=lambda track: -track.evidence)
        if self.speaking:
            self._doze.rouse()
        # Speech that is learnt as background becomes harder to hear, so a known talker has the benefit of the doubt.
        self._learn_background(spectra, clipped or bool(speaking) or any(track.standing > 0.4 for track in wanted))

    def _speaks(self, track: Track, voiced: list[Track]) -> bool:
        """An echo of a voice is a voice too, but a weaker one than its source."""
        strongest = max(other.evidence for other in voiced)
        nearby = max(other.evidence for other in voiced if track.location.separation(other.location) < _NEAR)
        if track in self.speaking:
            return track.evidence + FAINT > max(_ECHO / 2 * strongest, nearby)
        # A source that has long been a noise needs a surer voice than a known talker does.
        doubt = track.noisiness**2 * (track.blocks_heard > _KNOWN_BLOCKS) - track.standing
        return (
            track.voice > _VOICE_STARTS + _FAMILIARITY * doubt
            and track.evidence + FAINT > _ECHO * strongest
            and track.evidence >= max(FAINT / 2, nearby)
        )

    def _wanted(self, location: Location) -> bool:
        if location.azimuth is None or self._geometry is None:
            return True
        alike = location.azimuth, self._geometry.mirror(location.azimuth)
        if any(sector.holds(azimuth) for sector in self._ignore for azimuth in alike):
            return False
        return self._look is None or any(abs(turn(self._look, azimuth)) <= LOOK_WIDTH for azimuth in alike)

    def _learn_background(self, spectra: Spectra, is_unfit: bool) -> None:
        """Blocks just before or after speech hold its first sound or its echo, so they are left out."""
        self._blocks_quiet = 0 if is_unfit else self._blocks_quiet + 1
        if self._blocks_quiet <= _GUARD_BLOCKS:
            self._unheard.clear()
            return
        self._unheard.append(spectra)
        wait = _PROBATION_BLOCKS if self._blocks - self._last_novel < _PROBATION_BLOCKS else _GUARD_BLOCKS + 1
        # At a stream's start every sound is new, and until some is learnt a fan can hide the first talker.
        while len(self._unheard) > (wait if self._blocks > 2 * _PROBATION_BLOCKS else _FIRST_WAIT_BLOCKS):
            self.background.learn(self._unheard.popleft())
