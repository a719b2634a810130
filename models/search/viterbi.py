"""Token-passing Viterbi search with beam pruning and a bounded traceback."""

import copy
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from beamscribe.models.search import tokens
from beamscribe.models.search.graph import Graph, Indices


class Path(NamedTuple):
    """The arc taken in each frame, and the model's score for that arc's symbol."""

    arcs: Indices = np.zeros(0, np.int32)
    scores: NDArray[np.float32] = np.zeros(0, np.float32)

    def then(self, later: "Path") -> "Path":
        return Path(np.concatenate([self.arcs, later.arcs]), np.concatenate([self.scores, later.scores]))


class Search:
    """The best path through a graph, found a few frames at a time.

    `advance` hands over the frames that are settled, which no later score can change, and forgets
    them. Frames settle where all surviving paths merge. If they have not merged within `horizon`
    frames, the best path decides, so memory stays under `horizon × max_active` steps. With `variants`
    above 1, each state keeps that many paths with different labels, which makes N-best lists.
    """

    def __init__(self, graph: Graph, *, beam: float, max_active: int, horizon: int, variants: int = 1) -> None:
        self._graph, self._limits, self._variants = graph, (float(beam), max_active, variants), variants
        self._interval, self._frames = max(1, horizon // 2), 0
        self._active, self._trail = np.zeros(1, tokens.TOKEN), np.zeros(0, tokens.STEP)
        self._active["step"] = -1

    def advance(self, scores: NDArray[np.float32]) -> Path:
        """Take in (frames, symbols) log-probabilities, and return the newly settled frames."""
        settled, scores = Path(), np.ascontiguousarray(scores, np.float32)
        while len(scores):
            count = min(len(scores), self._interval - self._frames % self._interval)
            active, trail = tokens.pass_tokens(self._graph, self._active, self._trail, scores[:count], *self._limits)
            scores, self._frames = scores[count:], self._frames + count
            if self._frames % self._interval == 0 and len(active):
                past = tokens.ancestors(active, trail, self._interval)
                active = active[past == past[active["total"].argmax()]]
            shared, self._trail = tokens.settle(active, trail)
            self._active, settled = active, settled.then(Path(shared["arc"], shared["score"]))
        return settled

    def best(self, *, final: bool = False) -> Path | None:
        """The best path over the unsettled frames, or None if there is none. With `final`, it must be able to end."""
        if final:
            return next((path for _, path in self.endings()), None)
        return self._trace(self._active["step"][self._active["total"].argmax()]) if len(self._active) else None

    def endings(self) -> Iterator[tuple[float, Path]]:
        """The paths that can end here, best first, each with its total score."""
        reached = tokens.closure(self._graph, self._active, self._variants)
        totals = reached["total"] + self._graph.final_weight[reached["state"]]
        for index in np.argsort(-totals, kind="stable")[: np.isfinite(totals).sum()]:
            yield float(totals[index]), self._trace(reached["step"][index])

    def fork(self) -> Self:
        """A copy that can try out scores which may yet be revised."""
        return copy.copy(self)

    def _trace(self, step: int) -> Path:
        steps = self._trail[tokens.trace(self._trail, int(step))]
        return Path(steps["arc"], steps["score"])
