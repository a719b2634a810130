"""Talkers are told apart by where they sit."""

from dataclasses import dataclass
from itertools import count

from beamscribe.streaming.enhancement.beamformers import BEAMFORMERS, Beamformer
from beamscribe.streaming.spatial.geometry import Location

_MAX_SEATS = 16
_SEAT_WIDTH = 20.0


@dataclass(eq=False)
class Seat:
    """A talker's number, where they last spoke, and the beam that has been learnt for them."""

    talker: int
    location: Location
    beamformer: Beamformer

    def holds(self, location: Location, margin: float = 0) -> bool:
        return self.location.separation(location) <= _SEAT_WIDTH + margin


class Seats:
    """The seats that have been spoken from. The one that has been silent longest is forgotten first."""

    def __init__(self, beamformer: str) -> None:
        self._new_beamformer = BEAMFORMERS[beamformer]
        self._numbers = count(1)
        self._seats: list[Seat] = []

    def take(self, location: Location) -> Seat:
        seat = min(self._seats, key=lambda seat: seat.location.separation(location), default=None)
        if seat is None or not seat.holds(location):
            seat = Seat(next(self._numbers), location, self._new_beamformer())
        self._seats = [*(other for other in self._seats if other is not seat), seat][-_MAX_SEATS:]
        return seat
