"""From speech and its words to a model: a flat start, Viterbi training, and then the recipe's own scorer."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from beamscribe.models.errors import ModelError
from beamscribe.models.hmm.bands import Bands, Samples
from beamscribe.models.hmm.durations import count_durations
from beamscribe.models.hmm.lexicon import Lexicon
from beamscribe.models.hmm.model import Hmm
from beamscribe.models.hmm.parts import SILENCE, Frames, Labelled, Parameters, Symbols
from beamscribe.models.hmm.recipe import Recipe
from beamscribe.models.hmm.scorers import SCORERS
from beamscribe.models.hmm.scorers.gmm import Gmm
from beamscribe.models.hmm.speller import StateSpeller, state_names
from beamscribe.models.hmm.transforms import TRANSFORMS
from beamscribe.models.language import Automaton, Speller, compile_decoder
from beamscribe.models.language.automaton import WordArc
from beamscribe.models.search import Graph, Search

_SCHEDULE = (1, 1, 1, 2, 2, 4, 4, 6)
"""Gaussians a state in each pass. The last two passes give states their context."""
_MIN_FRAMES = 120
"""A state with fewer gives way to its parent."""
_MAX_FRAMES = 1_500_000
_SAMPLED_UTTERANCES = 1500

logger = logging.getLogger(__name__)


class Speech(NamedTuple):
    """An utterance: its words, and once it is aligned the state of each frame. A talker's come together."""

    samples: Samples
    talker: str
    words: Sequence[str] = ()
    symbols: Symbols = np.zeros(0, np.int32)


class Inventory(NamedTuple):
    """The states that alignments count in."""

    lexicon: Lexicon
    states: list[str]
    parents: Symbols

    @classmethod
    def of(cls, lexicon: Lexicon, units: str) -> "Inventory":
        pairs = {
            name: parent
            for word, ways in lexicon.items()
            for way in ways
            for name, parent in state_names(word, way, units)
        }
        states = list(dict.fromkeys(["silence", *sorted(pairs.values()), *sorted(pairs)]))
        numbers = {name: number for number, name in enumerate(states)}
        return cls(lexicon, states, np.array([numbers[pairs.get(name, name)] for name in states], np.int32))

    def tied(self, alignments: Iterable[Symbols]) -> tuple["Inventory", Symbols]:
        """The states that have enough frames, and which of them stands for each old one."""
        counts = np.bincount(np.concatenate(list(alignments)), minlength=len(self.states))
        kept = (counts >= _MIN_FRAMES) | (self.parents == np.arange(len(counts)))
        numbers = (np.cumsum(kept) - 1).astype(np.int32)
        states = [name for name, keep in zip(self.states, kept, strict=True) if keep]
        return Inventory(self.lexicon, states, numbers[self.parents[kept]]), np.where(
            kept, numbers, numbers[self.parents]
        )


def sentence_graph(words: Sequence[str], speller: Speller) -> Graph:
    arcs = [WordArc(index, index + 1, word) for index, word in enumerate(words)] or [WordArc(0, 0)]
    return compile_decoder(Automaton("The text", True, len(words) + 1, arcs, {len(words): 0.0}), speller).graph


def force_align(graph: Graph, scores: Frames) -> Symbols | None:
    """The state of each frame, or None if the words do not fit."""
    for beam in 40, 1000:
        search = Search(graph, beam=beam, max_active=1000, horizon=2 * len(scores) + 2)
        settled = search.advance(scores)
        if ending := search.best(final=True):
            return graph.symbol[settled.then(ending).arcs]
    return None


def _flat_start(frames: Frames, chain: list[int]) -> Symbols:
    """Silence at the quiet ends, and the words' states spread evenly between."""
    low, high = np.percentile(frames[:, 0], [5, 95])
    loud = np.flatnonzero(frames[:, 0] >= low + 0.4 * (high - low))
    symbols, length = np.full(len(frames), SILENCE, np.int32), loud[-1] + 1 - loud[0]
    if chain:
        symbols[loud[0] : loud[-1] + 1] = np.array(chain)[np.arange(length) * len(chain) // length]
    return symbols


def _run(name: str, parameters: Parameters, talkers: Sequence[str], utterances: Iterable[Frames]) -> Iterable[Frames]:
    """Each run of one talker's utterances goes through one instance, as it would live."""
    for index, frames in enumerate(utterances):
        if index == 0 or talkers[index] != talkers[index - 1]:
            transform = TRANSFORMS[name](parameters)
        yield transform(frames, True)


def _features(recipe: Recipe, corpus: Sequence[Speech]) -> tuple[list[Parameters], Iterable[Frames]]:
    """Fit each transform in turn on what those before it give. The last one's output is made as it is read."""
    talkers, fitted, bands = [speech.talker for speech in corpus], [], dict[str, Bands]()
    stage: Iterable[Frames] = (
        bands.setdefault(speech.talker, Bands(recipe.spectrum == "lpc", recipe.vtln))(speech.samples, True)
        for speech in corpus
    )
    for name in recipe.chain:
        inputs = list(stage)
        sample = [Labelled(frames, speech.symbols) for frames, speech in zip(inputs, corpus, strict=True)]
        fitted.append(TRANSFORMS[name].fit(sample[:: 1 + len(sample) // _SAMPLED_UTTERANCES], recipe))
        stage = _run(name, fitted[-1], talkers, inputs)
    return fitted, stage


def align(corpus: Sequence[Speech], lexicon: Lexicon, units: str) -> tuple[Inventory, list[Speech]]:
    """Find the state of every frame, from nothing. An utterance whose words do not fit gets no symbols."""
    inventory = Inventory.of(lexicon, units)
    speller = StateSpeller(inventory.states, [[0.3]] * len(inventory.states), lexicon, units, 0)
    chains = [[state for word in speech.words for state in speller.chains(word)[0]] for speech in corpus]
    rough = [
        speech._replace(symbols=_flat_start(Bands(False, False)(speech.samples, True).mean(1, keepdims=True), chain))
        for speech, chain in zip(corpus, chains, strict=True)
    ]
    features = list(_features(Recipe(vtln=False, transforms=("level", "cepstra", "cms", "deltas")), rough)[1])
    graphs, everything = (
        [sentence_graph(speech.words, speller) for speech in corpus],
        np.concatenate(features),
    )
    alignments, fits = [speech.symbols for speech in rough], [True] * len(corpus)
    for number, mixtures in enumerate(_SCHEDULE, 1):
        logger.info("Aligning: pass %d of %d", number, len(_SCHEDULE))
        tied, stand_in = inventory.tied(alignments)
        stand_in = stand_in if number > len(_SCHEDULE) - 2 else tied.parents[stand_in]
        data, states = (
            Labelled(everything, stand_in[np.concatenate(alignments)]),
            np.arange(stand_in.max() + 1, dtype=np.int32),
        )
        scorer = Gmm(Gmm.fit(data, tied.parents[states], Recipe(mixtures=mixtures)))
        for index, (graph, frames) in enumerate(zip(graphs, features, strict=True)):
            found = force_align(graph, scorer(frames).take(stand_in, axis=1))
            alignments[index], fits[index] = alignments[index] if found is None else found, found is not None
    if not any(fits):
        raise ModelError("No recording is long enough for its words. Check the table.")
    inventory, stand_in = inventory.tied(alignments)
    return inventory, [
        speech._replace(symbols=stand_in[symbols[: len(symbols) * fit]])
        for speech, symbols, fit in zip(corpus, alignments, fits, strict=True)
    ]


def fit(recipe: Recipe, inventory: Inventory, corpus: Sequence[Speech]) -> Hmm:
    """A model from aligned speech. Of a large corpus it takes every few frames, as neighbours are much alike."""
    logger.info("Computing the features of %d utterances", len(corpus))
    transforms, features = _features(recipe, corpus)
    step = 1 + sum(len(speech.symbols) for speech in corpus) // _MAX_FRAMES
    symbols = np.concatenate([speech.symbols[::step] for speech in corpus])
    frames = np.concatenate([each[::step].copy() for each in features])
    scorer = SCORERS[recipe.scorer]
    parameters = scorer.fit(Labelled(frames, symbols), inventory.parents, recipe)
    durations = count_durations((speech.symbols for speech in corpus), inventory.parents)
    return Hmm(recipe, *inventory, durations, transforms, scorer(parameters))
