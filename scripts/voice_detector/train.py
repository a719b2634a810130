"""Train the voice detector.

    python scripts/voice_detector/train.py SPEECH_FOLDER... --soundfont FluidR3_GM.sf2 --out weights.npz

Each folder holds clean 16 kHz FLAC speech. Everything else is synthesised. Needs torch and tinysoundfont.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import sounds
import soxr
import torch
from numpy.random import Generator
from scipy import ndimage, signal
from sounds import RATE, Sound

from beamscribe.models.voice.features import FRAMES_PER_STEP, NUM_BANDS, NUM_FEATURES, Features, band_power

STEPS = 128
FRAMES = STEPS * FRAMES_PER_STEP
BATCH = 48
WIDTH = 128
CLIP_SECONDS = 10


def bands_of(sound: Sound) -> Sound:
    """(frames, bands) of power with unit mean, through the front end's square-root Hann window."""
    window = np.sqrt(signal.get_window("hann", 512))
    frames = np.lib.stride_tricks.sliding_window_view(sound, 512)[::256]
    bands = band_power((np.abs(np.fft.rfft(frames * window)) ** 2).astype(np.float32))
    return bands / (bands.mean() + 1e-20)


def labelled_speech(rng: Generator, file: Path) -> tuple[Sound, Sound]:
    """A recording at a random speed in a random room, and which of its frames are speech."""
    dry = soundfile.read(file)[0]
    dry = np.pad(soxr.resample(dry - dry.mean(), RATE * rng.uniform(0.85, 1.25), RATE, "LQ"), (0, RATE // 3))
    level = bands_of(dry)[:, 3:].mean(1)
    floor = np.percentile(level[: -RATE // 3 // 256], 8)
    loud = level > max(np.percentile(level, 97) / 500, min(10 * floor, level.max() / 50))
    loud = ndimage.binary_closing(ndimage.binary_opening(loud, np.ones(3)), np.ones(8))
    return bands_of(sounds.in_room(rng, dry)), loud


class Mixer:
    """Mixes scenes in band power, which is quick enough to make every one of them new."""

    def __init__(self, folders: list[Path], soundfont: Path, rng: Generator) -> None:
        self.rng, band, length = rng, sounds.Band(soundfont, rng), CLIP_SECONDS * RATE
        self.speech = []
        for folder in folders:
            files = sorted(folder.rglob("*.flac"))
            self.speech.append(
                [labelled_speech(rng, files[n % len(files)]) for n in range(max(600, 2 * len(files)))]
            )
        self.music = [bands_of(sounds.in_room(rng, band.play(CLIP_SECONDS, 1 + n % 6))) for n in range(1200)]
        self.noise = [
            bands_of(sounds.in_room(rng, make(rng, length)))
            for make in (sounds.hiss, sounds.motor, sounds.clatter)
            for _ in range(400)
        ]
        self.floor = bands_of(rng.standard_normal(60 * length))

    def pick(self, pool: list):
        return pool[self.rng.integers(len(pool))]

    def excerpt(self, bands: Sound) -> Sound:
        return bands.take(np.arange(FRAMES) + self.rng.integers(len(bands)), axis=0, mode="wrap")

    def coloured(self, bands: Sound, decibels: float, spread: float = 5) -> Sound:
        curve = np.interp(np.linspace(0, 7, NUM_BANDS), np.arange(8), self.rng.normal(0, spread, 8))
        bands = bands * (10 ** (curve / 10)).astype(np.float32)
        return bands * np.float32(10 ** (decibels / 10) / (bands.mean() + 1e-20))

    def talk(self) -> tuple[Sound, Sound]:
        """Stretches of speech, some as short as a word, with pauses between them."""
        rng, bands, labels = self.rng, np.zeros((FRAMES, NUM_BANDS), np.float32), np.zeros(FRAMES, bool)
        at = int(rng.choice([0, rng.integers(FRAMES * 3 // 4)], p=[0.3, 0.7]))
        while at < FRAMES:
            spoken, loud = self.pick(self.pick(self.speech))
            edges = np.r_[0, np.flatnonzero(loud[1:] < loud[:-1]) + 1, len(loud)]
            first, last = (
                np.sort(rng.choice(edges, 2, replace=False)) if rng.random() < 0.6 else (0, len(loud))
            )
            first = rng.integers(first, last) if at == 0 else first
            length = min(last - first, FRAMES - at)
            bands[at : at + length] = spoken[first : first + length] * 10 ** rng.uniform(-0.4, 0.4)
            labels[at : at + length] = loud[first : first + length]
            at += length + rng.integers(5, 150)
        return bands, labels

    def interference(self) -> Sound:
        rng, kind = self.rng, self.rng.random()
        if kind < 0.15:
            return sum(self.excerpt(self.pick(self.pick(self.speech))[0]) for _ in range(rng.integers(8, 25)))
        if kind < 0.5:
            return self.excerpt(self.pick(self.noise))
        music = self.excerpt(self.pick(self.music))
        if kind < 0.65:  # A stand-in for singing: a voice that holds its sounds, over the music.
            pace = np.repeat(rng.choice([0.02, 0.1, 0.3, 0.8], FRAMES // 8), 8)
            voice = self.excerpt(self.pick(self.pick(self.speech))[0])[np.cumsum(pace).astype(int)]
            music = (
                music
                + self.coloured(voice, rng.uniform(-6, 6))
                * self.excerpt(self.floor / self.floor.mean(0)) ** 0.3
            )
        return music

    def scene(self) -> tuple[Sound, Sound]:
        rng = self.rng
        speech, labels = self.talk()
        if rng.random() < 0.3 or not labels.any():
            speech, labels = 0 * speech, np.zeros_like(labels)
        bands = self.coloured(speech, 10 * np.log10(labels.mean() + 1e-9))
        if rng.random() < 0.93:
            bands += self.coloured(self.excerpt(self.floor), rng.uniform(-45, -3), spread=8)
        for _ in range(rng.choice([0, 1, 1, 1, 2])):
            sound = self.coloured(self.interference(), rng.uniform(-22, 2))
            sound[: rng.choice([0, rng.integers(FRAMES)], p=[0.7, 0.3])] = 0
            bands += sound
        if rng.random() < 0.1:  # Telephone bandwidth.
            bands[:, rng.integers(50, 54) :] *= 1e-6
        return self.coloured(bands, 0, spread=2), labels.reshape(STEPS, -1).mean(1)

    def batch(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Features (steps, scenes, features) and labels (steps, scenes)."""
        bands, labels = (np.stack(part) for part in zip(*(self.scene() for _ in range(BATCH)), strict=True))
        describe, steps = Features(), bands.reshape(BATCH, STEPS, FRAMES_PER_STEP, NUM_BANDS)
        features = np.stack([describe(steps[:, step]) for step in range(STEPS)])
        return torch.tensor(features, dtype=torch.float32), torch.tensor(labels.T, dtype=torch.float32)


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.input = torch.nn.Linear(NUM_FEATURES, WIDTH)
        self.gru = torch.nn.GRU(WIDTH, WIDTH)
        self.output = torch.nn.Linear(WIDTH, 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.output(self.gru(self.input(features).relu())[0])[..., 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--soundfont", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--updates", type=int, default=8000)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    mixer, network = Mixer(options.folders, options.soundfont, np.random.default_rng(0)), Network()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 3e-3, total_steps=options.updates, pct_start=0.05
    )
    losses = []
    for update in range(1, options.updates + 1):
        features, labels = mixer.batch()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(network(features), labels)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if update % 250 == 0:
            print(f"update {update}: loss {np.mean(losses[-250:]):.4f}", flush=True)
    np.savez(options.out, **{name: value.half().numpy() for name, value in network.state_dict().items()})


if __name__ == "__main__":
    main()
