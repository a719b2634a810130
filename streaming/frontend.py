"""The front end: audio from an array in, each talker's enhanced speech out."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from beamscribe.devices import Array, InputError, Samples
from beamscribe.models.features import RATE
from beamscribe.streaming.branch import Block, Branch
from beamscribe.streaming.enhancement.echo import EchoCanceller
from beamscribe.streaming.enhancement.subtraction import (
    NoSubtraction,
    OnlineSubtraction,
    Subtraction,
    Talkers,
)
from beamscribe.streaming.enhancement.wpe import Wpe
from beamscribe.streaming.events import Direction, Notice, Source
from beamscribe.streaming.health import Health
from beamscribe.streaming.intake import Intake
from beamscribe.streaming.seats import Seats
from beamscribe.streaming.settings import StreamSettings
from beamscribe.streaming.signals import Audio, Monitored, Routed
from beamscribe.streaming.spatial.attention import Attention
from beamscribe.streaming.spatial.geometry import Geometry
from beamscribe.streaming.spatial.tracker import Track
from beamscribe.streaming.spectral.stft import BLOCK, HOP, Analysis, Spectra

Output = Routed | Direction | Notice

_DIRECTION_INTERVAL = RATE // 10


def _subtraction(form: str, talkers: Talkers) -> Subtraction:
    if form in ("online", "none"):
        return OnlineSubtraction(talkers) if form == "online" else NoSubtraction()
    # Imported late: scipy.signal takes longer to load than the rest of the front end.
    from beamscribe.streaming.enhancement.deferred_subtraction import DeferredSubtraction

    return DeferredSubtraction(talkers, offline=form == "offline")


class FrontEnd:
    """Its look-ahead is one block and one hop, 80 ms.

    With `continuous`, the first branch also gives the audio between utterances, so its output has the
    length and timing of the input.
    """

    def __init__(
        self,
        settings: StreamSettings,
        array: Array | None,
        rate: int,
        channels: int,
        continuous: bool = False,
    ) -> None:
        self._intake, self.rate, self.channels = Intake(array, rate, channels), rate, channels
        size, self._settings = len(self._intake.microphones), settings
        self._geometry = Geometry.of(array and array.mounted(settings.rotation, settings.upside_down))
        self.health = Health(self._intake.microphones)
        self._canceller = EchoCanceller(size, len(array.loopback)) if array and array.loopback else None
        self.monitor: Callable[[Monitored], None] | None = None
        self._monitored: Branch | None = None
        self._analysis = Analysis(size)
        self._wpe = Wpe(size) if settings.dereverberation == "wpe" and size > 1 else None
        self._attention = Attention(settings, size, self._geometry)
        self.steer(settings)
        seats, talkers = Seats(settings.beamformer), Talkers()
        self._branches = [
            Branch(settings, seats, self._attention.background, continuous and number == 0)
            for number in range(settings.talkers)
        ]
        self._subtractions = [_subtraction(settings.subtraction, talkers) for _ in self._branches]
        self._received = 0
        self._position = self._resumed = self._next_direction = 0
        self._had_sources = False

    @property
    def seconds(self) -> float:
        """How much audio has been pushed or skipped."""
        return self._received / self.rate

    def steer(self, settings: StreamSettings) -> None:
        """Take on `look` and `ignore` from the block in progress."""
        if self._geometry is None and (settings.look is not None or settings.ignore):
            raise InputError("`look` and `ignore` need the microphones' positions. Name the array too.")
        self._attention.steer(settings.look, settings.ignore)

    def end_after(self, pause: float) -> None:
        """From the block in progress, this many seconds without speech end an utterance."""
        for branch in self._branches:
            branch.pause = pause

    def push(self, audio: ArrayLike) -> Iterator[Output]:
        samples = self._intake.select(audio)
        self._received += len(samples)
        for block in self._intake.push(samples):
            yield from self._process(block, end=self._position + BLOCK)

    def drain(self, skip: int = 0) -> Iterator[Output]:
        """Give out all that has been pushed and end every utterance. Then pass over `skip` input samples."""
        rest, end = self._intake.drain(), round(self.seconds * RATE)
        if end > self._resumed:
            length = -(-(end + HOP - self._position) // BLOCK) * BLOCK
            padded = np.pad(rest, ((0, length), (0, 0)))
            for start in range(0, length, BLOCK):
                yield from self._process(padded[start : start + BLOCK], end)
        for number, (branch, subtraction) in enumerate(zip(self._branches, self._subtractions, strict=True)):
            signals = [passed for signal in branch.drain() for passed in subtraction.push(signal)]
            yield from (Routed(number, signal) for signal in signals + subtraction.drain())
        if self._had_sources:
            self._had_sources = False
            yield Direction(time=end / RATE, sources=[])
        self._received += skip
        self._position = self._resumed = round(self.seconds * RATE)

    def _process(self, samples: Samples, end: int) -> Iterator[Output]:
        size = len(self._intake.microphones)
        microphones, loopback = np.ascontiguousarray(samples[:, :size]), samples[:, size:]
        if end >= self._position + BLOCK:
            yield from self.health.check(microphones, self._position / RATE)
        spectra = self._clean(microphones, loopback)
        self._attention.hear(spectra, bool(self._canceller and self._canceller.only_playback), self.health.is_clipped)
        start, assigned = self._position - HOP, self._assign()
        talkers = tuple(track.location for track in assigned if track) if len(assigned) > 1 else ()
        block = Block(start, slice(max(0, self._resumed - start), min(BLOCK, end - start)), spectra, talkers)
        self._position += BLOCK
        for number, track in enumerate(assigned):
            for signal in self._branches[number].push(block, track):
                yield from (Routed(number, passed) for passed in self._subtractions[number].push(signal))
        self._play(block, microphones)
        if self._geometry and self._position >= self._next_direction:
            self._next_direction = (self._position // _DIRECTION_INTERVAL + 1) * _DIRECTION_INTERVAL
            yield from self._directions(min(self._position, end) / RATE)

    def _clean(self, microphones: Samples, loopback: Samples) -> Spectra:
        """The spectra without failed microphones, playback or late echoes."""
        working, background = self.health.working, self._attention.background
        if (working != background.working).any():
            background.use(working)
            if self._wpe:
                self._wpe.use(working)
        if background.num_working < len(working):
            microphones = microphones * working
        if self._canceller:
            microphones = self._canceller(microphones, loopback) * working
        spectra = self._analysis(microphones)
        return (
            self._wpe(spectra, learn=not (self._attention.is_dozing or self.health.is_clipped))
            if self._wpe
            else spectra
        )

    def _play(self, block: Block, microphones: Samples) -> None:
        """The monitor has a branch of its own, so that listening changes no result."""
        if self.monitor is None:
            self._monitored = None
            return
        if self._monitored is None:
            settings = self._settings.updated({"endpoint": {"pre_roll": 0, "pause": 0.3}})
            self._monitored = Branch(settings, Seats(settings.beamformer), self._attention.background, True)
        signals = self._monitored.push(block, next(iter(self._attention.speaking), None))
        pieces = [signal.samples for signal in signals if isinstance(signal, Audio)]
        self.monitor(Monitored(np.concatenate([np.zeros(0, np.float32), *pieces]), microphones))

    def _assign(self) -> list[Track | None]:
        """Who speaks on each branch. A talker keeps theirs; a new one takes a free branch, idle ones first."""
        assigned: dict[Branch, Track] = {}
        newcomers = []
        for track in self._attention.speaking:
            if owner := next((branch for branch in self._branches if branch.wants(track)), None):
                assigned.setdefault(owner, track)
            else:
                newcomers.append(track)
        free = [branch for branch in self._branches if branch.is_free and branch not in assigned]
        assigned.update(zip(sorted(free, key=lambda branch: branch.seat is not None), newcomers, strict=False))
        return [assigned.get(branch) for branch in self._branches]

    def _directions(self, time: float) -> Iterator[Direction]:
        talkers = {branch.track: branch.seat.talker for branch in self._branches if branch.seat}
        sources = [
            Source(azimuth=track.location.azimuth, strength=track.strength, talker=talkers.get(track))
            for track in self._attention.sounding()
            if track.location.azimuth is not None
        ]
        if sources or self._had_sources:
            yield Direction(time=time, sources=sources)
        self._had_sources = bool(sources)
