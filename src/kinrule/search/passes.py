"""The driver: an engine proposes, true distances decide, and queries whose limit fell short go round again."""

from collections.abc import Callable

import numpy as np

from kinrule.runtime.threads import map_threads, spans
from kinrule.search.candidates import Request
from kinrule.search.engine import Engine
from kinrule.search.refine import Found, refine
from kinrule.search.space import Space
from kinrule.table.table import Table

_BATCH_NANOSECONDS = 4e7
"""Short enough to answer Ctrl-C and to share out evenly."""
_BATCH_ENTRIES = 1 << 20
"""Bounds the memory of a batch, however many points tie."""
_THREAD_NANOSECONDS = 3e5
"""Less work than this is not worth a thread."""


def request_for(space: Space, k: int, capacity: int) -> Request:
    return Request(k, _capacity(space, k, capacity), space.groups.sizes)


def _capacity(space: Space, k: int, wanted: int) -> int:
    return max(2 * k + 1, min(wanted, len(space) + 1))


def search(
    space: Space,
    engine: Engine,
    queries: Table,
    k: int,
    use: Callable[[Found], None],
    threads: int,
    replan: Callable[[Table], Engine] | None,
) -> None:
    """Hand every query's neighbours to `use`, batch by batch, from several threads.

    If the first pass leaves many queries unproven, `replan` names a better engine for them.
    """
    rows = np.arange(len(queries))
    while True:
        request = request_for(space, k, 4 * k + 20 + int(8 * engine.crowd))
        rows, limits = _one_pass(
            space, engine, queries, _sorted(space, engine, queries, rows, threads), request, use, threads
        )
        if replan is None or len(rows) < 32 + len(queries) // 4:
            break
        engine, replan = replan(queries.take(rows)), None
    while len(rows):
        capacity = _capacity(space, k, max(8 * request.capacity, _BATCH_ENTRIES // 16 // len(rows)))
        request = request._replace(capacity=capacity, limits=limits)
        rows, limits = _one_pass(space, engine, queries, rows, request, use, threads)


def _sorted(space: Space, engine: Engine, queries: Table, rows: np.ndarray, threads: int) -> np.ndarray:
    if engine.locate is None or len(rows) <= 32:
        return rows
    locate, parts = engine.locate, spans(len(rows), (1 << 16) // (len(queries.schema) + 4))
    keys = np.concatenate(map_threads(lambda part: locate(space.queries(queries, rows[part])), parts, threads))
    return rows[np.argsort(keys.astype(np.uint16), kind="stable") if keys.max() < 1 << 16 else np.argsort(keys)]


def _one_pass(
    space: Space,
    engine: Engine,
    queries: Table,
    rows: np.ndarray,
    request: Request,
    use: Callable[[Found], None],
    threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the queries that are not yet proven, and limits that are enough for them."""

    def run(part: slice) -> tuple[np.ndarray, np.ndarray]:
        points = space.queries(queries, rows[part])
        limits = None if request.limits is None else request.limits[part]
        candidates, bound, _ = engine.propose(points, request._replace(limits=limits))
        refined = refine(space, points, rows[part], candidates, bound)
        if len(refined.found.queries):
            use(refined.found)
        return rows[part][~refined.proven], refined.enough[~refined.proven]

    work = engine.work + 60 * request.k
    threads = min(threads, 1 + int(len(rows) * work / _THREAD_NANOSECONDS))
    size = min(max(96, int(_BATCH_NANOSECONDS / work)), _BATCH_ENTRIES // max(request.capacity, len(queries.schema)))
    batches = -(-len(rows) // (max(size, 1) * threads)) * threads
    left, limits = zip(*map_threads(run, spans(len(rows), -(-len(rows) // batches)), threads))
    return np.concatenate(left), np.concatenate(limits)
