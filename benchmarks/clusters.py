"""Clusters: two one-thread workers of 2 GB each, at a tenth of the size and in full, beside one process.

`python benchmarks/clusters.py [tree] [knn] [tenth]`. The full tree needs 4 GB of scratch disk, and its in-process
rival 12 GB of memory.
"""

import os
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.array as da
import dask.dataframe as dd
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from harness import heading, verdict
from kinrule import CARTClassifier, KNNClassifier, distributed

TREE_ROWS, TREE_COLUMNS, FILE_ROWS = 50_000_000, 16, 1_000_000
KNN_ROWS, KNN_COLUMNS, QUERIES = 10_000_000, 64, 60_000


def tree_rows(seed, rows=FILE_ROWS):
    """Overlapping classes, so that the unpruned tree has about a leaf per twenty rows."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((TREE_COLUMNS, rows), np.float32)
    score = X[0] * X[1] + np.sin(2 * X[2]) + X[3:8].sum(axis=0) / 2 + random.standard_normal(rows, np.float32) / 2
    return pa.table({**{f"x{at}": column for at, column in enumerate(X)}, "y": (score > 0).astype(np.int8)})


def knn_rows(seed, rows):
    return np.random.default_rng(seed).integers(0, 256, (rows, KNN_COLUMNS), np.uint8)


def knn_labels(X):
    return X[:, 0] // 64


@contextmanager
def watched(client, found):
    """Fills `found` with the seconds, the largest worker's peak memory, and the bytes sent over loopback."""
    workers, peaks, done = client.run(os.getpid), [0], threading.Event()
    processes = list(map(psutil.Process, workers.values()))

    def watch():
        while not done.wait(0.1):
            peaks.append(max(process.memory_info().rss for process in processes))

    threading.Thread(target=watch, daemon=True).start()
    start, sent = time.perf_counter(), loopback_bytes()
    yield
    found.update(seconds=time.perf_counter() - start, peak=max(peaks), sent=loopback_bytes() - sent)
    done.set()
    assert client.run(os.getpid) == workers, "a worker was restarted"


def loopback_bytes():
    return sum(own.bytes_sent for name, own in psutil.net_io_counters(pernic=True).items() if name.startswith("lo"))


def report(name, runs, alone):
    for rows, run in runs.items():
        note = f"{run['sent'] / 1e6:,.0f} MB sent; {run['note']}"
        verdict(f"{name}, {rows:,} rows", run["seconds"], unit="s", note=note)
    small, large = min(runs), max(runs)
    verdict(f"{name}: a worker's peak memory", runs[large]["peak"] / 1e9, at_most=2, unit="GB")
    if large > small:
        growth = runs[large]["seconds"] / runs[small]["seconds"] / (large / small)
        verdict(f"{name}: time per row, against a tenth of the rows", growth, at_most=1.25, unit="x")
    note = f"in process {alone:.1f} s"
    verdict(f"{name}: time against one process", runs[large]["seconds"] / alone, at_most=1.5, unit="x", note=note)


def tree(client, shares):
    test, runs = tree_rows(10**6, 200_000), {}
    with TemporaryDirectory() as folder:
        files = [str(Path(folder) / f"{seed:02}.parquet") for seed in range(int(TREE_ROWS * max(shares)) // FILE_ROWS)]
        client.gather(client.map(write_tree_file, range(len(files)), files))
        for _ in range(2):  # Both workers load the kernels.
            distributed.fit(CARTClassifier(), dd.from_pandas(test.to_pandas(), 8), "y")
        for share in shares:
            frame = dd.read_parquet(files[: int(TREE_ROWS * share) // FILE_ROWS])
            with watched(client, runs.setdefault(int(TREE_ROWS * share), run := {})):
                model = distributed.fit(CARTClassifier(max_bins=256), frame, "y")
            run["note"] = f"{model.get_n_leaves():,} leaves, {model.score(test, test['y']):.2%} right"
        CARTClassifier(max_bins=256).fit(test.drop(["y"]), test["y"])
        start, table = time.perf_counter(), pq.read_table(files)
        alone = CARTClassifier(max_bins=256, n_jobs=2).fit(table.drop(["y"]), table["y"])
        seconds = time.perf_counter() - start
    assert abs(alone.score(test, test["y"]) - model.score(test, test["y"])) < 0.005
    report("tree", runs, seconds)


def write_tree_file(seed, path):
    pq.write_table(tree_rows(seed), path, use_dictionary=False)


def knn_block(block_id):
    return knn_rows(block_id[0], FILE_ROWS // 4)


def knn(client, shares):
    Q, runs = knn_rows(10**6, QUERIES), {}
    blocks = da.map_blocks(knn_block, chunks=((FILE_ROWS // 4,) * (4 * KNN_ROWS // FILE_ROWS), KNN_COLUMNS), dtype="u1")
    distributed.fit(KNNClassifier(), blocks[: FILE_ROWS // 2], knn_labels(blocks[: FILE_ROWS // 2])).predict(Q[:3000])
    for share in shares:
        X = blocks[: int(KNN_ROWS * share)]
        with watched(client, runs.setdefault(len(X), run := {})):
            model = distributed.fit(KNNClassifier(), X, knn_labels(X))
            before = loopback_bytes()
            predicted = distributed.predict(model, da.from_array(Q, (QUERIES // 4, -1))).compute()
        run["note"] = f"{len(model.shard_sizes_)} shards, {(loopback_bytes() - before) / QUERIES:,.0f} bytes a query"
    del model
    X = X.compute(scheduler="threads")
    KNNClassifier().fit(X[:100_000], knn_labels(X[:100_000])).predict(Q[:3000])
    start = time.perf_counter()
    expected = KNNClassifier(n_jobs=2).fit(X, knn_labels(X)).predict(Q)
    seconds = time.perf_counter() - start
    assert (predicted == expected).all()
    report("knn", runs, seconds)


if __name__ == "__main__":
    heading("Two workers")
    with distributed.connect("local", workers=2, memory_limit="2GB") as client:
        for part in [part for part in (tree, knn) if part.__name__ in sys.argv] or (tree, knn):
            part(client, [0.1] if "tenth" in sys.argv else [0.1, 1])
