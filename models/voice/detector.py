"""Runs the voice detector. `scripts/voice_detector` trains it."""

from functools import cache
from importlib import resources

import numpy as np
from scipy.special import expit

from beamscribe.models.voice.features import Features, Floats, band_power


@cache
def _weights() -> dict[str, Floats]:
    with (resources.files(__package__) / "weights.npz").open("rb") as file, np.load(file) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


class VoiceDetector:
    """A dense layer and a GRU, listening to one signal. It has no look-ahead."""

    def __init__(self) -> None:
        self._weights, self._features = _weights(), Features()
        self._state: Floats = np.zeros(self._weights["output.weight"].size, np.float32)

    def hear(self, power: Floats) -> float:
        """The probability of speech in the next 64 ms, from its (4 frames, 257 bins) of power."""
        layer = self._weights
        hidden = np.maximum(
            layer["input.weight"] @ self._features(band_power(power)) + layer["input.bias"], 0
        )
        new = (layer["gru.weight_ih_l0"] @ hidden + layer["gru.bias_ih_l0"]).reshape(3, -1)
        old = (layer["gru.weight_hh_l0"] @ self._state + layer["gru.bias_hh_l0"]).reshape(3, -1)
        reset, keep = expit(new[:2] + old[:2])
        self._state = keep * self._state + (1 - keep) * np.tanh(new[2] + reset * old[2])
        return float(expit(layer["output.weight"] @ self._state + layer["output.bias"])[0])
