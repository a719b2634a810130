"""Token-passing Viterbi search with beam pruning and a bounded traceback."""

import copy
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from beamscribe.models.search.graph import Graph

_TOKEN = np.dtype([("state", "i4"), ("parent", "i4"), ("arc", "i4"), ("score", "f4"), ("total", "f8")])

Tokens = NDArray[np.void]
"""One frame's surviving paths, best first. `parent` indexes the frame before."""


class Path(NamedTuple):
    """The arc taken in each frame, and the model's score for that arc's symbol."""

    arcs: tuple[int, ...] = ()
    scores: tuple[float, ...] = ()

    def then(self, later: "Path") -> "Path":
        return Path(self.arcs + later.arcs, self.scores + later.scores)


@njit(cache=True, nogil=True)
def _pass_tokens(
    graph: Graph, tokens: Tokens, scores: NDArray[np.float32], beam: float, max_active: int
) -> Tokens:
    """One frame of δ'(j) = max over arcs i→j of δ(i) + weight + score, pruned."""
    totals = np.full(len(graph.final_weight), -np.inf)
    parents = np.empty(len(totals), np.int32)
    arcs = np.empty(len(totals), np.int32)
    best = -np.inf
    for parent in range(len(tokens)):
        state = tokens[parent]["state"]
        for arc in range(graph.first_arc[state], graph.first_arc[state + 1]):
            total = tokens[parent]["total"] + graph.weight[arc] + scores[graph.symbol[arc]]
            target = graph.target[arc]
            if total >= best - beam and total > totals[target]:
                totals[target], parents[target], arcs[target] = total, parent, arc
                best = max(best, total)

    states = np.flatnonzero((totals >= best - beam) & (totals > -np.inf))
    states = states[np.argsort(-totals[states], kind="mergesort")][:max_active]
    survivors = np.empty(len(states), _TOKEN)
    for rank, state in enumerate(states):
        token = survivors[rank]
        token["state"], token["parent"], token["arc"] = state, parents[state], arcs[state]
        token["score"], token["total"] = scores[graph.symbol[arcs[state]]], totals[state]
    return survivors


class Search:
    """The best path through a graph, found a few frames at a time.

    `advance` hands over the frames that are settled, which no later score can change, and forgets
    them. Frames settle where all surviving paths merge. If they have not merged within `horizon`
    frames, the best path decides, so memory stays under `horizon × max_active` tokens.
    """

    def __init__(self, graph: Graph, *, beam: float, max_active: int, horizon: int) -> None:
        self._graph, self._beam, self._max_active, self._horizon = graph, beam, max_active, horizon
        self._tokens: Tokens = np.zeros(1, _TOKEN)
        self._history: list[Tokens] = []

    def advance(self, scores: NDArray[np.float32]) -> Path:
        """Take in (frames, symbols) log-probabilities, and return the newly settled frames."""
        settled = []
        for frame in np.ascontiguousarray(scores):
            self._tokens = _pass_tokens(self._graph, self._tokens, frame, self._beam, self._max_active)
            self._history.append(self._tokens)
            if len(self._history) > self._horizon and len(self._tokens):
                self._drop_rivals_of_best()
                settled.append(self._settle())
        settled.append(self._settle())
        return Path(
            tuple(arc for path in settled for arc in path.arcs),
            tuple(score for path in settled for score in path.scores),
        )

    def best(self, *, final: bool = False) -> Path | None:
        """The best path over the unsettled frames, or None if there is none.

        With `final`, the path must end in a final state.
        """
        totals = self._tokens["total"]
        if final:
            totals = totals + self._graph.final_weight[self._tokens["state"]]
        if not np.isfinite(totals).any():
            return None
        return self._trace(len(self._history), int(totals.argmax()))

    def fork(self) -> Self:
        """A copy that can try out scores which may yet be revised."""
        twin = copy.copy(self)
        twin._history = self._history.copy()
        return twin

    def _trace(self, num_frames: int, index: int) -> Path:
        """The path over the first `num_frames` of the history that ends in token `index`."""
        arcs, scores = [], []
        for tokens in reversed(self._history[:num_frames]):
            _, index, arc, score, _ = tokens[index].item()
            arcs.append(arc)
            scores.append(score)
        return Path(tuple(reversed(arcs)), tuple(reversed(scores)))

    def _settle(self) -> Path:
        ancestors = np.arange(len(self._tokens))
        for num_frames in range(len(self._history), 0, -1):
            if len(ancestors) == 1:
                path = self._trace(num_frames, ancestors[0])
                del self._history[:num_frames]
                return path
            ancestors = np.unique(self._history[num_frames - 1]["parent"][ancestors])
        return Path()

    def _drop_rivals_of_best(self) -> None:
        """Keep the paths that agree with the best one on the older half of the history."""
        ancestors = np.arange(len(self._tokens))
        for tokens in reversed(self._history[self._horizon // 2 + 1 :]):
            ancestors = tokens["parent"][ancestors]
        self._tokens = self._history[-1] = self._tokens[ancestors == ancestors[0]]
