"""Parquet, xlsx, ARFF and IDX."""

import gzip
import struct
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinrule import KinruleError, read_table
from kinrule.io.dataset import read_dataset
from kinrule.io.options import ReadOptions


def test_parquet_keeps_its_types_and_takes_the_flags(tmp_path):
    frame = pd.DataFrame({"code": ["01", "?"], "n": [1.5, -999.0], "k": [1, 2]}, index=[7, 3])
    frame.to_parquet(path := tmp_path / "any.name")
    assert read_table(path).to_pydict() == frame.to_dict("list")
    flagged = read_table(path, missing=["?", "-999"], categorical="k")
    assert flagged.to_pydict() == {"code": ["01", None], "n": [1.5, None], "k": [1, 2]}
    assert str(flagged["k"].type).startswith("dictionary")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(KinruleError, match="damaged Parquet"):
        read_table(path)


def test_string_views_and_decimals_can_be_categories(tmp_path):
    columns = {"view": pa.array(["a", "b"], pa.string_view()), "price": [Decimal("1.10")] * 2, "y": [np.nan, 1.0]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    dataset = read_dataset(tmp_path / "a.parquet", ReadOptions(categorical=["price"]))
    assert dataset.X.to_pydict() == {"view": ["b"], "price": [1.1]}


@pytest.fixture
def workbook(tmp_path):
    def saved(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return saved


def test_a_sheet_is_read_exactly_wherever_the_table_is(workbook, notes):
    table = {
        "x": [1 / 3, 1e-12, None],
        "code": ["01", "1.50", "NA"],
        "day": [date(2024, 1, 31), None, date(1999, 2, 1)],
        "at": [datetime(2024, 1, 31, 8, 30), None, datetime(2024, 1, 31)],
        "ok": [True, False, None],
    }
    rows = [[None, *row] for row in (table, *zip(*table.values()))]
    rows[3][1] = "#DIV/0!"
    path = workbook(notes=[["Read me"]], data=[[], [None, "Title"], [], *rows[:2], [], *rows[2:]])
    assert read_table(path).to_pydict() == table
    assert all(word in " ".join(notes) for word in ("Sheet 'data'", "--skip", "errors"))


def test_sheets_are_chosen_by_name_or_number(workbook):
    path = workbook(one=[["a"], [1]], two=[["b"], [2]], empty=[])
    assert read_table(path, sheet="Two").to_pydict() == read_table(path, sheet="2").to_pydict() == {"b": [2]}
    for sheet, cause in (("three", "'one', 'two'"), ("empty", "is empty")):
        with pytest.raises(KinruleError, match=cause):
            read_table(path, sheet=sheet)


def test_only_text_cells_can_have_thousands_points(workbook):
    path = workbook(data=[["comma", "text", "number"], ["1,5", "3.750", 1.234]])
    assert read_table(path).to_pylist() == [{"comma": 1.5, "text": 3750, "number": 1.234}]


def test_a_word_among_a_sheets_numbers_names_its_row(workbook):
    with pytest.raises(KinruleError, match=r"row 34.*'many'"):
        read_table(workbook(data=[[], ["a", "b"], [], *[[1, 2]] * 30, [1, "many"]]))


def test_broken_and_vast_workbooks_are_refused(workbook, write):
    with pytest.raises(KinruleError, match="not a workbook that can be read"):
        read_table(write(workbook(data=[["a"]]).read_bytes()[:-40], "cut.xlsx"))
    book = openpyxl.load_workbook(path := workbook(data=[["a"]]))
    book.active["XFD1048576"].number_format = "0.0"
    book.save(path)
    assert read_table(path).column_names == ["a"]
    book.active["XFD1000"] = book.active["A1000000"] = 1
    book.save(path)
    with pytest.raises(KinruleError, match="XFD1000000"):
        read_table(path)


ARFF = """% A comment, with an apostrophe's trap
@RELATION 'a b'
@attribute 'the size' REAL [0, 9]
@attribute kind{low, 'very high', '?'}
@attribute text string
@attribute day date "dd/MM/yyyy"

@data
1.5,low,plain,31/01/2024
?, 'very high' ,'it\\'s, 5%\\n' , ? % why
{1 '?', 2 "", 3 '01/02/2024'}
{0 -2}
"""


def test_arff_dense_and_sparse(read):
    assert read(ARFF) == {
        "the size": [1.5, None, 0, -2],
        "kind": ["low", "very high", "?", "low"],
        "text": ["plain", "it's, 5%\n", "", None],
        "day": [datetime(2024, 1, 31), None, datetime(2024, 2, 1), None],
    }


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,low,a", "3 values"),
        ("x,low,a,?", "must hold numbers"),
        ("1,mid,a,?", "one of 'low'"),
        ("1,low,a,2024", "a date"),
        ("1,low,'a,?", "never closed"),
        ("1,low,a,?,{2}", "weights"),
        ("{4 1}", "below 4"),
        ("{0 1, 0 2}", "distinct"),
    ],
)
def test_a_fault_in_arff_names_its_line(read, line, cause):
    with pytest.raises(KinruleError, match=f"line 13: .*{cause}"):
        read(ARFF + line)


def idx(array, code=0x08):
    return struct.pack(f">3xB{array.ndim}I", array.ndim, *array.shape).replace(b"\0\0\0", bytes([0, 0, code]), 1) + (
        array.tobytes()
    )


IMAGES = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)


def test_idx_images_find_their_labels(write):
    path = write(idx((IMAGES - 0.5).astype(">f4"), 0x0D), "a-images-idx3-ubyte")
    with pytest.raises(KinruleError, match="no labels"):
        read_dataset(path)
    labels = write(gzip.compress(idx(np.array([3, 1, 3, 1], np.uint8))), "a-labels-idx1-ubyte.gz")
    dataset = read_dataset(path)
    assert dataset.image_shape == (2, 3) and dataset.y.to_pylist() == [3, 1, 3, 1]
    assert np.array_equal(np.column_stack(dataset.X.columns), IMAGES.reshape(4, 6) - 0.5)
    with pytest.raises(KinruleError, match="Name the file of images"):
        read_table(labels)
    labels.write_bytes(idx(np.zeros(3, np.uint8)))
    with pytest.raises(KinruleError, match="each of 4 images"):
        read_table(path)


@pytest.mark.parametrize("content", [idx(IMAGES)[:-1], idx(IMAGES) + b"0", b"\0\0\x08\x02\xff\xff\xff\xff\0\0\0\x09"])
def test_idx_of_the_wrong_length_is_refused(read, content):
    with pytest.raises(KinruleError, match="damaged"):
        read(content)


@given(st.sampled_from([ARFF.encode(), idx(IMAGES)]), st.data())
def test_altered_files_are_read_or_refused(read, content, data):
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(content)))
        patch = data.draw(st.sampled_from([b"", b"'", b"{", b"}", b",", b"\n", b"\\", b"%", b"\0", b"\xff", b"9"]))
        content = content[:at] + patch + content[at + data.draw(st.integers(0, 2)) :]
    with suppress(KinruleError):
        assert len({len(values) for values in read(content).values()}) == 1


def test_formulas_without_stored_results_are_told(workbook, notes):
    read_table(workbook(Data=[("n", "twice"), (1, "=A2*2"), (2, "=A3*2")]))
    assert "'twice'" in notes[-1] and "formulas" in notes[-1]
