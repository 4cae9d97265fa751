"""Pawlak's rough sets on a matrix of discrete codes: approximations and minimal reducts."""

from dataclasses import dataclass

import numpy as np

from models_registry.learning.features import Floats, Ints, Mask

# The exact search enumerates all subsets of the non-core columns, up to this many.
MAX_EXACT_COLUMNS = 20
MAX_CONSTRAINTS_PER_STEP = 32  # constraints added per rejected subset


@dataclass(frozen=True)
class Reduct:
    """A subset of `columns` that preserves the positive region."""

    columns: tuple[int, ...]
    is_exact: bool  # True if of minimum size, False if only irreducible


def label_equivalence_classes(codes: Ints) -> Ints:
    """Return an index per row of `codes`, which is equal for indiscernible rows."""
    keys, key_range = np.zeros(len(codes), dtype=np.intp), 1
    for column in codes.T:
        code_count = int(column.max()) + 1
        if key_range * code_count >= 2**62:
            keys, key_range = np.unique(keys, return_inverse=True)[1], len(codes)
        keys, key_range = keys * code_count + column, key_range * code_count
    return np.unique(keys, return_inverse=True)[1]


def compute_approximations(codes: Ints, is_member: Mask) -> tuple[Mask, Mask]:
    """Return the lower and upper approximations of the row set `is_member`, as masks."""
    class_indices = label_equivalence_classes(codes)
    member_counts = np.bincount(class_indices, is_member)
    lower, upper = member_counts == np.bincount(class_indices), member_counts > 0
    return lower[class_indices], upper[class_indices]


def compute_positive_region(codes: Ints, y: Ints) -> Mask:
    """Return the mask of rows whose `codes` determine their class in `y`."""
    lower = [compute_approximations(codes, y == outcome)[0] for outcome in np.unique(y)]
    return np.logical_or.reduce(lower)


def find_smallest_reduct(codes: Ints, y: Ints, column_scores: Floats) -> Reduct:
    """Return the fewest columns that preserve the positive region.

    Ties are broken by the sum of `column_scores`. With more than `MAX_EXACT_COLUMNS` non-core
    columns, the search is greedy.
    """
    # Preserving the positive region is equivalent to discerning its classes, with the boundary
    # region as one more class.
    labels = np.where(compute_positive_region(codes, y), y, -1)
    all_columns = list(range(codes.shape[1]))
    core = [
        column
        for column in all_columns
        if len(
            _find_indiscernible_pairs(
                codes, labels, [other for other in all_columns if other != column]
            )
        )
    ]
    optional = [column for column in all_columns if column not in core]
    if len(optional) <= MAX_EXACT_COLUMNS:
        return Reduct(
            tuple(sorted(_find_exact_reduct(codes, labels, core, optional, column_scores))),
            is_exact=True,
        )
    return Reduct(
        tuple(sorted(_find_greedy_reduct(codes, labels, core, optional, column_scores))),
        is_exact=False,
    )


def _find_indiscernible_pairs(codes: Ints, labels: Ints, columns: list[int]) -> Ints:
    """Return pairs of row indices that have equal `columns` but different `labels`."""
    class_indices = label_equivalence_classes(codes[:, columns])
    representatives = np.empty(len(class_indices), dtype=np.intp)
    representatives[class_indices] = np.arange(len(class_indices))
    rows = np.flatnonzero(labels != labels[representatives[class_indices]])
    return np.column_stack([rows, representatives[class_indices[rows]]])


def _find_exact_reduct(
    codes: Ints,
    labels: Ints,
    core_columns: list[int],
    optional_columns: list[int],
    column_scores: Floats,
) -> list[int]:
    """Test subsets by ascending size. Each indiscernible pair eliminates further subsets."""
    subset_scores = np.zeros(1)
    for column in optional_columns:
        subset_scores = np.concatenate([subset_scores, subset_scores + column_scores[column]])
    subsets = np.arange(len(subset_scores))
    sizes, column_bits = np.bitwise_count(subsets), 1 << np.arange(len(optional_columns))
    while True:
        smallest = subsets[sizes[subsets] == sizes[subsets].min()]
        best = smallest[subset_scores[smallest].argmax()]
        columns = core_columns + [
            column
            for column, column_bit in zip(optional_columns, column_bits, strict=True)
            if best & column_bit
        ]
        pairs = _find_indiscernible_pairs(codes, labels, columns)
        if not len(pairs):
            return columns
        discerning_masks = np.unique(
            (codes[pairs[:, 0]] != codes[pairs[:, 1]])[:, optional_columns] @ column_bits
        )
        for required_mask in discerning_masks[
            np.bitwise_count(discerning_masks).argsort()[:MAX_CONSTRAINTS_PER_STEP]
        ]:
            subsets = subsets[subsets & required_mask != 0]


def _find_greedy_reduct(
    codes: Ints,
    labels: Ints,
    core_columns: list[int],
    optional_columns: list[int],
    column_scores: Floats,
) -> list[int]:
    """Add the column that discerns the most pairs until none remain, then drop redundant ones."""
    columns = list(core_columns)
    while len(pairs := _find_indiscernible_pairs(codes, labels, columns)):
        discerned_counts = (codes[pairs[:, 0]] != codes[pairs[:, 1]]).sum(axis=0)
        columns.append(
            max(
                optional_columns,
                key=lambda column: (discerned_counts[column], column_scores[column]),
            )
        )
    for candidate in sorted(
        set(columns) - set(core_columns), key=lambda column: column_scores[column]
    ):
        remaining = [column for column in columns if column != candidate]
        if not len(_find_indiscernible_pairs(codes, labels, remaining)):
            columns = remaining
    return columns
