"""One talker's path through the front end: endpointing, beam and post-filter."""

from collections import deque
from typing import NamedTuple

import numpy as np

from beamscribe.models.acoustic import NOISE_FLOOR
from beamscribe.streaming.enhancement.beamformers import BEAMFORMERS, Beamformer
from beamscribe.streaming.enhancement.postfilters import POSTFILTERS, Beam, crosstalk_gain
from beamscribe.streaming.seats import Seat, Seats
from beamscribe.streaming.settings import USUAL_PAUSE, StreamSettings
from beamscribe.streaming.signals import Audio, Offset, Onset, Pause, Signal
from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spatial.geometry import Location, turn
from beamscribe.streaming.spatial.tracker import Track
from beamscribe.streaming.spectral.algebra import project
from beamscribe.streaming.spectral.stft import Spectra, Synthesis, blocks_in

_PAD_BLOCKS = blocks_in(0.25)
_APART = 30.0
_YIELD_BLOCKS = 3
"""How long a talker must have stopped before another can take the branch."""


class Block(NamedTuple):
    """Spectra whose synthesis begins at sample `start` of the stream. Only its `valid` part was recorded."""

    start: int
    valid: slice
    spectra: Spectra
    talkers: tuple[Location, ...] = ()
    """Where the people are who are being transcribed, if there may be several."""


class Branch:
    """Blocks wait here, with all their channels, while nobody speaks.

    So the pre-roll is beamformed only once the talker's direction is known. Blocks that belong to no
    utterance are dropped, unless the branch is `continuous`.
    """

    def __init__(self, settings: StreamSettings, seats: Seats, background: Background, continuous: bool) -> None:
        self._seats, self._background, self._continuous = seats, background, continuous
        self._pre_roll = blocks_in(settings.endpoint.pre_roll)
        self.pause = settings.endpoint.pause or USUAL_PAUSE
        mono = len(background.working) == 1
        self._postfilter = POSTFILTERS[settings.noise_filter if mono else settings.postfilter]()
        self._floor = np.float32(settings.floor or NOISE_FLOOR)
        self._beamformer: Beamformer = BEAMFORMERS[settings.beamformer]()
        self._location = Location(np.zeros(len(background.diffuse)))
        self._synthesis = Synthesis()
        self._waiting: deque[Block] = deque()
        self._talkers: tuple[Location, ...] = ()
        self.track: Track | None = None
        self.seat: Seat | None = None
        self._blocks_quiet = 0
        self._speed = 0.0
        """Degrees a block."""

    def wants(self, track: Track) -> bool:
        """Whether this is the talker whom the branch is following."""
        if self.seat is None:
            return False
        # A talker who is moving has gone on moving through a pause.
        return track is self.track or self.seat.holds(track.location, abs(self._speed) * (self._blocks_quiet + 4))

    @property
    def is_free(self) -> bool:
        return self.seat is None or self._blocks_quiet >= _YIELD_BLOCKS

    def push(self, block: Block, speaking: Track | None) -> list[Signal]:
        self._waiting.append(block)
        self._talkers = block.talkers
        if speaking:
            return self._speak(speaking)
        if self.seat is None:
            return self._trim(self._pre_roll)
        self._blocks_quiet += 1
        signals: list[Signal] = [*self._release(), Pause()] if self._blocks_quiet == _PAD_BLOCKS else []
        return signals + self._close() if self._blocks_quiet >= blocks_in(self.pause) else signals

    def drain(self) -> list[Signal]:
        """End the utterance, if there is one, and let go of every block."""
        padding = self._release() if self.seat and self._blocks_quiet < _PAD_BLOCKS else []
        return padding + self._close() + self._trim(0)

    def _speak(self, track: Track) -> list[Signal]:
        signals: list[Signal] = []
        if not self.wants(track):
            signals = self._close() + self._trim(self._pre_roll + 1)
            self.seat = self._seats.take(track.location)
            self._beamformer = self.seat.beamformer
            signals.append(Onset(self.seat.talker))
            self._speed = 0
        elif track is self.track and self._location.azimuth is not None and track.location.azimuth is not None:
            self._speed += 0.15 * (turn(self._location.azimuth, track.location.azimuth) - self._speed)
        assert self.seat is not None
        self.track, self._blocks_quiet = track, 0
        self._location = self.seat.location = track.location
        return signals + self._release(keep=1) + [self._enhance(self._waiting.pop(), voiced=True)]

    def _close(self) -> list[Signal]:
        was_open, self.seat, self.track = self.seat is not None, None, None
        return [Offset()] if was_open else []

    def _trim(self, keep: int) -> list[Signal]:
        if self._continuous:
            return self._release(keep)
        while len(self._waiting) > keep:
            self._waiting.popleft()
            self._synthesis = Synthesis()
        return []

    def _release(self, keep: int = 0) -> list[Signal]:
        return [self._enhance(self._waiting.popleft()) for _ in range(len(self._waiting) - keep)]

    def _enhance(self, block: Block, voiced: bool = False) -> Audio:
        steering = self._location.steering
        weights = self._beamformer.weights(block.spectra, steering, self._background)
        beam = Beam(project(weights, block.spectra), block.spectra, steering, weights, self._background)
        gain = self._postfilter.gain(beam)
        for other in block.talkers or self._talkers:  # Pre-roll is from before anyone was detected.
            if other.separation(self._location) > _APART:
                gain = gain * crosstalk_gain(beam, other.steering)
        samples = self._synthesis(beam.output * np.maximum(gain, self._floor))[block.valid]
        return Audio(block.start + block.valid.start, samples, self._location.azimuth, voiced)
