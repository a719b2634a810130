"""Runs the voice detector. `scripts/voice_detector` trains it."""

from functools import cache
from importlib import resources

import numpy as np
from scipy.special import expit

from beamscribe.models.voice.features import EDGES, FRAMES_PER_STEP, NUM_BANDS, Features, Floats

_BAND_OF_BIN = np.clip(np.searchsorted(EDGES, np.arange(257), side="right") - 1, 0, NUM_BANDS - 1)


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
        self._planes = self._features(cues)
        hidden = np.maximum(self._planes.reshape(FRAMES_PER_STEP, -1) @ layer["input.weight"].T + self._bias, 0)
        new = (layer["gru.weight_ih_l0"] @ hidden.ravel() + layer["gru.bias_ih_l0"]).reshape(3, -1)
        old = (layer["gru.weight_hh_l0"] @ self._state + layer["gru.bias_hh_l0"]).reshape(3, -1)
        reset, keep = expit(new[:2] + old[:2])
        self._state = keep * self._state + (1 - keep) * np.tanh(new[2] + reset * old[2])
        return float(expit(layer["voice.weight"] @ self._state + layer["voice.bias"])[0])

    def mask(self) -> Floats:
        """The talker's share of the amplitude in each of the (frames, 257 bins) just heard."""
        layer = self._weights
        context = (layer["mask.weight"] @ self._state + layer["mask.bias"]).reshape(FRAMES_PER_STEP, NUM_BANDS)
        gains: Floats = expit(context + (layer["direct"] * self._planes).sum(1))[:, _BAND_OF_BIN]
        return gains
