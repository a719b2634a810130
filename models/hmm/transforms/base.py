"""What transforms share."""

import abc
from collections.abc import Sequence

import numpy as np

from beamscribe.models.hmm.parts import Frames, Labelled, Parameters
from beamscribe.models.hmm.recipe import Recipe


class Base(abc.ABC):
    """By default there is nothing to learn in training, and no look-ahead."""

    look_ahead = 0

    @classmethod
    def fit(cls, utterances: Sequence[Labelled], recipe: Recipe) -> Parameters:
        return {}

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters

    @abc.abstractmethod
    def __call__(self, frames: Frames, last: bool) -> Frames: ...


class Windowed(Base):
    """Each output comes from `look_back` frames before to `look_ahead` after. An utterance's edges repeat."""

    look_back = 0
    _held: Frames | None = None

    def __call__(self, frames: Frames, last: bool) -> Frames:
        if self._held is None or not len(self._held):
            self._held = np.repeat(frames[:1], self.look_back, axis=0)
        padded = np.concatenate([self._held, frames])
        if last:
            padded = np.concatenate([padded, np.repeat(padded[-1:], self.look_ahead, axis=0)])
        count = max(0, len(padded) - self.look_back - self.look_ahead)
        self._held = None if last else padded[count:]
        shape, (step, across) = (count, self.look_back + 1 + self.look_ahead, frames.shape[1]), padded.strides
        return self.apply(np.ndarray(shape, np.float32, padded, strides=(step, step, across)))

    @abc.abstractmethod
    def apply(self, windows: Frames) -> Frames:
        """(frames, window, dimensions) to (frames, outputs)."""


def side_by_side(windows: Frames) -> Frames:
    return windows.reshape(len(windows), windows.shape[1] * windows.shape[2])
