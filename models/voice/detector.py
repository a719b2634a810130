"""Runs the voice detector. `scripts/voice_detector` trains it."""

from functools import cache
from importlib import resources

import numpy as np
from scipy.special import expit

from beamscribe.models.voice.features import FRAMES_PER_STEP, Features, Floats


@cache
def _weights() -> dict[str, Floats]:
    with (resources.files(__package__) / "weights.npz").open("rb") as file, np.load(file) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


class VoiceDetector:
    """A dense layer and a GRU, listening to one beam 64 ms at a time. It has no look-ahead."""

    def __init__(self, traits: Floats) -> None:
        self.traits, self._weights, self._features = traits, _weights(), Features()
        self._bias = self._weights["traits.weight"] @ traits + self._weights["traits.bias"]
        self._state: Floats = np.zeros(self._weights["voice.weight"].size, np.float32)

    def hear(self, cues: Floats) -> float:
        """The probability that the beam's own talker speaks, from (cues, frames, bands) of power."""
        layer = self._weights
        planes = self._features(cues)
        hidden = np.maximum(planes.reshape(FRAMES_PER_STEP, -1) @ layer["input.weight"].T + self._bias, 0)
        new = (layer["gru.weight_ih_l0"] @ hidden.ravel() + layer["gru.bias_ih_l0"]).reshape(3, -1)
        old = (layer["gru.weight_hh_l0"] @ self._state + layer["gru.bias_hh_l0"]).reshape(3, -1)
        reset, keep = expit(new[:2] + old[:2])
        self._state = keep * self._state + (1 - keep) * np.tanh(new[2] + reset * old[2])
        return float(expit(layer["voice.weight"] @ self._state + layer["voice.bias"])[0])
