"""Evidence terms: published log likelihood ratios that update a model's log-odds."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from biostatistics import Z_95
from diseases.answers import Answers, Floats, Predicate
from diseases.formatting import format_number
from diseases.messages import join_messages
from diseases.messages import mark_text as _

# From the answers and pre-test log-odds to log ratios and their standard errors. The ratio is NaN
# where the term does not apply, and the error is NaN where none is published.
TermFunction = Callable[[Answers, Floats], tuple[Floats, Floats]]


class LogRatio(NamedTuple):
    value: float
    standard_error: float = math.nan


class DiagnosticAccuracy(NamedTuple):
    """Sensitivity and specificity in percent, each as (estimate, 95% lower, 95% upper)."""

    sensitivity: tuple[float, float, float]
    specificity: tuple[float, float, float]

    @property
    def positive(self) -> LogRatio:
        return self._compute_log_ratio(self.sensitivity[0], 100 - self.specificity[0])

    @property
    def negative(self) -> LogRatio:
        return self._compute_log_ratio(100 - self.sensitivity[0], self.specificity[0])

    def _compute_log_ratio(self, in_cases: float, in_controls: float) -> LogRatio:
        """Return the log of `in_cases / in_controls`, with its delta-method standard error."""
        case_error, control_error = ((high - low) / (2 * Z_95) for _, low, high in self)
        standard_error = math.hypot(case_error / in_cases, control_error / in_controls)
        return LogRatio(math.log(in_cases / in_controls), standard_error)


@dataclass(frozen=True, kw_only=True, eq=False)
class EvidenceTerm:
    """A finding's effect on the log-odds, applied unless the model reads one of `fields`.

    `grade` is "A" if the values were verified in the publisher's or authors' own text, "B" if only
    in a reproduction, and "cohort" if Pretest estimated them. Terms that share a `group` are
    correlated: only the group's strongest positive and strongest negative term are added.
    """

    label: str
    fields: tuple[str, ...]
    compute: TermFunction
    summary: str
    source: str
    grade: Literal["A", "B", "cohort"]
    population: str
    group: str = ""

    def describe(self) -> str:
        return f"{self.label}: {self.summary}"


def build_lookup(log_ratios: Mapping[Predicate, LogRatio]) -> TermFunction:
    """Return a term function from mutually exclusive conditions and the ratio of each."""

    def compute_log_ratios(answers: Answers, _pretest: Floats) -> tuple[Floats, Floats]:
        values, standard_errors = np.full((2, len(answers)), np.nan)
        for predicate, log_ratio in log_ratios.items():
            rows = predicate(answers)
            values[rows], standard_errors[rows] = log_ratio
        return values, standard_errors

    return compute_log_ratios


def format_ratios(log_ratios: Mapping[str, LogRatio]) -> str:
    """Return a summary such as "likelihood ratio 2 if abnormal, 0.18 if normal"."""
    parts = [
        # Translators: a likelihood ratio and its test result, such as "0.18 if normal".
        _("{ratio} if {result}", ratio=format_number(math.exp(ratio.value), ".3g"), result=result)
        for result, ratio in log_ratios.items()
    ]
    return _("likelihood ratio {ratios}", ratios=join_messages(", ", parts))
