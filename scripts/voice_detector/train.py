"""Train the voice detector.

    python scripts/voice_detector/train.py SPEECH_FOLDER... --soundfont FluidR3_GM.sf2 --out weights.npz

Each folder holds clean 16 kHz FLAC speech. Everything else is synthesised. Needs torch and tinysoundfont.
The network also learns a mask of the talker, as a second teacher. Only the voice output is kept.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from beamscribe.models.voice.features import FRAMES_PER_STEP, NUM_BANDS, NUM_PLANES, NUM_TRAITS
from examples import STEPS, Example, record

BATCH = 32
SPAN = 96
EMBEDDING, WIDTH = 56, 144
SCENES_PER_JOB = 50


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.input = torch.nn.Linear(NUM_PLANES * NUM_BANDS, EMBEDDING, bias=False)
        self.traits = torch.nn.Linear(NUM_TRAITS, EMBEDDING)
        self.gru = torch.nn.GRU(FRAMES_PER_STEP * EMBEDDING, WIDTH)
        self.voice = torch.nn.Linear(WIDTH, 1)
        self.mask = torch.nn.Linear(WIDTH, FRAMES_PER_STEP * NUM_BANDS)
        self.direct = torch.nn.Parameter(torch.tensor([[1.0], [0], [1], [0]]).repeat(1, NUM_BANDS))

    def forward(self, planes: torch.Tensor, traits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(steps, examples, frames, planes, bands) to logits: of a voice, and of the first half's masks."""
        embedded = (self.input(planes.flatten(-2)) + self.traits(traits)[:, None]).relu()
        state = self.gru(embedded.flatten(-2))[0]
        half = planes.shape[1] // 2
        context = self.mask(state[:, :half]).unflatten(-1, (FRAMES_PER_STEP, NUM_BANDS))
        return self.voice(state)[..., 0], context + (self.direct * planes[:, :half]).sum(-2)


def loss_on(network: Network, masked: list[Example], others: list[Example], rng: Generator) -> torch.Tensor:
    """The losses of the voice and of the mask on a random batch."""
    chosen = [pool[index] for pool in (masked, others) for index in rng.integers(len(pool), size=BATCH // 2)]
    starts = rng.integers(STEPS - SPAN + 1, size=BATCH)

    def stacked(field: str) -> torch.Tensor:
        parts = [(getattr(example, field), start) for example, start in zip(chosen, starts, strict=True)]
        return torch.tensor(np.stack([part[at : at + SPAN] for part, at in parts if part is not None], 1)).float()

    planes = stacked("features")
    colouring = torch.nn.functional.interpolate(0.25 * torch.randn(BATCH, 1, 8), NUM_BANDS, mode="linear")
    planes[..., 1, :] += colouring
    # A hidden stretch of bands stops the network from knowing its few talkers by heart.
    hidden = (torch.arange(NUM_BANDS) - NUM_BANDS * torch.rand(BATCH, 1, 1, 1)).abs() < 5 * torch.rand(BATCH, 1, 1, 1)
    planes[:, BATCH // 2 :] *= ~hidden[BATCH // 2 :]
    voice, mask = network(planes, torch.tensor(np.stack([example.traits for example in chosen])))
    error = (0.6 * torch.nn.functional.logsigmoid(mask)).exp() * stacked("heard") - stacked("wanted")
    # Speech that is removed costs a recogniser more than noise that is left.
    mask_loss = (error.square() * (1 + 2 * (error < 0))).mean()
    voice_loss = torch.nn.functional.binary_cross_entropy_with_logits(voice, stacked("voice"), stacked("weight"))
    return torch.stack([voice_loss, mask_loss])


def train(examples: list[Example], updates: int, out: Path) -> None:
    def pools(part: list[Example]) -> list[list[Example]]:
        return [[example for example in part if (example.wanted is None) == side] for side in (False, True)]

    torch.manual_seed(0)
    network, rng, held_out = Network(), np.random.default_rng(0), len(examples) // 30
    checking, learning = pools(examples[:held_out]), pools(examples[held_out:])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=updates, pct_start=0.05)
    for update in range(1, updates + 1):
        optimiser.zero_grad()
        (loss_on(network, *learning, rng) @ torch.tensor([1.0, 5.0])).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
        if (updates - update) % 500 == 0:
            with torch.no_grad():
                for name, part in ("seen", learning), ("held out", checking):
                    voice, mask = sum(loss_on(network, *part, np.random.default_rng(n)) for n in range(12)) / 12
                    print(f"update {update}, {name}: voice {voice:.4f}, mask {mask:.4f}", flush=True)
            kept = {
                name: value for name, value in network.state_dict().items() if not name.startswith(("mask", "direct"))
            }
            np.savez(out, **{name: value.half().numpy() for name, value in kept.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--soundfont", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--scenes", type=int, default=1800)
    parser.add_argument("--updates", type=int, default=6000)
    options = parser.parse_args()
    job = partial(record, options.folders, options.soundfont, num_scenes=SCENES_PER_JOB)
    with ProcessPoolExecutor() as pool:
        examples = [made for part in pool.map(job, range(options.scenes // SCENES_PER_JOB)) for made in part]
    torch.set_num_threads(1)
    train(examples, options.updates, options.out)


if __name__ == "__main__":
    main()
