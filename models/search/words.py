"""From a path through a graph to words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from beamscribe.models.search.graph import NO_LABEL, Graph
from beamscribe.models.search.viterbi import Path


@dataclass
class Spoken:
    """A word over frames `start:end` of a path."""

    text: str
    start: int
    end: int
    confidence: float
    """The product of the probabilities of the word's pieces, each in the frame where it is written."""


def spell(path: Path, graph: Graph, pieces: Sequence[str]) -> list[Spoken]:
    """Join the path's labels into words. A word ends with its last frame that is not silence."""
    words: list[Spoken] = []
    for frame, (arc, score) in enumerate(zip(*path, strict=True)):
        if (label := graph.label[arc]) != NO_LABEL:
            if pieces[label].startswith(" ") or not words:
                words.append(Spoken("", frame, frame + 1, 1.0))
            words[-1].text += pieces[label].strip()
            words[-1].confidence *= math.exp(score)
        if words and graph.symbol[arc] != graph.silence:
            words[-1].end = frame + 1
    return [word for word in words if word.text]
