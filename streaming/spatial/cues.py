"""How much of a block's sound comes from a given place, and how much from elsewhere."""

import numpy as np

from beamscribe.models.voice.features import EDGES, NUM_BANDS, NUM_CUES
from beamscribe.streaming.spatial.background import Background
from beamscribe.streaming.spectral.algebra import kernel, transform
from beamscribe.streaming.spectral.stft import TINY, Reals, Spectra, power

_FIRST_BIN, _LAST_BIN = 5, 150


@kernel
def _split(whitening: Spectra, frames: Spectra, steering: Spectra) -> tuple[Reals, Reals]:
    """|gᴴz|² / ‖g‖² for each whitened frame z, and ‖g‖², where g = Wd."""
    num_frames, size, num_bins = frames.shape
    along, norm = np.zeros((num_frames, num_bins), np.complex64), np.zeros(num_bins, np.float32)
    for i in range(size):
        row = np.zeros(num_bins, np.complex64)
        for j in range(i + 1):
            for f in range(num_bins):
                row[f] += whitening[i, j, f] * steering[j, f]
        for f in range(num_bins):
            norm[f] += row[f].real ** 2 + row[f].imag ** 2
        for t in range(num_frames):
            for f in range(num_bins):
                along[t, f] += np.conj(row[f]) * frames[t, i, f]
    return (along.real**2 + along.imag**2) / norm, norm


@kernel
def _pool(power: Reals, bands: Reals) -> None:
    for t in range(len(power)):
        for b in range(NUM_BANDS):
            bands[t, b] = power[t, EDGES[b] : EDGES[b + 1]].sum()


@kernel
def _summarise(ahead: Reals, total: Reals, size: int, cues: Reals) -> float:
    """Pool the power ahead and the mean power of the other dimensions into `cues`. Returns the presence."""
    _pool(ahead, cues[0])
    _pool(
        np.maximum(total - ahead, np.float32(1e-5) * total) / np.float32(size - 1) if size > 1 else ahead,
        cues[1],
    )
    if size == 1:
        return 1.0
    coherence = ahead[:, _FIRST_BIN:_LAST_BIN] / (total[:, _FIRST_BIN:_LAST_BIN] + TINY)
    chance = 2 / (size * (size + 1))
    return float(((coherence * coherence).mean() - chance) / (1 - chance))


class Views:
    """A block whitened twice: by the background, which shows what is new, and by diffuse noise, which shows all."""

    def __init__(self, spectra: Spectra, background: Background) -> None:
        self._size = background.num_working
        self._whitenings = background.whitening, background.plain
        self._frames = [transform(whitening, spectra) for whitening in self._whitenings]
        self._totals = [power(frames).sum(1) for frames in self._frames]

    def toward(self, steering: Spectra, beam: Reals | None = None) -> tuple[Reals, float, float]:
        """The voice detector's cues for a place, and the place's presence in each view.

        Presence is the mean fourth power of the coherence with the place, scaled from 0 for chance to 1.
        `beam` is the power of a beam on the place; without it, the MVDR beam's is used.
        """
        cues = np.empty((NUM_CUES, len(self._frames[0]), NUM_BANDS), np.float32)
        ahead, norm = _split(self._whitenings[0], self._frames[0], steering)
        novelty = _summarise(ahead, self._totals[0], self._size, cues[1:3])
        _pool(ahead / norm if beam is None else beam, cues[0])
        ahead, _ = _split(self._whitenings[1], self._frames[1], steering)
        return cues, novelty, _summarise(ahead, self._totals[1], self._size, cues[3:5])
