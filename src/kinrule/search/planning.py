"""Choosing an engine, from the data's shape and from the work counted on a few of the queries.

Estimates are in nanoseconds of one core. A poor one costs time, never correctness.
"""

import math

import numpy as np

from kinrule.search.axes import most_axes, principal_axes
from kinrule.search.byte_scan import ByteScan, scan_work
from kinrule.search.coordinates import Coordinates
from kinrule.search.duplicates import spread_rows
from kinrule.search.engine import Engine
from kinrule.search.kd_tree import KDTree, build_work
from kinrule.search.metric import POWERS, SQUARES
from kinrule.search.passes import first_request
from kinrule.search.refine import refine
from kinrule.search.sketch import Sketcher
from kinrule.search.space import Space
from kinrule.table.table import Table

_TRIALS = 24
_FEW_AXES = 4


def choose_engine(space: Space, queries: Table, k: int, expected: int, threads: int) -> Engine:
    """The engine that should take least time, building included, for `expected` queries like these."""
    points, columns = len(space), len(space.table.schema)
    tree_build = build_work(points, columns)
    if space.metric.norm == POWERS:
        return _tried(KDTree(space, threads), space, queries, k)
    if columns <= _FEW_AXES and expected * scan_work(points, columns) > tree_build / 2:
        return KDTree(space, threads)
    scan = _best_scan(space, queries, k, expected, threads)
    if scan.work < 3000 + 200 * k or expected * scan.work < 3 * tree_build:
        return scan
    if scan.work < 1.5 * scan.bare_work and not _tree_may_prune(space, queries, k):
        return scan
    tree = _tried(KDTree(space, threads), space, queries, k)
    return tree if tree.work < scan.work else scan


def _best_scan(space: Space, queries: Table, k: int, expected: int, threads: int) -> ByteScan:
    coordinates = Coordinates(space, indicators=True)
    width, plain = coordinates.width, scan_work(len(space), coordinates.width)
    projecting = (len(space) + 12_000) * width * most_axes(width) / 60
    if space.metric.norm == SQUARES and most_axes(width) >= 64 and expected * plain > 2 * projecting:
        axes = principal_axes(space, coordinates)
        if axes is not None:
            scan = _tried(ByteScan(space, Sketcher(space, coordinates, axes), threads), space, queries, k)
            if scan.work < plain:
                return scan
    scan = ByteScan(space, Sketcher(space, coordinates), threads)
    return _tried(scan, space, queries, k) if expected > 4 * _TRIALS else scan


def _tree_may_prune(space: Space, queries: Table, k: int) -> bool:
    return len(space.table.schema) <= 24


def _tried(engine, space: Space, queries: Table, k: int):
    """Run a few queries, and set the engine's `work` from what they took."""
    rows = spread_rows(len(queries), _TRIALS)
    points = space.queries(queries, rows)
    request = first_request(space, k)
    candidates, bound, work = engine.propose(points, request)
    kth = candidates.best[:, 0]
    refined = refine(space, points, rows, candidates, bound)
    measured = refined.measured / len(rows)
    if isinstance(engine, ByteScan) and not refined.proven.all():
        root = 1 / space.metric.power
        ratios = (refined.enough**root - bound.margins) / np.maximum(kth**root, 1)
        engine.ratio = float(np.clip(np.sort(ratios)[-1 - len(rows) // 16], 1, 2))
        request = request._replace(capacity=min(len(space) + 2 * k + 1, 16 * request.capacity), limits=refined.enough)
        refined = refine(space, points, rows, *engine.propose(points, request)[:2])
        measured = refined.measured / len(rows) + (1 - refined.proven.mean()) * len(space) / 2
    each = 30 + space.points.numbers[0].nbytes / 15 + len(space.table.schema) / 8 + 8 * math.log(1 + len(space) / k)
    engine.work = work + measured * each
    return engine
