"""An HMM model, and the folder that holds one: JSON and safetensors."""

import pathlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from beamscribe.models.acoustic import Scores
from beamscribe.models.errors import ModelError
from beamscribe.models.features import HOP
from beamscribe.models.hmm.adapters import ADAPTERS
from beamscribe.models.hmm.bands import Bands, Samples
from beamscribe.models.hmm.durations import leaving_chances
from beamscribe.models.hmm.lexicon import Lexicon
from beamscribe.models.hmm.parts import Adapter, Frames, Labelled, Parameters, Scorer, Symbols, pooled
from beamscribe.models.hmm.recipe import Recipe
from beamscribe.models.hmm.scorers import SCORERS
from beamscribe.models.hmm.speller import StateSpeller
from beamscribe.models.hmm.transforms import TRANSFORMS
from beamscribe.models.search import Spoken

BUNDLED = "alphadigits"

_DESCRIPTION, _TENSORS = "hmm.json", "hmm.safetensors"
_BATCH_SAMPLES = 2048
"""Scoring costs much the same for 13 frames as for 6, so a listener waits for this many samples."""
_CONFIDENT = 0.6
_LESSON_FRAMES = 2000


def find_hmm(model: str) -> pathlib.Path | None:
    """The folder of `model`, if it is an HMM."""
    folder = pathlib.Path(__file__).parent / BUNDLED if model.lower() == BUNDLED else pathlib.Path(model).expanduser()
    return folder if (folder / _DESCRIPTION).is_file() else None


class _Description(BaseModel):
    format: Literal[1] = 1
    recipe: Recipe
    states: list[str]
    lexicon: dict[str, list[str]]


class Features:
    """One talker's samples to frames, through as many of the recipe's transforms as have parameters."""

    def __init__(self, recipe: Recipe, transforms: Sequence[Parameters]) -> None:
        self._bands = Bands(recipe.spectrum == "lpc", recipe.vtln)
        self._transforms = [TRANSFORMS[name](each) for name, each in zip(recipe.chain, transforms, strict=False)]

    def __call__(self, samples: Samples, last: bool = True) -> Frames:
        frames = self._bands(samples, last)
        for transform in self._transforms:
            frames = transform(frames, last)
        return frames


@dataclass
class Hmm:
    """State 0 is silence. `durations` has a histogram for each state, and `parents` its context-free twin."""

    frame_samples = HOP
    beam = 22.0
    max_active = 1000
    tolerance = 0.8
    least_confidence = 0.4
    noise_floor = 0.3
    word_tail = 0.0
    streams_per_core = 12

    recipe: Recipe
    lexicon: Lexicon
    states: list[str]
    parents: Symbols
    durations: Frames
    transforms: list[Parameters]
    scorer: Scorer
    folder: pathlib.Path = field(default_factory=pathlib.Path)

    @classmethod
    def load(cls, folder: pathlib.Path, more_words: Lexicon | None = None) -> Self:
        try:
            described, tensors = (
                _Description.model_validate_json((folder / _DESCRIPTION).read_bytes()),
                load_file(folder / _TENSORS),
            )

            def group(prefix: str) -> Parameters:
                return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

            recipe = described.recipe
            lexicon = {word: [tuple(text.split()) for text in texts] for word, texts in described.lexicon.items()}
            transforms = [group(f"transform{index}.") for index in range(len(recipe.chain))]
            parts = (
                tensors["parents"],
                tensors["durations"],
                transforms,
                SCORERS[recipe.scorer](group("scorer.")),
            )
            model = cls(recipe, lexicon | (more_words or {}), described.states, *parts, folder)
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise ModelError(
                f"The model in {folder} is damaged, or comes from a later release. Copy or train it again."
            ) from error
        if odd := next((word for word in more_words or () if not model.speller.chains(word)), None):
            raise ModelError(
                f"The lexicon's '{odd}' has a phone that the model lacks. Use the CMU dictionary's phones."
            )
        return model

    def save(self, folder: pathlib.Path) -> None:
        tensors: Parameters = {"parents": self.parents, "durations": self.durations}
        groups = {f"transform{index}": each for index, each in enumerate(self.transforms)} | {
            "scorer": self.scorer.parameters
        }
        tensors |= {f"{prefix}.{name}": value for prefix, group in groups.items() for name, value in group.items()}
        # With every choice written out, the folder does not depend on a later release's defaults.
        recipe = Recipe(
            **self.recipe.model_dump()
            | {"transforms": self.recipe.chain, "cepstra": self.recipe.num_cepstra, "adapter": self.recipe.live_adapter}
        )
        lexicon = {word: [" ".join(phones) for phones in ways] for word, ways in self.lexicon.items()}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _TENSORS).write_bytes(save({name: np.ascontiguousarray(value) for name, value in tensors.items()}))
        description = _Description(recipe=recipe, states=self.states, lexicon=lexicon)
        (folder / _DESCRIPTION).write_text(description.model_dump_json() + "\n", encoding="utf-8")

    @cached_property
    def speller(self) -> StateSpeller:
        leaving = leaving_chances(self.durations, self.recipe.durations)
        return StateSpeller(self.states, leaving, self.lexicon, self.recipe.units, self.recipe.word_penalty)

    def features(self) -> Features:
        return Features(self.recipe, self.transforms)

    def listener(self) -> "_Listener":
        return _Listener(self)

    def confidences(self, words: list[Spoken], scores: Scores, symbols: Symbols) -> list[float]:
        """exp of the mean amount by which a word's states trail the best state of each frame."""
        behind = scores[np.arange(len(symbols)), symbols] - scores.max(1)
        return [float(np.exp(behind[word.start : word.end].mean())) for word in words]


class _Listener:
    def __init__(self, model: Hmm) -> None:
        self._features, self._scorer = model.features(), model.scorer.for_talker()
        self._adapter_name, self._nothing = model.recipe.live_adapter, np.zeros((0, len(model.states)), np.float32)
        self._adapter: Adapter | None = None
        self._waiting: list[Samples] = []
        self._heard: list[Frames] = []
        self._latest: list[Frames] = []
        self._unlearnt: list[Labelled] = []
        self._learnt = 0

    def hear(self, samples: Samples, last: bool = False) -> Scores:
        self._waiting.append(samples)
        if not last and sum(map(len, self._waiting)) < _BATCH_SAMPLES:
            return self._nothing
        frames, self._waiting = self._features(np.concatenate(self._waiting), last), []
        self._heard += [frames] if self._adapter_name != "none" else []
        if last:
            self._latest, self._heard = self._heard, []
        return self._scorer(frames) if len(frames) else self._nothing

    def learn(self, symbols: Symbols, confidence: float) -> None:
        """Utterances wait until they add a good share to what is known, since adapting has a fixed cost."""
        if not self._latest or confidence < _CONFIDENT:
            return
        self._unlearnt.append(Labelled(np.concatenate(self._latest), symbols))
        if (fresh := sum(len(each.symbols) for each in self._unlearnt)) >= min(self._learnt / 2, _LESSON_FRAMES):
            self._adapter = self._adapter or ADAPTERS[self._adapter_name](self._scorer)
            self._scorer = self._adapter.learn(pooled(self._unlearnt))
            self._learnt, self._unlearnt = self._learnt + fresh, []
