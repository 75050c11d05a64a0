import pickle

import numpy as np
import pytest

import naive_neighbors as naive
from kinrule import KinruleError, NeighborIndex
from neighbor_tables import as_input, draw_table


def test_a_large_offset_cancels():
    assert NeighborIndex([[1e8 + 1, 1e8]]).query([[1e8, 1e8 + 1]])[0] == np.sqrt(2)


@pytest.mark.parametrize(
    ("dtype", "a", "b", "distance"),
    [(np.uint8, [0], [255], 255), (np.int8, [-128], [127], 255), (np.uint16, [352, 916], [350, 660], 65540**0.5)],
)
def test_small_integers_do_not_wrap(dtype, a, b, distance):
    for row, query in ((a, b), (b, a)):
        assert NeighborIndex(np.array([row], dtype)).query(np.array([query], dtype))[0] == distance


@pytest.mark.parametrize("kind", ["few values", "gaussian"])
def test_each_row_without_itself(kind):
    train, _ = draw_table(0, 600, 0, kind, 2)
    matrix = naive.distances(train, train) + np.diag(np.full(600, np.inf))
    _, indices = NeighborIndex(as_input(train)).query(None, 5)
    np.testing.assert_array_equal(indices, np.argsort(matrix, axis=1, kind="stable")[:, :5])


@pytest.mark.parametrize(
    ("kind", "width", "categories"), [("few values", 3, 1), ("gaussian", 30, 0), ("clusters", 9, 0)]
)
def test_answers_ignore_threads_batches_and_history(kind, width, categories):
    train, queries = map(as_input, draw_table(1, 20_000, 3000, kind, width, categories, 0.01))
    together = NeighborIndex(train, n_jobs=1).query(queries, 4)
    np.testing.assert_array_equal(NeighborIndex(train, n_jobs=5).query(queries, 4), together)
    index = NeighborIndex(train)
    for part in (slice(7, 8), slice(0, 100), slice(None), slice(7, 8)):
        np.testing.assert_array_equal(index.query(queries[part], 4), [array[part] for array in together])


def test_the_index_keeps_its_own_rows():
    X = np.random.default_rng(0).normal(size=(100, 3))
    index, queries = NeighborIndex(X), X.copy()
    X[:] = 0
    for copy in (index, pickle.loads(pickle.dumps(index))):
        assert copy.query(queries)[1].ravel().tolist() == list(range(100))


def test_any_memory_layout():
    X = np.random.default_rng(0).normal(size=(200, 8))
    expected = NeighborIndex(X[:, ::2].copy()).query(None, 3)
    frozen = X[:, ::2].copy()
    frozen.flags.writeable = False
    for form in (X[:, ::2], np.asfortranarray(X[:, ::2]), frozen, X[:, ::2].astype(">f8"), X[:, ::2].tolist()):
        np.testing.assert_array_equal(NeighborIndex(form).query(None, 3), expected)


def test_no_queries():
    assert NeighborIndex([[1], [2]]).query(np.empty((0, 1)), 2)[1].shape == (0, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: NeighborIndex(np.empty((0, 2))), "empty"),
        (lambda: NeighborIndex([[1, 2], [3, np.inf]]), "'x1' has an infinite value in row 2"),
        (lambda: NeighborIndex([[1], [2], [3]]).query([[1]], 6), "k = 6 is more than the 3 training rows"),
        (lambda: NeighborIndex([[1], [2], [3]]).query(None, 3), "less the row itself"),
        (lambda: NeighborIndex([[1]]).query([[1]], 0), "whole number at least 1"),
        (lambda: NeighborIndex([[1]]).query([[1, 2]]), "2 features"),
        (lambda: NeighborIndex([[1]], "hamming"), "Choose one of 'euclidean'"),
        (lambda: NeighborIndex([[1]], "minkowski", p=0.5), "at least 1"),
        (lambda: NeighborIndex([[1]], scale="unit"), "'range'"),
        (lambda: NeighborIndex([[1]], n_jobs=0), "n_jobs"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(KinruleError, match=message):
        call()
