"""Words as chains of HMM states."""

import math
from collections.abc import Sequence

import numpy as np

from beamscribe.models.hmm.lexicon import Lexicon, look_up, within
from beamscribe.models.hmm.parts import SILENCE
from beamscribe.models.language import Templates
from beamscribe.models.language.automaton import ANY_WORD
from beamscribe.models.language.compiler import ENTRY, EXIT
from beamscribe.models.search import EPSILON, NO_LABEL, Arcs

_DURATION_WEIGHT = 0.3


def state_names(word: str, phones: tuple[str, ...], units: str) -> list[tuple[str, str]]:
    """The name of each state of a word, and of its parent.

    A phone has three. They are tied: the first knows the phone before and the last the one after. The
    middle one belongs to the word. A whole word has 5 to 12.
    """
    if units == "words":
        return [(f"{word}.{index}",) * 2 for index in range(min(max(3 * len(phones), 5), 12))]
    names = []
    for before, phone, after in zip(("", *phones), phones, (*phones[1:], ""), strict=False):
        for index, context in enumerate([f"{before}-{phone}", f"{before}-{phone}+{after}/{word}", f"{phone}+{after}"]):
            names.append((f"{context if units == 'triphones' else phone}.{index}", f"{phone}.{index}"))
    return names


class StateSpeller:
    """A state that training saw too little of gives way to its parent.

    Explicit durations are a copy of the state for each frame spent in it, with its own chance of leaving.
    """

    silence = SILENCE

    def __init__(
        self,
        states: Sequence[str],
        leaving: list[list[float]],
        lexicon: Lexicon,
        units: str,
        word_penalty: float,
    ) -> None:
        self._numbers = {name: number for number, name in enumerate(states)}
        self._phones = {name.rpartition(".")[0] for name in states}
        self._weights = [
            [(_DURATION_WEIGHT * math.log(p), _DURATION_WEIGHT * math.log(1 - p)) for p in row] for row in leaving
        ]
        self._lexicon, self._units, self._word_penalty = lexicon, units, word_penalty
        self.remedy = (
            "A whole-word model knows only the words that it was trained on."
            if units == "words"
            else "Give its pronunciation, in the model's phones, with --set lexicon=FILE."
        )

    def chains(self, word: str) -> list[list[int]]:
        """The states of each pronunciation that the model can say."""
        chains = []
        for phones in self._lexicon.get(word) or look_up(word):
            names = state_names(word, within(phones, self._phones), self._units)
            chain = [self._numbers.get(name, self._numbers.get(parent, -1)) for name, parent in names]
            chains += [chain] if -1 not in chain and chain not in chains else []
        return chains

    def templates(self, words: Sequence[str]) -> Templates:
        labels: dict[str, int] = {}
        rows: list[tuple[float, ...]] = []
        for number, asked in enumerate(words):
            state = EXIT
            for word in self._lexicon if asked == ANY_WORD else [asked]:
                for chain in self.chains(word):
                    exits, label = [(ENTRY, -self._word_penalty)], labels.setdefault(f" {word}", len(labels))
                    for symbol in chain:
                        rows += [(number, source, state + 1, symbol, label, weight) for source, weight in exits]
                        exits, label, last = [], NO_LABEL, state + len(self._weights[symbol])
                        for leave, stay in self._weights[symbol]:
                            state += 1
                            exits.append((state, leave))
                            rows.append((number, state, min(state + 1, last), symbol, NO_LABEL, stay))
                    rows += [(number, source, EXIT, EPSILON, NO_LABEL, weight) for source, weight in exits]
        owner, *columns = np.array(rows).reshape(-1, 6).T
        return Templates(Arcs.of(*columns), owner.astype(np.int32), list(labels))
