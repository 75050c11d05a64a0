"""Prototypes, soft sets and thermometer codes, straight from their definitions. Rows are lists; text is a category."""

import math
import statistics


def _is_category(rows, j):
    return any(isinstance(row[j], str) for row in rows)


def _filled(train, rows):
    medians = {
        j: statistics.median([row[j] for row in train if row[j] is not None] or [0])
        for j in range(len(train[0]))
        if not _is_category(train, j)
    }
    return [[medians[j] if value is None and j in medians else value for j, value in enumerate(row)] for row in rows]


def _vectors(train, queries, number, height):
    """Both tables, with `number(column, value)` for each number and an indicator for each value of a category."""
    train, queries = _filled(train, train), _filled(train, queries)

    def vector(row):
        out = []
        for j, value in enumerate(row):
            if _is_category(train, j):
                out += [height * (value == other) for other in dict.fromkeys(seen[j] for seen in train + queries)]
            else:
                out.append(number([seen[j] for seen in train], value))
        return out

    return [vector(row) for row in train], [vector(row) for row in queries]


def _means(vectors, labels):
    members = [[row for row, label in zip(vectors, labels) if label == c] for c in sorted(set(labels))]
    return [[statistics.fmean(column) for column in zip(*rows)] for rows in members]


def prototype_distances(train, labels, queries, scale):
    if scale == "auto":
        scale = "range" if any(_is_category(train, j) for j in range(len(train[0]))) else None
    spread = {None: lambda column: 1, "range": lambda column: max(column) - min(column), "standard": statistics.pstdev}
    rows, points = _vectors(train, queries, lambda column, value: value / (spread[scale](column) or 1), math.sqrt(0.5))
    return [[math.dist(point, mean) for mean in _means(rows, labels)] for point in points]


def fuzzy_memberships(distances, m):
    weights = [float(d == 0) if 0 in distances else d ** (-2 / (m - 1)) for d in distances]
    return [weight / sum(weights) for weight in weights]


def soft_set_probabilities(train, labels, queries, similarity, threshold):
    rows, points = _vectors(train, queries, lambda column, value: max(value - min(*column, 0), 0), 1)
    templates = _means(rows, labels)
    if threshold is not None:
        templates = [[float(mean >= threshold) for mean in template] for template in templates]

    def score(x, t):
        if similarity == "fuzzy":
            return 1 - sum(abs(a - b) for a, b in zip(x, t)) / (sum(x) + sum(t) or 1)
        return sum(a * b for a, b in zip(x, t)) / ((math.hypot(*t) or 1) if similarity == "cosine" else 1)

    scores = [[round(score(point, template), 13) for template in templates] for point in points]
    return [[s / sum(row) if sum(row) else 1 / len(row) for s in row] for row in scores]


def thermometer(train, queries):
    ends = [(min(column), max(column)) for column in zip(*train)]

    def bits(value, low, high):
        ones = min(max(value, low), high) - low
        return [0] * (high - low - ones) + [1] * ones

    return [[bit for value, (low, high) in zip(row, ends) for bit in bits(value, low, high)] for row in queries]
