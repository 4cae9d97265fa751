"""Feature metadata and array type aliases shared by all estimators.

`X` is always a float matrix. NaN encodes an unknown answer, 1 and 0 encode a binary answer, and the
option index encodes a choice. Every estimator takes a `features` parameter that describes the
columns.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Feature:
    """Metadata of one column of `X`. The field names are keys of the JSON model format."""

    name: str
    kind: Literal["number", "binary", "choice"] = "number"
    # Monotonicity constraint of a numeric or binary feature: 1 increasing, -1 decreasing, 0 none.
    direction: int = 0
    levels: int = 0  # number of categories of a choice or binary feature
    # Partial order of a choice's options: (a, b) means risk(a) <= risk(b).
    order: tuple[tuple[int, int], ...] = ()
    # Name of the diagnostic test, if the additive model fits equations with and without it.
    test: str = ""
    cuts: tuple[float, ...] = ()  # clinical thresholds, used as rule boundaries

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Feature:
        order, cuts = tuple(map(tuple, data["order"])), tuple(data["cuts"])
        return replace(cls(**data), order=order, cuts=cuts)


Features = tuple[Feature, ...]


class EvidencePrior(NamedTuple):
    """A published term that depends on `columns`, with its log likelihood ratio in each row."""

    columns: tuple[int, ...]
    log_ratios: Floats


def resolve_features(features: Features | None, n_columns: int) -> Features:
    """Return `features`, or unconstrained numeric features if it is None.

    Raises `ValueError` if the length of `features` differs from `n_columns`.
    """
    if features is None:
        return tuple(Feature(f"x{column}") for column in range(n_columns))
    if len(features) != n_columns:
        raise ValueError(f"X has {n_columns} columns, but {len(features)} features are described.")
    return features
