"""Detect rows that may belong to the same patient. Depends only on NumPy."""

import numpy as np

from models_registry.learning.features import Features, Floats, Ints, Mask

# A pattern expected in at least this many rows under independence does not identify a patient.
MAX_EXPECTED_MATCHES = 5
# Duplicates are inferred only if the outcomes of identical rows disagree at most this fraction as
# often as expected by chance.
MAX_DISAGREEMENT_RATIO = 0.1
MIN_EXPECTED_DISAGREEMENTS = 8
MAX_GROUP_FRACTION = 0.02  # of all rows
# Number of numeric features that identify a patient across files with different columns.
SIGNATURE_LENGTH = 4


def find_duplicate_rows(X: Floats, y: Ints, patients: Ints) -> Mask:
    """Return the mask of rows that duplicate an earlier row. `patients` is -1 for anonymous rows.

    Identical features are insufficient evidence, because short forms often match by chance. Rows
    are duplicates only if their outcomes also agree much more often than expected by chance.
    """
    pattern_codes, is_rare = _encode_patterns(X)
    row_counts = np.bincount(pattern_codes, is_rare)
    case_counts = np.bincount(pattern_codes, is_rare * y)
    is_repeated = row_counts > 1
    row_counts, case_counts = row_counts[is_repeated], case_counts[is_repeated]
    observed_disagreements = (
        2 * case_counts * (row_counts - case_counts) / (row_counts * (row_counts - 1))
    ).sum()
    case_fraction = (case_counts / row_counts).mean() if len(row_counts) else 0
    expected_disagreements = 2 * case_fraction * (1 - case_fraction) * len(row_counts)
    if (
        expected_disagreements < MIN_EXPECTED_DISAGREEMENTS
        or observed_disagreements > MAX_DISAGREEMENT_RATIO * expected_disagreements
    ):
        return np.zeros(len(y), dtype=bool)
    keys = np.column_stack([pattern_codes, y, patients])
    is_rare[np.unique(keys, axis=0, return_index=True)[1]] = False
    return is_rare


def assign_groups(X: Floats, patients: Ints, features: Features) -> Ints:
    """Return a group index per row, joining each patient's visits and identical rare patterns."""
    match_keys = [_encode_patterns(X)]
    if columns := get_signature_columns(features):
        pattern_codes, is_rare = _encode_patterns(X[:, columns])
        match_keys.append((pattern_codes, is_rare & has_usable_signature(X[:, columns])))
    groups = _find_connected_components(patients, match_keys)
    max_visits = int(np.bincount(patients).max())
    if np.bincount(groups).max() <= max(MAX_GROUP_FRACTION * len(X), 2 * max_visits):
        return groups
    # With few features, chance matches between visits connect all patients into one component, so
    # match only single-visit patients.
    is_single_visit = np.bincount(patients)[patients] == 1
    return _find_connected_components(
        patients,
        [(pattern_codes, is_rare & is_single_visit) for pattern_codes, is_rare in match_keys],
    )


def has_usable_signature(signatures: Floats) -> Mask:
    """Return the mask of rows of `signatures` that have at most one unknown value."""
    return np.asarray((~np.isnan(signatures)).sum(axis=1) >= SIGNATURE_LENGTH - 1)


def get_signature_columns(features: Features) -> list[int]:
    """Return the first `SIGNATURE_LENGTH` numeric columns, or [] if `features` has fewer."""
    numeric_columns = [
        column for column, feature in enumerate(features) if feature.kind == "number"
    ]
    return numeric_columns[:SIGNATURE_LENGTH] if len(numeric_columns) >= SIGNATURE_LENGTH else []


def _find_connected_components(patients: Ints, match_keys: list[tuple[Ints, Mask]]) -> Ints:
    """Return a component index per row, connecting equal `patients` and equal `match_keys`.

    Each item of `match_keys` is a code per row and the mask of rows to which it applies.
    """
    group = np.arange(len(patients))
    keys = [
        patients,
        *(np.where(is_eligible, code, len(group) + group) for code, is_eligible in match_keys),
    ]
    while True:
        previous_group = group
        for key in keys:
            min_group = np.full(key.max() + 1, len(group))
            np.minimum.at(min_group, key, group)
            group = min_group[key]
        if (group == previous_group).all():
            return np.unique(group, return_inverse=True)[1]
        group = group[group]  # path halving


def _encode_patterns(X: Floats) -> tuple[Ints, Mask]:
    """Return a code per distinct row of `X`, and whether each row is rare under independence."""
    pattern_codes = np.zeros(len(X), dtype=np.intp)
    expected_matches = np.full(len(X), float(len(X)))
    for values in X.T:
        _, level_indices, counts = np.unique(values, return_inverse=True, return_counts=True)
        combined_codes = pattern_codes * len(counts) + level_indices
        pattern_codes = np.unique(combined_codes, return_inverse=True)[1]
        expected_matches *= counts[level_indices] / len(X)
    return pattern_codes, expected_matches < MAX_EXPECTED_MATCHES
