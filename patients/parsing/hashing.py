"""64-bit row digests, for grouping and matching rows with array operations.

Text is hashed with the built-in `hash`, so digests are valid only within one process.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Answers

Digests = NDArray[np.uint64]
RowIndexes = NDArray[np.intp]


def hash_columns(*columns: NDArray[np.number | np.bool]) -> Digests:
    """Return one digest per row of the numeric `columns`. All NaNs hash equally."""
    digest = np.full(len(columns[0]), 0x243F6A8885A308D3, np.uint64)
    for column in columns:
        if column.dtype.kind == "f":
            bits = np.where(np.isnan(column), np.inf, column.astype(float) + 0.0).view(np.uint64)
        else:
            bits = column.astype(np.uint64)
        digest ^= bits
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # as in SplitMix64
            digest ^= digest >> np.uint64(31)
            digest *= np.uint64(multiplier)
    return digest


def hash_texts(texts: Iterable[str]) -> Digests:
    return np.fromiter(map(hash, texts), np.int64).view(np.uint64)


def hash_answers(answers: Answers) -> Digests:
    """Return one digest per row of `answers`, independent of units and of rounding in text."""
    return hash_columns(*answers.values.round(4).T)


def count_prior_occurrences(digests: Digests) -> RowIndexes:
    """Return, for each element of `digests`, the number of equal elements before it."""
    order = np.argsort(digests, kind="stable")
    ranks = np.empty(len(digests), np.intp)
    ranks[order] = np.arange(len(digests)) - np.searchsorted(digests[order], digests[order])
    return ranks


def match_digests(left: Digests, right: Digests) -> tuple[RowIndexes, RowIndexes]:
    """Return the indexes of a one-to-one matching of equal digests in `left` and `right`."""
    numbered = (hash_columns(side, count_prior_occurrences(side)) for side in (left, right))
    _, left_indexes, right_indexes = np.intersect1d(
        *numbered, assume_unique=True, return_indices=True
    )  # type: ignore[call-overload]
    return left_indexes, right_indexes
