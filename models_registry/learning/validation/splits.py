"""Group-aware train/test splits. Rows with equal `groups` are never in both sets of a fold."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models_registry.learning.features import Ints, Mask


class Fold(NamedTuple):
    """Row indices of one training set and its test set."""

    train: Ints
    test: Ints


def make_stratified_folds(
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    n_splits: int = 10,
    n_repeats: int = 1,
    random_state: int = 0,
) -> list[Fold]:
    """Return `n_splits * n_repeats` folds. Each repeat tests every row exactly once.

    Groups are shuffled, sorted by class and size, and assigned to folds round-robin.
    """
    group_indices, group_labels, group_sizes = _summarize_groups(y, groups)
    rng, folds = np.random.default_rng(random_state), []
    for _ in range(n_repeats):
        fold_indices = np.empty(len(group_sizes), dtype=np.intp)
        fold_indices[np.lexsort((rng.random(len(group_sizes)), group_sizes, group_labels))] = (
            np.arange(len(group_sizes)) % n_splits
        )
        folds += [
            _make_fold_from_mask(fold_indices[group_indices] == fold_index)
            for fold_index in range(n_splits)
        ]
    return folds


def make_bootstrap_folds(
    y: ArrayLike, groups: ArrayLike | None = None, *, n_resamples: int = 50, random_state: int = 0
) -> list[Fold]:
    """Return `n_resamples` stratified bootstrap samples of groups, with out-of-bag test sets."""
    group_indices, group_labels, _ = _summarize_groups(y, groups)
    classes = [
        np.flatnonzero(group_labels == class_index) for class_index in np.unique(group_labels)
    ]
    rng, folds = np.random.default_rng(random_state), []
    for _ in range(n_resamples):
        drawn_groups = np.concatenate([rng.choice(members, len(members)) for members in classes])
        draw_counts = np.bincount(drawn_groups, minlength=len(group_labels))[group_indices]
        folds.append(
            Fold(
                np.repeat(np.arange(len(group_indices)), draw_counts),
                np.flatnonzero(draw_counts == 0),
            )
        )
    return folds


def make_site_folds(sites: ArrayLike, groups: ArrayLike | None = None) -> list[Fold]:
    """Return one leave-one-site-out fold per distinct value of `sites`."""
    site_names = np.asarray(sites)
    return [make_holdout_fold(site_names == site, groups) for site in np.unique(site_names)]


def make_temporal_fold(
    dates: NDArray[Any], groups: ArrayLike | None = None, *, test_fraction: float = 0.25
) -> Fold:
    """Return a fold that tests the latest `test_fraction` of `dates`. Undated rows are excluded."""
    has_date = ~np.isnat(dates)
    sorted_dates = np.sort(dates[has_date])
    cutoff = sorted_dates[int(len(sorted_dates) * (1 - test_fraction))]
    is_test = dates > cutoff if cutoff == sorted_dates[0] else dates >= cutoff
    train, test = make_holdout_fold(is_test, groups)
    return Fold(train[has_date[train]], test)


def make_holdout_fold(is_test: Mask, groups: ArrayLike | None = None) -> Fold:
    """Return a fold that tests the `is_test` rows and trains on the groups without such rows."""
    if groups is None:
        return _make_fold_from_mask(is_test)
    group_indices = np.asarray(groups)
    return Fold(
        np.flatnonzero(~np.isin(group_indices, group_indices[is_test])), np.flatnonzero(is_test)
    )


def _make_fold_from_mask(is_test: Mask) -> Fold:
    return Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def _summarize_groups(y: ArrayLike, groups: ArrayLike | None) -> tuple[Ints, Ints, Ints]:
    """Return the group index of each row, and the maximum class and row count of each group."""
    classes = np.unique(np.asarray(y), return_inverse=True)[1]
    group_keys = np.arange(len(classes)) if groups is None else np.asarray(groups)
    _, group_indices, group_sizes = np.unique(group_keys, return_inverse=True, return_counts=True)
    group_labels = np.zeros(len(group_sizes), dtype=np.intp)
    np.maximum.at(group_labels, group_indices, classes)
    return group_indices, group_labels, group_sizes
