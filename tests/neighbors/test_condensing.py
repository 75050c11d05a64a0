"""Condensing keeps the 1-NN decisions on the training rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

from kinrule import KinruleError, KNNClassifier, condense

ROWS = st.lists(
    st.tuples(st.integers(0, 6), st.sampled_from([0, 0.5, 30]), st.sampled_from("pq"), st.sampled_from("abc")),
    min_size=1,
    max_size=40,
)


@given(ROWS, st.sampled_from(["euclidean", "manhattan", "chebyshev"]), st.sampled_from(["auto", None, "standard"]))
def test_decisions_are_kept_among_ties_and_conflicting_copies(rows, metric, scale):
    X, y = np.array([row[:3] for row in rows], object), np.array([row[3] for row in rows])
    kept, model = condense(X, y, metric=metric, scale=scale), KNNClassifier(1, metric=metric, scale=scale)
    assert kept.tolist() == sorted(set(kept.tolist()))
    assert model.fit(X[kept], y[kept]).predict(X).tolist() == model.fit(X, y).predict(X).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_decisions_are_kept_with_missing_numbers(seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(200, 3)), random.integers(0, 3, 200)
    X[:, 0] = np.where(random.random(200) < 0.3, np.nan, X[:, 0] + 2 * y)
    kept = condense(X, y, scale="range")
    assert KNNClassifier(1, scale="range").fit(X[kept], y[kept]).score(X, y) == 1


def test_few_digits_are_kept_and_any_nearest_neighbour_gets_the_rest_right():
    X, y = load_digits(return_X_y=True)
    kept = condense(X, y)
    assert len(kept) < 0.1 * len(y)
    assert KNeighborsClassifier(1).fit(X[kept], y[kept]).score(X, y) == 1
    np.testing.assert_array_equal(condense(X, y, n_jobs=1), kept)


def test_one_class_needs_one_row_and_bad_input_is_refused():
    assert len(condense(np.eye(9), ["a"] * 9)) == 1
    with pytest.raises(KinruleError, match="9 rows but y has 2"):
        condense(np.eye(9), ["a", "b"])


def test_a_bad_seed_is_named():
    with pytest.raises(KinruleError, match="random_state='x'"):
        condense([[0], [1]], [0, 1], random_state="x")
