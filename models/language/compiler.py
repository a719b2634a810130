"""Turns an automaton over words into a search graph over a model's symbols."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from beamscribe.models.errors import ModelError
from beamscribe.models.language.automaton import Automaton
from beamscribe.models.search import EPSILON, Arcs, Graph
from beamscribe.models.search.graph import Indices

MAX_GRAPH_ARCS = 8_000_000

ENTRY, EXIT = 0, 1


class Templates(NamedTuple):
    """A small graph for each of some words, from its own state `ENTRY` to its own `EXIT`."""

    arcs: Arcs
    word: Indices
    """The word that each arc belongs to. A word with no arcs cannot be said."""
    pieces: Sequence[str]
    """The text of each label. A leading space begins a word."""


class Speller(Protocol):
    silence: int
    remedy: str
    """What to do about a word that cannot be said."""

    def templates(self, words: Sequence[str]) -> Templates:
        """`words` may include `ANY_WORD`."""


class Decoder(NamedTuple):
    graph: Graph
    pieces: Sequence[str]
    language: Automaton


def _ranges(starts: NDArray[np.intp], lengths: NDArray[np.intp]) -> Indices:
    """Each start, start + 1, … for its length, end to end."""
    indices: Indices = np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
    return indices


def compile_decoder(language: Automaton, speller: Speller) -> Decoder:
    """Each word gets one copy of its template for each state that it leads to. Silence may come between."""
    numbers = {word: number for number, word in enumerate(dict.fromkeys(a.word for a in language.arcs if a.word))}
    templates = speller.templates(list(numbers))
    num_arcs = np.bincount(templates.word, minlength=len(numbers))
    for word, place in language.lines.items():
        if not num_arcs[numbers[word]]:
            raise ModelError(f"{place}: the model cannot say '{word}'. {speller.remedy}")
    num_states = np.ones(len(numbers), np.int32)
    np.maximum.at(num_states, templates.word, templates.arcs.target + 1)

    rows = [(arc.source, arc.target, numbers.get(arc.word or "", -1), arc.weight) for arc in language.arcs]
    source, target, word_of, weight = np.array(rows).reshape(-1, 4).T
    spoken, target = word_of >= 0, target.astype(int)
    copies, copy_of = np.unique(target[spoken] * len(numbers) + word_of[spoken].astype(int), return_inverse=True)
    junctions, words = np.divmod(copies, len(numbers) or 1)
    if num_arcs[words].sum() > MAX_GRAPH_ARCS:
        raise ModelError(f"{language.name} needs a graph of more than {MAX_GRAPH_ARCS:,} arcs. Make it smaller.")
    bases = language.num_states + num_states[words].cumsum() - num_states[words]
    target[spoken] = bases[copy_of] + ENTRY

    by_word = np.argsort(templates.word, kind="stable")
    inner = templates.arcs.take(by_word[_ranges((num_arcs.cumsum() - num_arcs)[words], num_arcs[words])])
    base, junction = (np.repeat(values.astype(np.int32), num_arcs[words]) for values in (bases, junctions))
    pauses = np.union1d(junctions, 0)
    arcs = Arcs.joined(
        Arcs.of(source, target, EPSILON, weight=weight),
        Arcs.of(pauses, pauses, speller.silence),
        inner._replace(
            source=base + inner.source, target=np.where(inner.target == EXIT, junction, base + inner.target)
        ),
    )
    final_weight = np.full(language.num_states + num_states[words].sum(), -np.inf)
    final_weight[list(language.finals)] = list(language.finals.values())
    return Decoder(Graph.compile(arcs, final_weight, speller.silence), templates.pieces, language)
