"""Transforms that bring each talker's features to one distribution. All but HOCMN carry over utterances."""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit

from beamscribe.models.hmm.parts import SILENCE, Frames, Labelled, Parameters, pooled
from beamscribe.models.hmm.recipe import Recipe
from beamscribe.models.hmm.transforms.base import Base, Windowed

_PEAK_DECAY = 0.002
_HEADROOM = 4.0
_PRIOR_FRAMES, _MEMORY_FRAMES = 60.0, 1500.0
_RANKED_FRAMES = 800

kernel = njit(cache=True, nogil=True, fastmath=True)


@kernel
def _level(frames: Frames, peak: float, floor: float) -> tuple[Frames, float]:
    levelled = np.empty_like(frames)
    for t in range(len(frames)):
        peak = max(peak - _PEAK_DECAY, frames[t].mean())
        for band in range(frames.shape[1]):
            levelled[t, band] = np.log(np.exp(frames[t, band] - peak) + floor)
    return levelled, peak


class Level(Base):
    """Log bands less the talker's slowly falling peak, so gain does not matter, over a floor that masks noise.

    It looks ahead only at an utterance's start, which is mostly pre-roll and so comes all at once. What it
    hears there limits the peak, so that one shout does not bury the next sentence.
    """

    look_ahead = 70
    _is_starting = True
    _peak: float | None = None
    _held: Frames | None = None

    @classmethod
    def fit(cls, utterances: Sequence[Labelled], recipe: Recipe) -> Parameters:
        return {"floor": np.array([10 ** (-recipe.floor / 10)])}

    def __call__(self, frames: Frames, last: bool) -> Frames:
        if self._is_starting:
            frames = self._held = frames if self._held is None else np.concatenate([self._held, frames])
            if len(frames) < (1 if last else self.look_ahead):
                return frames[:0]
            opening, self._held = float(frames[: self.look_ahead].mean(1).max()), None
            self._peak = opening if self._peak is None else min(self._peak, opening + _HEADROOM)
        self._is_starting = last
        levelled, self._peak = _level(frames, self._peak or 0.0, float(self.parameters["floor"][0]))
        return levelled


@kernel
def _normalise(frames: Frames, moments: Frames, evidence: float, quiet: float, scale: bool) -> tuple[Frames, float]:
    result = np.empty_like(frames)
    for t, frame in enumerate(frames):
        if frame[0] > quiet:
            evidence = min(evidence + 1, _MEMORY_FRAMES)
            moments[0] += (frame - moments[0]) / evidence
            moments[1] += ((frame - moments[0]) ** 2 - moments[1]) / evidence
        result[t] = frame - moments[0]
        if scale:
            result[t] /= np.sqrt(moments[1] + 1e-4)
    return result, evidence


class Cms(Base):
    """x − μ, with μ the mean of the talker's last 15 s of speech. It starts from the training talkers' mean."""

    _SCALES = False

    @classmethod
    def fit(cls, utterances: Sequence[Labelled], recipe: Recipe) -> Parameters:
        frames, symbols = pooled(utterances)
        # Without c₀ there is no telling speech from silence, and with variances both belong in the estimate.
        by_energy = "cepstra" in recipe.chain and "rasta" not in recipe.chain and not cls._SCALES
        quiet = np.percentile(frames[symbols != SILENCE, 0], 25) if by_energy else -1e9
        counted = frames[frames[:, 0] >= quiet]
        return {
            "moments": np.stack([counted.mean(0), counted.var(0)]),
            "quiet": np.array([quiet], np.float32),
        }

    def __init__(self, parameters: Parameters) -> None:
        self._moments, self._quiet = parameters["moments"].copy(), float(parameters["quiet"][0])
        self._evidence = _PRIOR_FRAMES

    def __call__(self, frames: Frames, last: bool) -> Frames:
        result, self._evidence = _normalise(frames, self._moments, self._evidence, self._quiet, self._SCALES)
        return result


class Cmvn(Cms):
    """(x − μ)/σ, over all of the talker's last 15 s."""

    _SCALES = True


@kernel
def _equalise(frames: Frames, history: Frames, count: int, quantiles: Frames) -> Frames:
    result = np.empty_like(frames)
    for t in range(len(frames)):
        history[:, (count + t) % history.shape[1]] = frames[t]
        size = min(count + t + 1, history.shape[1])
        for d in range(frames.shape[1]):
            below = 0
            for index in range(size):
                below += history[d, index] < frames[t, d]
            result[t, d] = quantiles[int((below + 0.5) / size * len(quantiles)), d]
    return result


class Equalisation(Base):
    """F_train⁻¹(F_talker(x)): each value's rank in the talker's last 8 s, read off the training histogram."""

    @classmethod
    def fit(cls, utterances: Sequence[Labelled], recipe: Recipe) -> Parameters:
        shares = (np.arange(400) + 0.5) / 400
        return {"quantiles": np.quantile(pooled(utterances).frames, shares, axis=0).astype(np.float32)}

    def __init__(self, parameters: Parameters) -> None:
        self._quantiles, prior = parameters["quantiles"], parameters["quantiles"][4::8]
        self._history, self._count = (
            np.pad(prior.T, ((0, 0), (0, _RANKED_FRAMES - len(prior)))).copy(),
            len(prior),
        )

    def __call__(self, frames: Frames, last: bool) -> Frames:
        result = _equalise(frames, self._history, self._count, self._quantiles)
        self._count += len(frames)
        return result


_ROOT_OF_99_DOUBLE_FACTORIAL = math.exp(sum(math.log(odd) for odd in range(1, 100, 2)) / 100)


@kernel
def normalise_moments(values: Frames) -> Frames:
    """Mean 0, fifth moment 0, and the hundredth that of a standard normal."""
    x = values - values.mean()
    for _ in range(2):
        x *= np.float32((3 / ((x**4).mean() + 1e-30)) ** 0.25)
        x -= np.float32((x**5).mean() / (5 * max((x**8).mean() - 9, 1.0))) * (x**4 - np.float32(3))
    peak = np.abs(x).max() + np.float32(1e-12)
    hundredth = (np.maximum((x / peak).astype(np.float64) ** 2, 1e-3) ** 50).mean()
    scaled: Frames = x * np.float32(_ROOT_OF_99_DOUBLE_FACTORIAL / (peak * hundredth**0.01))
    return scaled


@kernel
def _normalise_centres(windows: Frames) -> Frames:
    result = np.empty((len(windows), windows.shape[2]), np.float32)
    for t in range(len(windows)):
        for d in range(windows.shape[2]):
            result[t, d] = normalise_moments(windows[t, :, d].copy())[windows.shape[1] // 2]
    return result


class Hocmn(Windowed):
    """HOCMN[1, 5, 100] over a centred window of 87 frames."""

    look_back = look_ahead = 43

    def apply(self, windows: Frames) -> Frames:
        return _normalise_centres(windows)
