"""Random tables rich in ties, duplicates and missing values, in the twin's form and as data frames."""

import numpy as np
import pandas as pd

NUMBERS = {
    "few values": lambda random, shape: random.integers(0, 3, shape),
    "bytes": lambda random, shape: random.integers(0, 256, shape),
    "wide integers": lambda random, shape: random.integers(-3000, 3000, shape),
    "offset": lambda random, shape: random.integers(0, 9, shape) + 1.7e9,
    "gaussian": lambda random, shape: random.normal(size=shape),
    "float32": lambda random, shape: random.normal(size=shape).astype(np.float32),
    "heavy tails": lambda random, shape: random.standard_cauchy(shape) ** 3,
    "badly scaled": lambda random, shape: random.normal(size=shape) * np.logspace(-6, 6, shape[1]),
    "clusters": lambda random, shape: 1e7 * random.integers(0, 3, (shape[0], 1)) + 1e-3 * random.normal(size=shape),
    "sparse": lambda random, shape: random.random(shape) * (random.random(shape) < 0.1),
}


def draw_table(seed, rows, queries, kind, width, categories=0, missing=0.0):
    """(train, queries), each (numbers, categories). Queries repeat some training rows and have unseen categories."""
    random = np.random.default_rng(seed)
    numbers = NUMBERS[kind](random, (rows + queries, width)).astype(np.float64)
    numbers[random.random(numbers.shape) < missing] = np.nan
    codes = random.integers(-(missing > 0), random.choice([2, 5, 70], categories), (rows + queries, categories))
    codes[rows:][random.random((queries, categories)) < 0.1] = 99
    copied = random.integers(0, rows, queries // 4)
    numbers[rows : rows + len(copied)], codes[rows : rows + len(copied)] = numbers[copied], codes[copied]
    return (numbers[:rows], codes[:rows]), (numbers[rows:], codes[rows:])


def as_input(table):
    """An array if there are only numbers, else a data frame."""
    numbers, codes = table
    if codes.shape[1] == 0:
        narrow = numbers.astype(np.float32)
        return narrow if (narrow == numbers).all() else numbers
    words = {f"c{j}": [None if code < 0 else f"v{code}" for code in column] for j, column in enumerate(codes.T)}
    return pd.DataFrame({f"n{j}": column for j, column in enumerate(numbers.T)} | words).astype(
        dict.fromkeys(words, "str")
    )
