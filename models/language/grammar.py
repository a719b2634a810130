"""Grammars and phrase lists, from the text that people type."""

import re
from collections.abc import Iterator

from beamscribe.models.errors import ModelError
from beamscribe.models.language.automaton import Automaton, WordArc, plain_words
from beamscribe.models.language.jsgf import read_jsgf

MAX_CHARACTERS = 2**20
MAX_PHRASES = 5000

_BONUS_PER_LETTER = 1.3
_MAX_BONUS = 14.0
_JSGF = re.compile(r"^\s*#\s*jsgf|<[^<>\n]{1,200}>\s*=", re.IGNORECASE)


def read_grammar(text: str, name: str) -> Automaton:
    """JSGF, or one sentence a line."""
    _check_size(text, name)
    if _JSGF.search(text):
        return read_jsgf(text, name)
    automaton = Automaton(name, closed=True)
    children: dict[tuple[int, str], int] = {}
    for number, words in _lines(text, name):
        state = 0
        for word in words:
            if (state, word) not in children:
                children[state, word] = automaton.state()
                automaton.add(WordArc(state, children[state, word], word), number)
            state = children[state, word]
        automaton.finals[state] = 0.0
    if not automaton.finals:
        raise ModelError(f"{name} has no sentences. Write one a line, or use JSGF.")
    return automaton


def read_phrases(text: str, name: str) -> Automaton:
    """A loop through state 0 for each line. Its bonus grows with its length, and comes only at its end."""
    _check_size(text, name)
    automaton = Automaton(name)
    for count, (number, words) in enumerate(_lines(text, name)):
        if count == MAX_PHRASES:
            raise ModelError(f"{name}, line {number}: there may be {MAX_PHRASES} phrases. Keep the rarest.")
        state = 0
        for word in words:
            automaton.add(WordArc(state, state := automaton.state(), word), number)
        automaton.add(WordArc(state, 0, weight=min(_MAX_BONUS, _BONUS_PER_LETTER * (len("".join(words)) - 1))))
    return automaton


def _check_size(text: str, name: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise ModelError(f"{name} has more than {MAX_CHARACTERS:,} characters. Make it smaller.")


def _lines(text: str, name: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(text.splitlines(), 1):
        if line.lstrip().startswith("#"):
            continue
        if mark := re.search(r"[|<>\[\]{}]", line):
            raise ModelError(
                f"{name}, line {number}: '{mark[0]}' has no meaning in a plain list. Write each wording on a "
                "line of its own, or in a grammar use JSGF: `public <rule> = ...;`."
            )
        if words := plain_words(line):
            yield number, words
