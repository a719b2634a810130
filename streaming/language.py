"""What a stream expects to hear."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from beamscribe.devices import InputError
from beamscribe.devices.text import read_text
from beamscribe.models.errors import ModelError
from beamscribe.models.language import (
    Automaton,
    Decoder,
    Speller,
    compile_decoder,
    open_vocabulary,
    read_arpa,
    read_grammar,
    read_phrases,
)
from beamscribe.streaming.settings import Settings


@dataclass(frozen=True)
class Language:
    """A grammar decides alone. Without one, the n-gram and the phrases weight the model's own vocabulary."""

    speller: Speller
    grammar: Automaton | None = None
    phrases: Automaton | None = None
    ngram: Automaton | None = None

    @classmethod
    def load(cls, speller: Speller, settings: Settings) -> Self:
        def read(parse: Callable[[str, str], Automaton], file: Path | None) -> Automaton | None:
            return parse(read_text(file), str(file)) if file else None

        parts = (
            (read_grammar, settings.grammar),
            (read_phrases, settings.phrases),
            (read_arpa, settings.ngram),
        )
        return cls(speller, *(read(*part) for part in parts))._compiled()

    def changed(self, grammar: str | None, phrases: str | Sequence[str] | None) -> Self:
        """With each part that is given as text in place of its own. An empty one removes it."""
        changes: dict[str, Any] = {}
        try:
            if grammar is not None:
                changes["grammar"] = read_grammar(grammar.lstrip("\ufeff"), "The grammar") if grammar.strip() else None
            if phrases is not None:
                text = phrases if isinstance(phrases, str) else "\n".join(phrases)
                changes["phrases"] = read_phrases(text, "The phrases")
            return replace(self, **changes)._compiled()
        except ModelError as error:
            raise InputError(str(error)) from error

    @cached_property
    def decoder(self) -> Decoder:
        free = self.ngram or open_vocabulary()
        return compile_decoder(self.grammar or (free.favouring(self.phrases) if self.phrases else free), self.speller)

    def _compiled(self) -> Self:
        _ = self.decoder  # A word that the model cannot say is reported now, not in mid-stream.
        return self
