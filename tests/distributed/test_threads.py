"""With no cluster, the same work runs on threads."""

import dask.dataframe as dd
import pytest

from cluster_cases import partitioned, untidy_frame
from kinrule import CARTClassifier, KNNClassifier, distributed


@pytest.fixture(scope="module")
def client():
    """In place of the cluster."""


@pytest.mark.parametrize("model", [CARTClassifier(), KNNClassifier()], ids=repr)
def test_fit_and_join_the_predictions_to_files_with_the_same_index(model, tmp_path):
    X, y = untidy_frame()
    dd.from_pandas(X, 12).to_csv(tmp_path / "*.csv", index=False)
    frame, fitted = dd.read_csv(tmp_path / "*.csv"), distributed.fit(model, *partitioned(X, y))
    scored = frame.assign(prediction=distributed.predict(fitted, frame)).compute()
    assert scored.prediction.tolist() == model.fit(X, y).predict(X).tolist()
