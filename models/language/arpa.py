"""Back-off n-gram models in the ARPA format."""

import math
import re

from beamscribe.models.errors import ModelError
from beamscribe.models.language.automaton import ANY_WORD, MAX_WORD_LETTERS, Automaton, WordArc, plain_words

MAX_NGRAMS = 150_000

_WEIGHT = 0.5
"""Of the language model against the acoustic one."""
_WORD_BONUS = 1.5
_UNKNOWN = -7.0
"""The log₁₀ probability of a word that the file lacks."""

Ngrams = dict[tuple[str, ...], tuple[float, float]]


def _plain(word: str) -> str:
    return word.lower() if word.startswith("<") else "".join(plain_words(word)) or "<unk>"


def _parse(text: str, name: str) -> Ngrams:
    """Each n-gram's log₁₀ probability and back-off weight."""
    ngrams: Ngrams = {}
    missing: dict[int, int] = {}
    order = number = -1

    def error(cause: str) -> ModelError:
        return ModelError(f"{name}, line {max(number, 1)}: {cause}.")

    for number, written in enumerate(text.splitlines(), 1):  # noqa: B007
        line = written.strip().lower()
        if line == "\\data\\" or order < 0 or not line:
            order = 0 if line == "\\data\\" else order
        elif not order and (count := re.fullmatch(r"ngram\s+(\d)\s*=\s*(\d{1,15})", line)):
            missing[int(count[1])] = int(count[2])
            if sum(missing.values()) > MAX_NGRAMS:
                raise error(f"there may be {MAX_NGRAMS:,} n-grams in all; prune the model")
        elif heading := re.fullmatch(r"\\(?:(\d)-grams:|end\\)", line):
            if missing.get(order):
                raise error(f"{missing[order]} of the {order}-grams that the header counts are missing")
            if not heading[1]:
                return ngrams
            order = int(heading[1])
        else:
            fields = line.split()
            try:
                probability, back_off = (
                    float(fields[0]),
                    float(fields[order + 1]) if fields[order + 1 :] else 0.0,
                )
            except ValueError:
                probability = back_off = math.nan
            if not (order and order < len(fields) <= order + 2 and probability <= 0 and back_off < 100):
                raise error(f"expected a log probability, {order or 1} word(s) and perhaps a back-off weight")
            if not missing.get(order):
                raise error(f"there are more {order}-grams than the header counts")
            missing[order] -= 1
            ngrams[tuple(map(_plain, fields[1 : order + 1]))] = max(probability, -99), max(back_off, -99)
    raise error("the file stops before \\end\\" if order >= 0 else "there is no \\data\\ line, so this is not ARPA")


def read_arpa(text: str, name: str) -> Automaton:
    """A state for each history, with an arc to the next shorter one. Words that it lacks stay possible."""
    ngrams, automaton, scale = _parse(text, name), Automaton(name), _WEIGHT * math.log(10)
    states = {history: automaton.state() for history in dict.fromkeys([(), *(ngram[:-1] for ngram in ngrams)])}

    def enter(source: int, history: tuple[str, ...], word: str | None, weight: float) -> None:
        while history not in states:
            weight, history = weight + ngrams.get(history, (0, 0))[1], history[1:]
        automaton.add(WordArc(source, states[history], word, scale * weight + _WORD_BONUS * bool(word)))

    automaton.hub = states[()]
    automaton.finals[automaton.hub] = 0.0
    enter(0, ("<s>",), None, 0)
    enter(automaton.hub, (), ANY_WORD, _UNKNOWN)
    for history, state in states.items():
        if history:
            enter(state, history[1:], None, ngrams.get(history, (0, 0))[1])
    for ngram, (probability, _) in ngrams.items():
        if ngram[-1] == "</s>":
            automaton.finals[states[ngram[:-1]]] = scale * probability
        elif not ngram[-1].startswith("<") and len(ngram[-1]) <= MAX_WORD_LETTERS:
            enter(states[ngram[:-1]], ngram, ngram[-1], probability)
    return automaton
