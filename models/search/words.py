"""From a path through a graph to words."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from beamscribe.models.search.graph import NO_LABEL, Graph
from beamscribe.models.search.viterbi import Path


class Spoken(NamedTuple):
    """A word over frames `start:end` of a path."""

    text: str
    start: int
    end: int


def spell(path: Path, graph: Graph, pieces: Sequence[str]) -> list[Spoken]:
    """Join the path's labels into words. A word ends with its last frame that is not silence."""
    labels = graph.label[path.arcs]
    written = np.flatnonzero(labels != NO_LABEL)
    texts, starts = list[str](), list[int]()
    for frame, label in zip(written.tolist(), labels[written].tolist(), strict=True):
        if pieces[label].startswith(" ") or not texts:
            texts.append("")
            starts.append(frame)
        texts[-1] += pieces[label].strip()
    sounding = np.flatnonzero(graph.symbol[path.arcs] != graph.silence)
    limits = [limit for _, limit in pairwise([*starts, len(labels)])]
    ends = (sounding[np.searchsorted(sounding, limits) - 1] + 1).tolist()
    return [word for word in map(Spoken, texts, starts, ends) if word.text]
