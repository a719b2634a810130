"""Picks the likeliest locations out of a delay estimator's response."""

import numpy as np

from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spatial.delays import DelayEstimator, GccPhat, Pscm, Tdcm, vertex
from beamscribe.streaming.spatial.geometry import Geometry, Location
from beamscribe.streaming.spectral.algebra import kernel
from beamscribe.streaming.spectral.stft import Reals, Spectra

_MAX_PEAKS = 3
_WEAKEST_PEAK = 0.35
"""Of the strongest, both measured from the response's median."""


@kernel
def _peaks(response: Reals, is_line: bool) -> Reals:
    """The places of the highest peaks, in steps of the grid. A line's response is mirrored at its ends."""
    response = response - np.median(response)
    before, after = np.roll(response, 1), np.roll(response, -1)
    if is_line:
        before[0], after[-1] = response[1], response[-2]
    peaks = np.flatnonzero((response > before) & (response >= after) & (response > _WEAKEST_PEAK * response.max()))
    peaks = peaks[np.argsort(-response[peaks])][:_MAX_PEAKS]
    places: Reals = peaks.astype(np.float32) + vertex(before[peaks], response[peaks], after[peaks])
    return places


class Locator:
    def __init__(self, method: str, num_microphones: int, geometry: Geometry | None) -> None:
        self._geometry = geometry
        self._free = GccPhat(num_microphones, geometry)
        self._estimator: DelayEstimator = self._free
        if geometry and method != "gcc-phat":
            self._estimator = Pscm(geometry) if method == "pscm" else Tdcm(geometry)

    def locate(self, spectra: Spectra, background: Background) -> list[Location]:
        """Hear a block. Where the recent sound may come from, likeliest first."""
        if background.num_working == 1:
            return [Location(np.zeros(spectra.shape[1]))]
        if (geometry := self._geometry) is None:
            return [Location(self._free.measure(spectra, background))]
        rings = self._estimator.respond(spectra, background)
        return [
            geometry.location(
                geometry.azimuths[0] + geometry.step * place,
                int(rings[:, round(place) % rings.shape[1]].argmax()),
            )
            for place in _peaks(rings.max(axis=0), geometry.is_line).tolist()
        ]
