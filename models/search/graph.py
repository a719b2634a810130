"""Search graphs, compiled to flat arrays."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

NO_LABEL = -1


class Graph(NamedTuple):
    """A weighted automaton that starts in state 0 and takes one arc per frame.

    The arcs that leave state s are `first_arc[s]:first_arc[s + 1]`. Taking arc a in frame t adds
    `weight[a] + scores[t, symbol[a]]` to the path and writes `label[a]`.
    """

    first_arc: NDArray[np.int32]
    target: NDArray[np.int32]
    symbol: NDArray[np.int32]
    label: NDArray[np.int32]
    weight: NDArray[np.float32]
    final_weight: NDArray[np.float32]
    """(states,), added to a path that ends there; −∞ where none may end."""
    silence: int
    """The symbol of frames that belong to no word."""

    @classmethod
    def compile(
        cls,
        *,
        source: ArrayLike,
        target: ArrayLike,
        symbol: ArrayLike,
        label: ArrayLike,
        weight: ArrayLike,
        final_weight: ArrayLike,
        silence: int,
    ) -> Self:
        """Build a graph from one value per arc, in any order."""
        sources, finals = np.asarray(source), np.asarray(final_weight, np.float32)
        order = np.argsort(sources, kind="stable")
        return cls(
            first_arc=np.searchsorted(sources[order], np.arange(len(finals) + 1)).astype(np.int32),
            target=np.asarray(target, np.int32)[order],
            symbol=np.asarray(symbol, np.int32)[order],
            label=np.asarray(label, np.int32)[order],
            weight=np.asarray(weight, np.float32)[order],
            final_weight=finals,
            silence=silence,
        )


def ctc_graph(num_symbols: int, blank: int) -> Graph:
    """Any sequence of CTC tokens: a token is written when it differs from the frame before.

    A state remembers the last symbol, numbered from the blank so that the search starts there.
    """
    source, target = np.indices((num_symbols, num_symbols), np.int32).reshape(2, -1)
    symbol = (target + blank) % num_symbols
    return Graph.compile(
        source=source,
        target=target,
        symbol=symbol,
        label=np.where((target == source) | (symbol == blank), NO_LABEL, symbol),
        weight=np.zeros(len(source), np.float32),
        final_weight=np.zeros(num_symbols),
        silence=blank,
    )
