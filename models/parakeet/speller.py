"""Words as CTC tokens."""

from collections.abc import Iterator, Sequence

import numpy as np

from beamscribe.models.language import Templates
from beamscribe.models.language.automaton import ANY_WORD
from beamscribe.models.language.compiler import ENTRY, EXIT
from beamscribe.models.search import EPSILON, Arcs

_REPEAT_PENALTY = 1e-3
"""Enough that a token over two frames is read as one."""


class PieceSpeller:
    """A word may be split into pieces in any way, as the model splits a word that it does not know."""

    remedy = "Write numbers and symbols out in English letters."

    def __init__(self, pieces: Sequence[str], blank: int) -> None:
        self._pieces, self.silence = pieces, blank
        self._numbers = {piece: number for number, piece in enumerate(pieces) if piece}
        self._longest = max(map(len, pieces))

    def templates(self, words: Sequence[str]) -> Templates:
        """A state between each two letters, where blanks may come, and a state for each piece that fits."""
        rows = [(number, *step) for number, word in enumerate(words) for step in self._steps(word)]
        word, before, after, piece = np.array(rows, np.int32).reshape(-1, 4).T
        lengths = np.array([len(text) + 2 for text in words], np.int32)
        state = lengths[word] + np.arange(len(word)) - np.searchsorted(word, word)
        rest_word, rest = np.divmod(np.unique((word.astype(int) * 2**16 + after)[after != EXIT]), 2**16)
        ends = np.flatnonzero(np.array([text == ANY_WORD for text in words], bool))
        arcs = Arcs.joined(
            Arcs.of(before, state, piece, piece, -_REPEAT_PENALTY),
            Arcs.of(state, state, piece),
            Arcs.of(state, after, EPSILON),
            Arcs.of(rest, rest, self.silence),
            Arcs.of(np.full(len(ends), 2), EXIT, EPSILON),
        )
        return Templates(arcs, np.concatenate([word, word, word, rest_word, ends]).astype(np.int32), self._pieces)

    def _steps(self, word: str) -> Iterator[tuple[int, int, int]]:
        """The states before and after each piece that can be part of the word, and the piece."""
        if word == ANY_WORD:
            for number, piece in enumerate(self._pieces):
                if number != self.silence:
                    yield ENTRY if piece.startswith(" ") else 2, 2, number
        elif all(letter in self._numbers for letter in word):
            text = f" {word}"
            states = [ENTRY, *range(2, len(text) + 1), EXIT]
            for start in range(len(text)):
                for end in range(start + 1, min(start + self._longest, len(text)) + 1):
                    if (found := self._numbers.get(text[start:end])) is not None:
                        yield states[start], states[end], found
