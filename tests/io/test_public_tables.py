"""Every public table loads as published, with no option but its target."""

import pytest

from kinrule import read_table
from kinrule.io.dataset import Expected, read_dataset
from kinrule.table.convert import learn_table
from kinrule.table.labels import learn_labels

TABLES = [  # Path, target, rows, columns, classes, missing cells, columns of categories.
    ("optdigits/optdigits.tra.gz", None, 3823, 65, 10, 0, 0),
    ("optdigits/optdigits.tes.gz", None, 1797, 65, 10, 0, 0),
    ("letter/letter-recognition.data.gz", "first", 20000, 17, 26, 0, 0),
    ("landsat/sat.trn.gz", None, 4435, 37, 6, 0, 0),
    ("landsat/sat.tst.gz", None, 2000, 37, 6, 0, 0),
    ("mnist/train-images-idx3-ubyte.gz", None, 60000, 785, 10, 0, 0),
    ("mnist/t10k-images-idx3-ubyte.gz", None, 10000, 785, 10, 0, 0),
    ("skin/Skin_NonSkin.txt.gz", None, 245057, 4, 2, 0, 0),
    ("spambase/spambase.data.gz", None, 4601, 58, 2, 0, 0),
    ("magic/magic04.data.gz", None, 19020, 11, 2, 0, 0),
    ("isolet/isolet1.csv.gz", None, 1560, 618, 26, 0, 0),
    ("tables/adult.data", None, 32561, 15, 2, 4262, 8),
    ("tables/adult.test", None, 16281, 15, 2, 2203, 8),
    ("tables/agaricus-lepiota.data", "first", 8124, 23, 2, 2480, 22),
    ("tables/car.data", None, 1728, 7, 4, 0, 6),
    ("tables/house-votes-84.data", "first", 435, 17, 2, 392, 16),
    ("tables/bank-additional.csv", "y", 4119, 21, 2, 0, 10),
    ("tables/winequality-red.csv", "quality", 1599, 12, 6, 0, 0),
    ("tables/winequality-white.csv", "quality", 4898, 12, 7, 0, 0),
    ("tables/titanic-train.csv", "Survived", 891, 12, 2, 866, 5),
    ("tables/penguins.csv", "species", 344, 8, 3, 19, 2),
    ("tables/weather.csv", "play", 14, 5, 2, 0, 4),
    ("arff/weather.nominal.arff", None, 14, 5, 2, 0, 4),
    ("arff/weather.numeric.arff", None, 14, 5, 2, 0, 2),
    ("arff/contact-lenses.arff", None, 24, 5, 3, 0, 4),
    ("arff/soybean.arff", None, 683, 36, 19, 2337, 35),
    ("arff/labor.arff", None, 57, 17, 2, 326, 8),
    ("arff/credit-g.arff", None, 1000, 21, 2, 0, 13),
    ("arff/vote.arff", None, 435, 17, 2, 392, 16),
    ("arff/Corel5k-test-sparse.arff", None, 500, 873, 2, 0, 872),
]


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table[0])
def test_published_counts(data, table):
    X, y, *_ = read_dataset(data / table[0], target=table[1])
    missing = sum(column.null_count for column in X.columns)
    categories = sum(str(kind) in ("string", "bool") for kind in X.schema.types)
    assert (len(X), X.num_columns + 1, len(y.unique()), missing, categories) == table[2:]


def test_adults_test_file_matches_its_training_file(data):
    train = read_dataset(data / "tables/adult.data")
    expected = Expected(learn_table(train.X).schema, learn_labels(train.y)[0], train.origin)
    counts = read_dataset(data / "tables/adult.test", like=expected).y.value_counts().to_pylist()
    assert counts == [{"values": "<=50K", "counts": 12435}, {"values": ">50K", "counts": 3846}]


def test_arff_and_csv_agree(data):
    assert read_table(data / "arff/weather.nominal.arff").equals(read_table(data / "tables/weather.csv"))
