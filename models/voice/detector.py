"""Runs the voice detector. `scripts/voice_detector` trains it."""

from functools import cache
from importlib import resources

import numpy as np
from numba import njit

from beamscribe.models.voice.features import Features, Floats

_LAYERS = (
    *("input.weight", "gru.weight_ih_l0", "gru.bias_ih_l0", "gru.weight_hh_l0", "gru.bias_hh_l0"),
    *("voice.weight", "voice.bias"),
)


@cache
def _weights() -> dict[str, Floats]:
    with (resources.files(__package__) / "weights.npz").open("rb") as file, np.load(file) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


@njit(cache=True, nogil=True, fastmath=True)
def _affine(weight: Floats, values: Floats, bias: Floats) -> Floats:
    result = bias.copy()
    for row in range(len(weight)):
        total = np.float32(0)
        for column in range(len(values)):
            total += weight[row, column] * values[column]
        result[row] += total
    return result


@njit(cache=True, nogil=True, fastmath=True)
def _sigmoid(value: float) -> float:
    return float(1 / (1 + np.exp(min(-value, 60))))


@njit(cache=True, nogil=True, fastmath=True)
def _step(planes: Floats, state: Floats, bias: Floats, layers: tuple[Floats, ...]) -> float:
    """The network for one step. It brings the GRU's `state` up to date."""
    dense, from_input, input_bias, from_state, state_bias, voice, voice_bias = layers
    hidden, size = np.empty((len(planes), len(bias)), np.float32), len(state)
    for t, frame in enumerate(planes):
        hidden[t] = np.maximum(_affine(dense, frame.ravel(), bias), 0)
    new, old = _affine(from_input, hidden.ravel(), input_bias), _affine(from_state, state, state_bias)
    for i in range(size):
        reset, keep = _sigmoid(new[i] + old[i]), _sigmoid(new[size + i] + old[size + i])
        candidate = 2 * _sigmoid(2 * (new[2 * size + i] + reset * old[2 * size + i])) - 1  # tanh
        state[i] = keep * state[i] + (1 - keep) * candidate
    return _sigmoid(_affine(voice, state, voice_bias)[0])


class VoiceDetector:
    """A dense layer and a GRU, listening to one beam 64 ms at a time. It has no look-ahead."""

    def __init__(self, traits: Floats) -> None:
        weights = _weights()
        self.traits, self._features, self._layers = traits, Features(), tuple(weights[name] for name in _LAYERS)
        self._bias = weights["traits.weight"] @ traits + weights["traits.bias"]
        self._state: Floats = np.zeros(weights["voice.weight"].size, np.float32)

    def hear(self, cues: Floats) -> float:
        """The probability that the beam's own talker speaks, from (cues, frames, bands) of power."""
        return _step(self._features(cues), self._state, self._bias, self._layers)
