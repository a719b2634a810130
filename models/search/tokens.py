"""The compiled core of the search: tokens pass along arcs, and leave a trail of steps behind them."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from beamscribe.models.search.graph import NO_LABEL, Graph, Indices

TOKEN = np.dtype(
    [("total", "f8"), ("history", "i8"), ("state", "i4"), ("step", "i4"), ("arc", "i4"), ("rival", "i4")],
    align=True,
)
"""The end of a path. `history` is a hash of its labels, and `rival` the next token in the same state."""
STEP = np.dtype([("parent", "i4"), ("arc", "i4"), ("score", "f4")])
"""One frame of a path. Parents come before their children, and −1 is the settled past."""

Records = NDArray[np.void]

_MAX_CANDIDATES = 2**18

kernel = njit(cache=True, nogil=True)


@njit(cache=True, nogil=True, inline="always")
def _place(tokens: Records, count: int, slots: Indices, state: int, total: float, history: int, variants: int) -> int:
    """Where a token belongs among `count`: in place of a worse one, at `count` if it is new, or −1 for nowhere.

    A state keeps its best token for each of up to `variants` histories. `slots` needs no clearing,
    because an entry counts only if the token that it names is in that state.
    """
    first = slots[state]
    if not 0 <= first < count or tokens[first]["state"] != state:
        if count == len(tokens):
            return -1
        slots[state], tokens[count]["rival"] = count, -1
        return count
    index, worst, held = first, first, 0
    while index >= 0:
        if tokens[index]["history"] == history:
            return index if total > tokens[index]["total"] else -1
        if tokens[index]["total"] < tokens[worst]["total"]:
            worst = index
        index, held = tokens[index]["rival"], held + 1
    if held < variants and count < len(tokens):
        slots[state], tokens[count]["rival"] = count, first
        return count
    return worst if total > tokens[worst]["total"] else -1


@kernel
def _follow_epsilons(graph: Graph, tokens: Records, count: int, slots: Indices, floor: float, variants: int) -> int:
    """Add the tokens that epsilon arcs lead to, in place. Returns the new count."""
    for index in range(count):
        slots[tokens[index]["state"]] = -1
    for index in range(count):
        state = tokens[index]["state"]
        tokens[index]["rival"], slots[state] = slots[state], index
    first_arc, targets, weights = graph.first_arc, graph.target, graph.weight
    index, revisit = 0, len(tokens)
    while index < count:
        source = tokens[index]
        for arc in range(first_arc[2 * source["state"]], first_arc[2 * source["state"] + 1]):
            total = source["total"] + weights[arc]
            at = (
                _place(tokens, count, slots, targets[arc], total, source["history"], variants) if total >= floor else -1
            )
            if at >= 0:
                token = tokens[at]
                token["total"], token["history"], token["step"] = total, source["history"], source["step"]
                token["state"] = targets[arc]
                count += at == count
                if at < index:  # It has improved since its own arcs were followed.
                    revisit = min(revisit, at)
        index += 1
        if index == count:
            index, revisit = revisit, len(tokens)
    return count


@kernel
def _workspace(graph: Graph, active: Records, variants: int) -> tuple[Records, Indices]:
    num_states = len(graph.final_weight)
    tokens = np.empty(max(len(active), min(num_states * variants, _MAX_CANDIDATES)), TOKEN)
    tokens[: len(active)] = active
    return tokens, np.empty(num_states, np.int32)


@kernel
def closure(graph: Graph, active: Records, variants: int) -> Records:
    """The tokens, and all that they reach without another frame."""
    tokens, slots = _workspace(graph, active, variants)
    return tokens[: _follow_epsilons(graph, tokens, len(active), slots, -np.inf, variants)].copy()


@kernel
def pass_tokens(
    graph: Graph,
    active: Records,
    trail: Records,
    scores: NDArray[np.float32],
    beam: float,
    max_active: int,
    variants: int,
) -> tuple[Records, Records]:
    """δ'(j) = max over arcs i→j of δ(i) + weight + score, pruned, for each frame. Returns new tokens and trail."""
    tokens, slots = _workspace(graph, active, variants)
    arrivals, count = np.empty_like(tokens), len(active)
    steps, num_steps = np.empty(len(trail) + len(scores) * max_active, STEP), len(trail)
    steps[:num_steps] = trail
    first_arc, targets, symbols, labels, weights = graph[:5]
    best = active["total"].max() if count else 0.0
    for frame in scores:
        count = _follow_epsilons(graph, tokens, count, slots, best - beam, variants)
        best, arrived = -np.inf, 0
        for source in tokens[:count]:
            for arc in range(first_arc[2 * source["state"] + 1], first_arc[2 * source["state"] + 2]):
                total, history = source["total"] + weights[arc] + frame[symbols[arc]], source["history"]
                if total < best - beam or total == -np.inf:
                    continue
                if variants > 1 and labels[arc] != NO_LABEL:
                    history = history * 1_000_003 + labels[arc] + 1
                at = _place(arrivals, arrived, slots, targets[arc], total, history, variants)
                if at >= 0:
                    token = arrivals[at]
                    token["total"], token["history"], token["state"] = total, history, targets[arc]
                    token["step"], token["arc"] = source["step"], arc
                    arrived += at == arrived
                    best = max(best, total)
        floor, count = best - beam, 0
        if arrived > max_active:
            floor = max(floor, np.partition(arrivals[:arrived]["total"], arrived - max_active)[arrived - max_active])
        ties = max_active
        for token in arrivals[:arrived]:
            ties -= token["total"] > floor
        for token in arrivals[:arrived]:
            ties -= token["total"] == floor
            if token["total"] > floor or (token["total"] == floor and ties >= 0):
                step = steps[num_steps]
                step["parent"], step["arc"], step["score"] = (
                    token["step"],
                    token["arc"],
                    frame[symbols[token["arc"]]],
                )
                token["step"] = num_steps
                tokens[count] = token
                count, num_steps = count + 1, num_steps + 1
    return tokens[:count].copy(), steps[:num_steps]


@kernel
def settle(active: Records, trail: Records) -> tuple[Records, Records]:
    """The steps that every token shares, and the rest of those that any has. Renumbers `active` in place."""
    users = np.zeros(len(trail) + 1, np.int32)
    for token in active:
        users[token["step"]] += 1
    for index in range(len(trail) - 1, -1, -1):
        users[trail[index]["parent"]] += users[index]
    used = np.flatnonzero(users[:-1])
    shared, kept = used[users[used] == len(active)], used[users[used] < len(active)]
    numbers = np.full(len(users), -1, np.int32)
    rest = trail[kept]
    for number, index in enumerate(kept):
        numbers[index], rest[number]["parent"] = number, numbers[trail[index]["parent"]]
    for token in active:
        token["step"] = numbers[token["step"]]
    return trail[shared], rest


@kernel
def trace(trail: Records, step: int) -> Indices:
    """The steps that lead to `step`, in order."""
    steps = []
    while step >= 0:
        steps.append(step)
        step = trail[step]["parent"]
    return np.array(steps[::-1], np.int32)


@kernel
def ancestors(active: Records, trail: Records, generations: int) -> Indices:
    steps: Indices = active["step"].copy()
    for index in range(len(steps)):
        for _ in range(generations):
            if steps[index] >= 0:
                steps[index] = trail[steps[index]]["parent"]
    return steps
