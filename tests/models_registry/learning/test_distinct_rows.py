import numpy as np

from models_registry.learning.distinct_rows import apply_to_distinct_rows


def test_apply_to_distinct_rows_with_repeats_evaluates_each_row_once():
    X = np.random.default_rng(0).choice([0.0, 1.5, np.nan], size=(200, 3))
    row_counts = []

    def compute_scores(rows):
        row_counts.append(len(rows))
        return np.nan_to_num(rows, nan=7) @ [1, 10, 100]

    actual = apply_to_distinct_rows(compute_scores, X)
    assert row_counts == [27]
    assert actual.tolist() == compute_scores(X).tolist()
