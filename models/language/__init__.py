"""What may be said: grammars, phrase lists and n-grams, and their compilation into search graphs."""

from beamscribe.models.language.arpa import read_arpa
from beamscribe.models.language.automaton import Automaton, Match, open_vocabulary, plain_words
from beamscribe.models.language.compiler import Decoder, Speller, Templates, compile_decoder
from beamscribe.models.language.grammar import read_grammar, read_phrases

__all__ = [
    "Automaton",
    "Decoder",
    "Match",
    "Speller",
    "Templates",
    "compile_decoder",
    "open_vocabulary",
    "plain_words",
    "read_arpa",
    "read_grammar",
    "read_phrases",
]
