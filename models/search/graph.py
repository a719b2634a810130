"""Search graphs, compiled to flat arrays."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

NO_LABEL = -1
EPSILON = -1
"""The symbol of an arc that takes no frame. Such an arc has no label, and no cycle of them gains weight."""

Indices = NDArray[np.int32]


class Arcs(NamedTuple):
    """One entry per arc. Taking one in frame t adds `weight + scores[t, symbol]` and writes `label`."""

    source: Indices
    target: Indices
    symbol: Indices
    label: Indices
    weight: NDArray[np.float32]

    @classmethod
    def of(
        cls,
        source: ArrayLike,
        target: ArrayLike,
        symbol: ArrayLike,
        label: ArrayLike = NO_LABEL,
        weight: ArrayLike = 0,
    ) -> Self:
        """A single value stands for the same on every arc."""
        *indices, weights = np.broadcast_arrays(*map(np.atleast_1d, (source, target, symbol, label, weight)))
        source, target, symbol, label = (column.astype(np.int32, copy=False) for column in indices)
        return cls(source, target, symbol, label, weights.astype(np.float32, copy=False))

    @classmethod
    def joined(cls, *parts: "Arcs") -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, indices: ArrayLike) -> "Arcs":
        return Arcs.of(*(column[np.asarray(indices)] for column in self))


class Graph(NamedTuple):
    """A weighted automaton that starts in state 0.

    State s has the epsilon arcs `first_arc[2s]:first_arc[2s + 1]`, and then the others up to `first_arc[2s + 2]`.
    """

    first_arc: Indices
    target: Indices
    symbol: Indices
    label: Indices
    weight: NDArray[np.float32]
    final_weight: NDArray[np.float32]
    """(states,), added to a path that ends there; −∞ where none may end."""
    silence: int
    """The symbol of frames that belong to no word."""

    @classmethod
    def compile(cls, arcs: Arcs, final_weight: ArrayLike, silence: int) -> Self:
        finals, keys = np.asarray(final_weight, np.float32), 2 * arcs.source + (arcs.symbol != EPSILON)
        first_arc = np.append(0, np.bincount(keys, minlength=2 * len(finals)).cumsum()).astype(np.int32)
        _, target, symbol, label, weight = arcs.take(np.argsort(keys, kind="stable"))
        return cls(first_arc, target, symbol, label, weight, finals, silence)
