"""Automata over words. Every kind of language becomes one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from beamscribe.models.errors import ModelError

ANY_WORD = "<any>"
MAX_ARCS = 500_000
MAX_WORD_LETTERS = 48

_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")


def plain_words(text: str) -> list[str]:
    """The words of `text`, in lower case and without accents or punctuation."""
    if not text.isascii():
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.replace("’", "'")))
    return _WORD.findall(text.lower())


class WordArc(NamedTuple):
    """Without a word it takes no time. `weight` is a natural logarithm."""

    source: int
    target: int
    word: str | None = None
    weight: float = 0.0
    tag: str | None = None


class Match(NamedTuple):
    rule: str | None
    tags: list[str]


@dataclass
class Automaton:
    """It starts in state 0. `name` and `lines` say where its words were written, for messages."""

    name: str
    closed: bool = False
    """Whether speech that it does not describe is rejected."""
    num_states: int = 1
    arcs: list[WordArc] = field(default_factory=list)
    finals: dict[int, float] = field(default_factory=dict)
    rules: dict[int, str] = field(default_factory=dict)
    """The rule that ends in each final state."""
    lines: dict[str, str] = field(default_factory=dict)
    """Words that are not listed here are left out if the model cannot say them."""
    hub: int = 0
    """In an open language, the state with no history."""

    def state(self) -> int:
        self.num_states += 1
        return self.num_states - 1

    def add(self, arc: WordArc, line: int | None = None) -> None:
        if len(self.arcs) >= MAX_ARCS:
            raise ModelError(f"{self.name} expands to more than {MAX_ARCS:,} words. Make it smaller.")
        if arc.word and line:
            place = self.lines.setdefault(arc.word, f"{self.name}, line {line}")
            if len(arc.word) > MAX_WORD_LETTERS:
                raise ModelError(f"{place}: a word has more than {MAX_WORD_LETTERS} letters. Check the spaces.")
        self.arcs.append(arc)

    def favouring(self, phrases: "Automaton") -> "Automaton":
        """A copy with the loops of `phrases` at its hub."""

        def moved(state: int) -> int:
            return self.num_states + state - 1 if state else self.hub

        loops = [arc._replace(source=moved(arc.source), target=moved(arc.target)) for arc in phrases.arcs]
        size = self.num_states + phrases.num_states - 1
        return replace(self, num_states=size, arcs=self.arcs + loops, lines=self.lines | phrases.lines)

    def match(self, words: Sequence[str]) -> Match | None:
        """The rule and tags of the first way in which `words` can be read."""
        stack: list[tuple[int, int, tuple[str, ...]]] = [(0, 0, ())]
        seen = set()
        while stack:
            state, done, tags = stack.pop()
            if done == len(words) and state in self.finals:
                return Match(self.rules.get(state), list(tags))
            if (state, done) not in seen:
                seen.add((state, done))
                stack += [
                    (arc.target, done + bool(arc.word), (*tags, arc.tag) if arc.tag else tags)
                    for arc in reversed(self._leaving[state])
                    if arc.word is None or arc.word in words[done : done + 1]
                ]
        return None

    @cached_property
    def _leaving(self) -> dict[int, list[WordArc]]:
        leaving = defaultdict(list)
        for arc in self.arcs:
            leaving[arc.source].append(arc)
        return leaving


def open_vocabulary() -> Automaton:
    """Any of the model's words, in any order."""
    return Automaton("The vocabulary", arcs=[WordArc(0, 0, ANY_WORD)], finals={0: 0.0})
