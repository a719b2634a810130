"""One incremental Viterbi search, and the graphs that it runs over."""

from beamscribe.models.search.graph import EPSILON, NO_LABEL, Arcs, Graph
from beamscribe.models.search.viterbi import Path, Search
from beamscribe.models.search.words import Spoken, spell

__all__ = ["EPSILON", "NO_LABEL", "Arcs", "Graph", "Path", "Search", "Spoken", "spell"]
