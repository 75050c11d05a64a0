import json
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kinrule import KinruleError, KNNClassifier, load, save
from kinrule.table.convert import conform_table, learn_table
from kinrule.table.labels import class_weights, conform_labels, learn_labels

COLUMNS = {
    "count": [3, None, 70_000],
    "size": [0.1, 2.5, None],
    "colour": ["red", None, "blue"],
    "flag": [True, False, None],
    "day": [date(2020, 1, 31), None, date(1969, 12, 31)],
    "moment": [None, datetime(2020, 1, 31, 12, 0, 1), datetime(2020, 2, 1)],
    "price": [Decimal("0.30"), Decimal("1.15"), None],
}
PLAIN = [
    [3, 0.1, "red", True, "2020-01-31", None, 0.3],
    [None, 2.5, None, False, None, "2020-01-31 12:00:01", 1.15],
    [70_000, None, "blue", None, "1969-12-31", "2020-02-01 00:00:00", None],
]
FORMS = {
    "pandas": pd.DataFrame(COLUMNS),
    "nullable pandas": pd.DataFrame(COLUMNS).convert_dtypes().astype({"colour": "category"}),
    "polars": pl.DataFrame(COLUMNS).with_columns(pl.col("colour").cast(pl.Categorical)),
    "arrow": pa.concat_tables([pa.table(COLUMNS)[:1], pa.table(COLUMNS)[1:]]),
    "rows": [list(row) for row in zip(*COLUMNS.values())],
    "dicts": [dict(zip(COLUMNS, row)) for row in zip(*COLUMNS.values())],
}


def plain(table):
    return [list(table.row(row).values()) for row in range(len(table))]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(form):
    table = learn_table(FORMS[form])
    assert plain(table) == PLAIN
    assert [column.categories for column in table.schema.categorical] == [("blue", "red"), (False, True)]
    assert plain(conform_table(FORMS[form], learn_table(FORMS["arrow"]).schema)) == PLAIN


def test_named_columns_match_by_name_and_only_used_ones_are_needed():
    schema = learn_table(pd.DataFrame({"a": [1], "b": [2]})).schema
    assert plain(conform_table(pd.DataFrame({"b": [5], "a": [4], "c": [[1]]}), schema)) == [[4, 5]]
    assert plain(conform_table(pd.DataFrame({"b": [5]}), schema, ["b"])) == [[5]]
    with pytest.raises(KinruleError, match="no column 'a'"):
        conform_table(pd.DataFrame({"b": [5]}), schema)


def test_categories_stay_categories_when_only_numbers_come_later():
    schema = learn_table(pd.DataFrame({"a": [1, 2, "x"]})).schema
    assert conform_table(pd.DataFrame({"a": [2.0, 1.0, 7.0, None]}), schema).codes.ravel().tolist() == [1, 0, -2, -1]


def test_categorical_marks_columns_by_name_or_position():
    frame = pd.DataFrame({"a": [10, 9], "b": [0.5, 1.5], "c": [1, 2]})
    assert [column.categories for column in learn_table(frame, ["a", -2]).schema.columns] == [(9, 10), (0.5, 1.5), ()]


def test_a_mask_of_categorical_columns_must_fit():
    assert [column.is_category for column in learn_table([[1, 2]], [False, True]).schema.columns] == [False, True]
    with pytest.raises(KinruleError, match="2 truth values for 3 columns"):
        learn_table([[1, 2, 3]], [False, True])


Colour = Enum("Colour", "RED BLUE")
NARROW_CHUNKS = [pa.DictionaryArray.from_arrays(np.int8([0]), [f"{c}{n}" for n in range(99)]) for c in "xy"]


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (pd.DataFrame({"a": pd.cut([1, 9], [0, 5, 10])}), ["(0, 5]", "(5, 10]"]),
        (pd.DataFrame({"a": pd.Categorical([1, "x"])}), ["1", "x"]),
        (pd.DataFrame({"a": ["größe".encode(), None]}), ["größe", None]),
        (pd.DataFrame([["a", 1]], columns=[0, 0]), ["a"]),
        (pl.DataFrame({"a": pl.Series(["x", None], dtype=pl.Object)}), ["x", None]),
        (pl.DataFrame({"a": pl.Series([7, None], dtype=pl.Int128)}), [7, None]),
        (pa.table({"a": pa.chunked_array(NARROW_CHUNKS)}), ["x0", "y0"]),
        (pa.table({"a": pa.array([UUID(int=1).bytes], pa.uuid())}), [str(UUID(int=1))]),
        ([[Colour.RED], [None]], ["Colour.RED", None]),
        ([[np.datetime64("2020-01-31")], [None]], ["2020-01-31", None]),
        ([[datetime.max]], ["9999-12-31 23:59:59.999969"]),
        (np.array([["2020-01-31"]], ">M8[s]"), ["2020-01-31 00:00:00"]),
    ],
)
def test_less_usual_columns(X, expected):
    assert [row[0] for row in plain(learn_table(X))] == expected


@pytest.mark.parametrize("form", [pa.table, pl.DataFrame, lambda columns: pd.DataFrame(columns, dtype="Int64")])
def test_large_integer_categories_stay_apart_beside_a_missing_one(form):
    X = form({"id": [2**60, 2**60 + 1, None]})
    assert learn_table(X, ["id"]).codes.ravel().tolist() == [0, 1, -1]
    assert conform_table(X, learn_table(X[:2], ["id"]).schema).codes.ravel().tolist() == [0, 1, -1]
    assert plain(conform_table(X, learn_table(X).schema)) == [[2.0**60], [2.0**60], [None]]


def test_dates_and_numbers_do_not_stand_for_each_other():
    dates, numbers = pd.DataFrame({"a": pd.to_datetime(["2020-01-31", None])}), pd.DataFrame({"a": [20200131, None]})
    for given, fitted in ((dates, numbers), (numbers, dates)):
        assert plain(conform_table(given[1:], learn_table(fitted).schema)) == [[None]]
        with pytest.raises(KinruleError, match=r"'a' holds .* but the model needs"):
            conform_table(given, learn_table(fitted).schema)


def test_a_subset_of_a_table_forgets_the_categories_that_it_lacks():
    table = learn_table([["a"], ["b"], ["c"]])
    assert conform_table(table, learn_table(table.take([0, 2])).schema).codes.ravel().tolist() == [0, -2, 1]


@pytest.mark.parametrize(("largest", "dtype"), [(255, np.uint8), (2**24, np.float32), (2**24 + 1, np.float64)])
def test_whole_numbers_narrow_without_loss(largest, dtype):
    numbers = learn_table(np.array([[0, largest]])).numbers
    assert (numbers.dtype, int(numbers[0, 1])) == (dtype, largest)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, 2], [3]], "differ in length"),
        ([1, 2], "Reshape"),
        ("data.csv", "read_table"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "named 'a'"),
        (pd.DataFrame({"a": ["x", "y"], "b": [1, -np.inf]}), "'b' has an infinite value in row 2"),
        (np.empty((1, 100_001), np.uint8), "limits"),
        (np.array([["2000"], ["12000"]], "M8[s]"), "outside the years 1 to 9999 in row 2"),
        (np.array([["-0001"]], "M8[D]"), "outside the years 1 to 9999 in row 1"),
        (pd.DataFrame({"a": [np.ones(2), np.ones(2)]}), "'a' holds a ndarray"),
        ([[10**400]], "'x0' cannot be read"),
    ],
)
def test_bad_tables_are_named(X, message):
    with pytest.raises(KinruleError, match=message):
        learn_table(X)


def test_a_word_among_numbers_is_named_at_prediction():
    with pytest.raises(KinruleError, match=r"'a' must hold numbers.*'n/a'"):
        conform_table(pd.DataFrame({"a": ["1", "n/a"]}), learn_table(pd.DataFrame({"a": [1.5]})).schema)


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
@pytest.mark.parametrize("labels", [["NA", "None", "01", "1", "NA"], [7, -1, 7], [2.0, 1.0], [True, False]])
def test_labels_come_back_as_given(form, labels):
    classes, codes = learn_labels(form(labels))
    assert classes.tolist() == sorted(set(labels))
    assert classes[codes].tolist() == labels
    assert conform_labels(form(labels), classes).tolist() == codes.tolist()


@pytest.mark.parametrize(
    "y",
    [
        [date(2020, 1, 31), date(1969, 12, 31)],
        np.array(["2020-01-31T12:00:00.5", "2020-01-01"], "M8[ns]"),
        [b"no", "größe".encode()],
        [2**70, 2**70 + 1],
        [-1, 2**63 + 1],
    ],
)
def test_less_usual_labels_are_predicted_as_given(y, tmp_path):
    X = [[0], [1]]
    model = KNNClassifier(1).fit(X, y)
    save(model, tmp_path / "model.kinrule")
    in_parts = KNNClassifier(1).partial_fit(X[:1], y[:1]).partial_fit(X[1:], y[1:])
    for same in (model, load(tmp_path / "model.kinrule"), in_parts):
        assert (same.predict(X) == np.array(y, getattr(y, "dtype", object))).all()
        assert len(same.classes_) == 2
        assert same.score(X, y) == 1
        assert json.dumps(same.explain(X).to_dict())


@pytest.mark.parametrize(
    ("y", "message"), [(["a", np.nan], "row 2"), ([0.5, 1], "continuous"), (range(10_001), "limit")]
)
def test_bad_labels_are_named(y, message):
    with pytest.raises(KinruleError, match=message):
        learn_labels(y)


def test_class_weights_average_one_per_row():
    classes, totals = np.array(["a", "b"]), np.array([30.0, 10.0])
    np.testing.assert_allclose(class_weights("balanced", classes, totals), [2 / 3, 2])
    np.testing.assert_allclose(class_weights({"b": 5}, classes, totals), [0.5, 2.5])
