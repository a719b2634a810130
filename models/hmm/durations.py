"""How long states last. The evidence is a histogram of frames for each state."""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import gaussian_filter1d

from beamscribe.models.hmm.parts import Frames, Symbols

MAX_FRAMES = 30

_LENGTHS = np.arange(1, MAX_FRAMES + 1)
_PRIOR_VISITS = 20
_TAIL = 0.02


def count_durations(alignments: Iterable[Symbols], parents: Symbols) -> Frames:
    """(states, MAX_FRAMES) visits of each length. A parent has its children's too."""
    counts = np.zeros((len(parents), MAX_FRAMES), np.float32)
    for symbols in alignments:
        starts = np.flatnonzero(np.diff(symbols, prepend=-1, append=-1))
        np.add.at(counts, (symbols[starts[:-1]], np.minimum(np.diff(starts), MAX_FRAMES) - 1), 1)
    children = parents != np.arange(len(parents))
    np.add.at(counts, parents[children], counts[children])
    return counts


def updated_durations(counts: Frames, observed: Frames) -> Frames:
    """The Dirichlet posterior, with the old histogram as a prior worth at most 20 visits."""
    posterior: Frames = counts * np.minimum(1, _PRIOR_VISITS / (counts.sum(1, keepdims=True) + 1e-6)) + observed
    return posterior


def leaving_chances(counts: Frames, kind: str) -> list[list[float]]:
    """For each state, the chance of leaving after 1, 2, … frames. The last holds for all later frames."""
    smoothed = counts + 0.5 * 0.7**_LENGTHS
    shares = smoothed / smoothed.sum(1, keepdims=True)
    mean = shares @ _LENGTHS
    if kind == "geometric":
        return [[min(1 / length, 0.9)] for length in mean.tolist()]
    if kind == "gamma":
        rate = mean / np.maximum(shares @ _LENGTHS**2 - mean**2, 0.5)
        density = (mean * rate - 1)[:, None] * np.log(_LENGTHS) - rate[:, None] * _LENGTHS
        shares = np.exp(density - density.max(1, keepdims=True))
    else:
        shares = gaussian_filter1d(shares, 0.7)
    remaining = shares[:, ::-1].cumsum(1)[:, ::-1]
    chances = np.clip(shares / (remaining + 1e-12), 1e-3, 0.9)
    return [row[left > _TAIL * left[0]].tolist() for row, left in zip(chances, remaining, strict=True)]
