"""Random music and singing, at 16 kHz."""

from pathlib import Path

import numpy as np
import tinysoundfont
from numpy.random import Generator
from scipy import ndimage, signal

from beamscribe.models.features import RATE
from beamscribe.workflows.simulation.sounds import Sound

_DRUMS = 9
_SCALE = np.array([0, 2, 4, 5, 7, 9, 11])


class Band:
    """Plays General MIDI instruments, drums and sound effects at random."""

    def __init__(self, soundfont: Path, rng: Generator) -> None:
        self._synth = tinysoundfont.Synth(samplerate=RATE, gain=-10)
        self._font, self._rng = self._synth.sfload(str(soundfont)), rng

    def play(self, seconds: float, num_players: int) -> Sound:
        rng, synth = self._rng, self._synth
        synth.sounds_off()
        channels = [_DRUMS if rng.random() < 0.2 else player for player in range(num_players)]
        for channel in channels:
            drums = channel == _DRUMS
            synth.program_select(channel, self._font, 0, 0 if drums else int(rng.integers(128)), drums)
        key, octaves = rng.integers(12), rng.integers(3, 8, num_players)
        busy, every = rng.uniform(0.25, 1, num_players), rng.choice([1, 1, 2, 4, 8], num_players)
        beat, pieces = int(RATE * rng.uniform(0.07, 0.3)), []
        for tick in range(int(seconds * RATE / beat) + 1):
            for player, channel in enumerate(channels):
                if tick % every[player] == 0:
                    synth.notes_off(channel)
                    for _ in range(rng.choice([1, 1, 1, 3]) * (rng.random() < busy[player])):
                        note = 12 * octaves[player] + key + rng.choice(_SCALE)
                        note = rng.integers(27, 88) if channel == _DRUMS else note
                        synth.noteon(channel, int(note), int(rng.integers(60, 127)))
            pieces.append(np.frombuffer(synth.generate(beat), np.float32)[::2])
        return np.concatenate(pieces)[: int(seconds * RATE)]


def sung(rng: Generator, speech: Sound) -> Sound:
    """A stand-in for singing: the spectral outline of speech, drawn out, on held notes with vibrato."""
    length = len(speech)
    notes = rng.choice(_SCALE, 200)[np.cumsum(rng.random(length) < rng.uniform(1.5, 4) / RATE)]
    vibrato = rng.uniform(0, 0.5) * np.sin(2 * np.pi * rng.uniform(4, 7) * np.arange(length) / RATE)
    pitch = rng.uniform(110, 330) * 2 ** ((signal.lfilter([0.003], [1, -0.997], notes) + vibrato) / 12)
    pulses = np.diff(np.floor(np.cumsum(pitch) / RATE), prepend=0) + 0.02 * rng.standard_normal(length)
    outline = ndimage.uniform_filter1d(np.abs(signal.stft(speech, nperseg=512)[2]), 9, axis=0)
    pace = np.repeat(rng.choice([0.05, 0.2, 0.5, 1], outline.shape[1] // 8 + 1), 8)[: outline.shape[1]]
    shaped = signal.stft(pulses, nperseg=512)[2] * outline[:, np.cumsum(pace).astype(int) % outline.shape[1]]
    return signal.istft(shaped, nperseg=512)[1][:length]
