"""Filters along time."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from beamscribe.models.hmm.bands import NUM_BANDS
from beamscribe.models.hmm.parts import Frames, Labelled, Parameters, pooled
from beamscribe.models.hmm.recipe import Recipe
from beamscribe.models.hmm.transforms.base import Base, Windowed, side_by_side
from beamscribe.models.hmm.transforms.spectral import discriminants


class Synaptic(Base):
    """y = x + Hx, with H(z) = 48(1 − z⁻¹)/(49 − 47z⁻¹): a high-pass with a time constant of 240 ms."""

    _FILTER = np.array([97, -95]) / 49, np.array([49, -47]) / 49
    _state: Frames | None = None

    def __call__(self, frames: Frames, last: bool) -> Frames:
        from scipy.signal import lfilter, lfilter_zi

        state, self._state = self._state, None if last else self._state
        if not len(frames):
            return frames
        state = lfilter_zi(*self._FILTER)[:, None] * frames[0] if state is None else state
        filtered, state = lfilter(*self._FILTER, frames, axis=0, zi=state)
        self._state = None if last else state
        return np.asarray(filtered, np.float32)


class Rasta(Synaptic):
    """H(z) = (0.2 + 0.1z⁻¹ − 0.1z⁻³ − 0.2z⁻⁴)/(1 − 0.97z⁻¹), which blocks a fixed channel."""

    _FILTER = np.array([0.2, 0.1, 0, -0.1, -0.2]), np.array([1, -0.97])


class Deltas(Windowed):
    """The features, their slope over five frames, and the slope of that."""

    look_back = look_ahead = 4
    _SLOPE = np.arange(-2, 3) / 10
    _FILTERS = np.array([np.eye(9)[4], np.pad(_SLOPE, 2), np.convolve(_SLOPE, _SLOPE)], np.float32)

    def apply(self, windows: Frames) -> Frames:
        return side_by_side(self._FILTERS @ windows)


class Splice(Windowed):
    """Fifteen frames side by side, from 240 ms back to 100 ms ahead."""

    look_back, look_ahead = 24, 10
    _TAKEN = look_back + np.array([-24, -19, -15, -11, -8, -6, -4, -2, -1, 0, 1, 3, 5, 7, 10])

    def apply(self, windows: Frames) -> Frames:
        return side_by_side(windows[:, self._TAKEN])


class PcaFilters(Windowed):
    """For each feature, the 90 ms filter along which it varies most."""

    look_back = look_ahead = 4

    @classmethod
    def fit(cls, utterances: Sequence[Labelled], recipe: Recipe) -> Parameters:
        size, middle = cls.look_back + 1 + cls.look_ahead, slice(cls.look_back, -cls.look_ahead)
        windows, symbols = pooled(
            [Labelled(sliding_window_view(x, size, axis=0), y[middle]) for x, y in utterances if len(y) >= size]
        )
        filters = np.stack([cls._filter(Labelled(feature, symbols)) for feature in windows.transpose(1, 0, 2)], axis=1)
        return {"filters": (filters / np.linalg.norm(filters, axis=0) * np.sign(filters.sum(0))).astype(np.float32)}

    @staticmethod
    def _filter(data: Labelled) -> Frames:
        return np.linalg.eigh(np.cov(data.frames.T))[1][:, -1].astype(np.float32)

    def apply(self, windows: Frames) -> Frames:
        filtered: Frames = np.einsum("nwd,wd->nd", windows, self.parameters["filters"])
        return filtered


class LdaFilters(PcaFilters):
    """For each feature, the 90 ms filter that best tells the states apart."""

    @staticmethod
    def _filter(data: Labelled) -> Frames:
        return discriminants(data)[:, 0]


class Gabor(Windowed):
    """Correlations of the log spectrogram with Hann(n)·Hann(k)·cos(ω_n·n + ω_k·k), less their mean.

    An envelope spans 3.5 half-waves or the whole window. Each filter is read a quarter of its height apart.
    """

    look_back = look_ahead = 12

    @classmethod
    def fit(cls, utterances: Sequence[Labelled], recipe: Recipe) -> Parameters:
        def envelope(offsets: Frames, omega: float, widest: float) -> Frames:
            width = min(3.5 * np.pi / (abs(omega) + 1e-9), widest)
            return np.where(abs(offsets) < width / 2, np.cos(np.pi * offsets / width) ** 2, 0)

        time, filters = np.arange(-cls.look_back, cls.look_ahead + 1, dtype=np.float32)[:, None], []
        for along in 0, 0.39, 0.62, 0.99:
            for across in 0, 0.18, 0.38, 0.77, 1.57, *((-0.18, -0.38, -0.77, -1.57) if along else ()):
                step = max(2, int(min(3.5 * np.pi / (abs(across) + 1e-9), 2 * NUM_BANDS) / 4))
                for centre in range(NUM_BANDS // 2 % step, NUM_BANDS, step):
                    band = np.arange(NUM_BANDS, dtype=np.float32) - centre
                    shape = envelope(time, along, 26 if along else 6) * envelope(band, across, 2 * NUM_BANDS)
                    wave = shape * np.cos(along * time + across * band)
                    wave -= shape * wave.sum() / shape.sum() * bool(along or across)
                    filters.append(wave.ravel() / np.linalg.norm(wave))
        return {"matrix": np.array(filters, np.float32).T.copy()}

    def apply(self, windows: Frames) -> Frames:
        responses: Frames = np.ascontiguousarray(side_by_side(windows)) @ self.parameters["matrix"]
        return responses
