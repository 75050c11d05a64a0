"""Trees as text and pictures, and the explanation of a row."""

import shutil
import subprocess
from xml.etree import ElementTree

import pyarrow as pa

from kinrule import CARTClassifier, ID3Classifier
from needs import need

AWKWARD = ["it's", "<b>&amp;", 'a"b\\N', "two\nlines", "\x1b[31m"]


def fitted():
    X = pa.table({"size": [1, 2, 3, 4, 5, 6], "color": ["red", "red", "red", "blue", "red", "blue"]})
    return CARTClassifier(pruning=None).fit(X, list("aaabca")), X


def awkward():
    return ID3Classifier(pruning=None).fit(pa.table({'a"<i>': AWKWARD}), AWKWARD)


def words_of(svg):
    return {element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")}


def test_text():
    model, _ = fitted()
    lines = model.to_text().splitlines()
    assert lines[:2] == ["size <= 3 or missing: a (3 rows, 100%)", "size > 3"]
    assert lines[2] == "|   size <= 4: b (1 row, 100%)"
    assert model.to_text(max_depth=1).splitlines()[1] == "size > 3: a (3 rows, 33%) ..."
    assert len(awkward().to_text().splitlines()) == len(AWKWARD)
    assert "\x1b" not in awkward().to_text()


def test_an_explanation_gives_the_path_with_the_rows_values():
    model, X = fitted()
    explanation = model.explain(X[3:4])
    assert [(step["test"], step["value"], step["rows"]) for step in explanation[0]["path"]] == [
        ("size > 3", 4, 3),
        ("size <= 4", 4, 1),
    ]
    assert explanation[0]["rule"] == "size > 3 AND size <= 4"
    assert explanation[0]["probabilities"] == {"a": 0, "b": 1, "c": 0}
    assert repr(explanation).startswith("Predicted b")


def test_svg_keeps_users_text_as_text():
    assert {"it's (1 row, 100%)", "<b>&amp; (1 row, 100%)", "two\\nlines (1 row, 100%)"} <= words_of(awkward().to_svg())


def test_graphviz_draws_users_text_unchanged():
    dot = need(shutil.which("dot"), "install Graphviz")
    drawn = subprocess.run([dot, "-Tsvg"], input=awkward().to_dot(), capture_output=True, text=True, check=True)
    assert {'a"<i>', "<b>&amp; (1 row, 100%)", 'a"b\\N (1 row, 100%)'} <= words_of(drawn.stdout)
