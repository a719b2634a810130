"""A trainable HMM recogniser that runs frame by frame."""

from beamscribe.models.hmm.lexicon import Lexicon, read_lexicon
from beamscribe.models.hmm.model import Hmm, find_hmm
from beamscribe.models.hmm.recipe import Recipe

__all__ = ["Hmm", "Lexicon", "Recipe", "find_hmm", "read_lexicon"]
