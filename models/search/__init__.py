"""One incremental Viterbi search, and the graphs that it runs over."""

from beamscribe.models.search.graph import NO_LABEL, Graph, ctc_graph
from beamscribe.models.search.viterbi import Path, Search
from beamscribe.models.search.words import Spoken, spell

__all__ = ["NO_LABEL", "Graph", "Path", "Search", "Spoken", "ctc_graph", "spell"]
