"""Contingency tables and test statistics for rules."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from models_registry.learning.features import Floats, Mask
from models_registry.learning.rules.bitsets import RowBitsets, pack_bitset
from models_registry.learning.rules.conditions import Condition
from models_registry.learning.rules.rulebook import compute_likelihood_ratio


class ContingencyTable(NamedTuple):
    """The `cases` and `controls` that match some conditions, and the totals of eligible rows."""

    cases: int
    controls: int
    total_cases: int
    total_controls: int

    @property
    def patient_count(self) -> int:
        return self.cases + self.controls

    @property
    def log_ratio(self) -> float:
        """Natural logarithm of the likelihood ratio."""
        return math.log(compute_likelihood_ratio(*self))

    @property
    def standard_error(self) -> float:
        """Standard error of `log_ratio`."""
        matched_variance = 1 / (self.cases + 1) + 1 / (self.controls + 1)
        return math.sqrt(
            max(0, matched_variance - 1 / (self.total_cases + 1) - 1 / (self.total_controls + 1))
        )

    @property
    def z_score(self) -> float:
        """Signed square root of the G statistic, which stays accurate for small counts."""
        total = self.total_cases + self.total_controls
        excess = self.cases * total - self.patient_count * self.total_cases
        if not excess:
            return 0.0
        unmatched_count = total - self.patient_count
        cells = (
            (self.cases, self.patient_count * self.total_cases),
            (self.controls, self.patient_count * self.total_controls),
            (self.total_cases - self.cases, unmatched_count * self.total_cases),
            (self.total_controls - self.controls, unmatched_count * self.total_controls),
        )
        deviance = 2 * sum(
            observed * math.log(observed * total / margins)
            for observed, margins in cells
            if observed
        )
        return math.copysign(math.sqrt(max(deviance, 0)), excess)


class RuleCounter(RowBitsets):
    """Builds contingency tables of conditions on `X` against the boolean outcome `y`."""

    def __init__(self, X: Floats, y: Mask) -> None:
        super().__init__(X, y.astype(np.intp), class_weights=np.ones(2))
        self._case_rows = self.class_rows[1]
        self._known_rows = [pack_bitset(~np.isnan(column)) for column in X.T]

    def build_table(
        self, conditions: Iterable[Condition], context: Iterable[Condition] = ()
    ) -> ContingencyTable:
        """Count matches of `conditions` among rows that match `context`.

        Rows in which a feature of `conditions` is unknown are not eligible.
        """
        eligible_rows = matched_rows = self.match_rows(*context)
        for condition in conditions:
            eligible_rows &= self._known_rows[condition.column]
            matched_rows &= self.match_rows(condition)
        cases = (matched_rows & self._case_rows).bit_count()
        total_cases = (eligible_rows & self._case_rows).bit_count()
        return ContingencyTable(
            cases,
            matched_rows.bit_count() - cases,
            total_cases,
            eligible_rows.bit_count() - total_cases,
        )

    def compute_min_z_score(self, conditions: tuple[Condition, ...], sign: int) -> float:
        """Return the minimum over `conditions` of `sign` times its z-score given the others."""
        return min(
            sign
            * self.build_table([condition], conditions[:index] + conditions[index + 1 :]).z_score
            for index, condition in enumerate(conditions)
        )
