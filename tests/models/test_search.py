import numpy as np
import pytest

from beamscribe.models.search import EPSILON, NO_LABEL, Arcs, Graph, Path, Search

STATES, SYMBOLS = 4, 3


def random_graph(rng):
    source, target = rng.integers(STATES, size=(2, 9))
    symbol = rng.integers(SYMBOLS, size=9)
    forward = np.sort(rng.permuted(np.tile(np.arange(STATES), (3, 1)), axis=1)[:, :2])
    arcs = Arcs.joined(
        Arcs.of(source, target, symbol, rng.integers(NO_LABEL, 3, size=9), -rng.random(9)),
        Arcs.of(*forward.T, EPSILON, weight=rng.normal(size=3)),
    )
    return arcs, np.where(rng.random(STATES) < 0.6, -rng.random(STATES), -np.inf)


def every_path(arcs, finals, scores, state=0):
    """The total, symbols and labels of each path."""
    if not len(scores) and np.isfinite(finals[state]):
        yield finals[state], (), ()
    for source, target, symbol, label, weight in zip(*arcs, strict=True):
        if source == state and symbol == EPSILON:
            yield from ((total + weight, *more) for total, *more in every_path(arcs, finals, scores, target))
        elif source == state and len(scores):
            for total, symbols, labels in every_path(arcs, finals, scores[1:], target):
                yield (
                    total + weight + scores[0, symbol],
                    (symbol, *symbols),
                    (label,) * int(label != NO_LABEL) + labels,
                )


@pytest.mark.parametrize("seed", range(40))
def test_it_equals_exhaustive_search_however_the_frames_are_split(seed):
    rng = np.random.default_rng(seed)
    (arcs, finals), scores = random_graph(rng), rng.normal(size=(5, SYMBOLS)).astype(np.float32)
    graph = Graph.compile(arcs, finals, 0)
    search, settled = Search(graph, beam=1e3, max_active=100, horizon=100), Path()
    for piece in np.split(scores, np.sort(rng.integers(6, size=2))):
        settled = settled.then(search.advance(piece))
    paths = list(every_path(arcs, finals, scores))
    total, ending = next(search.endings(), (None, None))
    if not paths:
        assert ending is None
        return
    assert total == pytest.approx(max(paths)[0], abs=1e-4)
    assert tuple(graph.symbol[settled.then(ending).arcs]) in [path[1] for path in paths if path[0] > total - 1e-4]


@pytest.mark.parametrize("seed", range(20))
def test_variants_give_the_best_distinct_label_sequences(seed):
    rng = np.random.default_rng(seed)
    (arcs, finals), scores = random_graph(rng), rng.normal(size=(4, SYMBOLS)).astype(np.float32)
    graph = Graph.compile(arcs, finals, 0)
    search = Search(graph, beam=1e3, max_active=100, horizon=100, variants=3)
    settled, found, true = search.advance(scores), {}, {}
    for total, ending in search.endings():
        labels = graph.label[settled.then(ending).arcs]
        found.setdefault(tuple(labels[labels != NO_LABEL]), total)
    for total, _, labels in sorted(every_path(arcs, finals, scores), reverse=True):
        true.setdefault(labels, total)
    assert list(found.values())[:3] == pytest.approx(list(true.values())[:3], abs=1e-4)


def test_paths_that_never_merge_are_settled_at_the_horizon():
    graph = Graph.compile(Arcs.of([0, 0, 1, 2], [1, 2, 1, 2], [0, 1, 0, 1]), [0, 0, 0], 0)
    search = Search(graph, beam=1e3, max_active=10, horizon=20)
    assert len(search.advance(np.tile([0, -0.01], (9, 1))).arcs) == 0
    assert set(graph.symbol[search.advance(np.tile([0, -0.01], (11, 1))).arcs]) == {0}


def test_a_fork_leaves_the_search_as_it_was():
    graph = Graph.compile(Arcs.of([0, 0], [0, 0], [0, 1]), [0], 0)
    search = Search(graph, beam=10, max_active=10, horizon=20)
    search.fork().advance(np.full((3, 2), -5))
    assert next(search.endings())[0] == 0


def test_tied_paths_do_not_exceed_the_limit():
    graph = Graph.compile(Arcs.of(0, np.arange(1, 50), 0), np.zeros(50), 0)
    search = Search(graph, beam=10, max_active=5, horizon=20)
    search.advance(np.zeros((1, 1)))
    assert len(list(search.endings())) == 5
