"""The estimate after each entered test, and after either result of each test not yet done."""

import math
from collections.abc import Iterator
from itertools import accumulate, pairwise
from operator import sub
from typing import NamedTuple

import numpy as np

from assessments.scoring import Scores
from assessments.scoring.estimates import CombinedEstimator
from assessments.scoring.types import NextTest, PathEntry, PathQuantity
from diseases.answers import Answers
from diseases.diagnostic_tests import DiagnosticTest
from diseases.estimation import remove_tests, to_probability
from diseases.fields import Choice, YesNo
from diseases.formatting import format_quantity
from diseases.messages import mark_in_context
from models_registry.learning.features import Ints

MIN_LOG_ODDS_SPREAD = 0.1  # between a test's two results, for it to be worth showing
SIGN_WORDS = {
    1: mark_in_context("test result", "Positive"),
    -1: mark_in_context("test result", "Negative"),
    0: mark_in_context("test result", "Inconclusive"),
}


class _Variant(NamedTuple):
    """Hypothetical answers of the patients at `rows`."""

    rows: Ints
    answers: Answers


class _Estimates(NamedTuple):
    """The estimate of each row of one variant."""

    log_odds: list[float]
    probabilities: list[float]


class ProjectionBuilder:
    """Builds `paths` and `next_tests` for the rows with a probability, in one estimator call."""

    def __init__(self, scores: Scores) -> None:
        self._disease, self._answers = scores.disease, scores.answers
        self._unavailable_tests = scores.policy.unavailable_tests
        has_estimate = ~np.isnan(scores.estimates.probability)
        self._tests = [test for test in self._disease.diagnostic_tests if test.positive_example]
        is_entered = self._disease.find_entered_tests(self._answers).T
        self._entered = dict(zip(self._disease.tests, is_entered & has_estimate, strict=True))
        self._untested = dict(zip(self._disease.tests, ~is_entered & has_estimate, strict=True))
        self.paths: list[list[PathEntry]] = [[] for _ in range(len(self._answers))]
        self.next_tests: list[list[NextTest]] = [[] for _ in range(len(self._answers))]

    def project_results(self, estimator: CombinedEstimator) -> None:
        path_variants = dict(self._build_path_variants())
        candidates = dict(self._find_candidates())
        variants = list(path_variants.values())
        for test, rows in candidates.items():
            patients = self._select_patients(rows)
            variants.append(_Variant(rows, patients.with_values(test.positive_example)))
            variants.append(_Variant(rows, patients.with_values(test.negative_example)))
        if not variants:
            return
        totals = estimator.estimate(Answers.stack([variant.answers for variant in variants])).total
        offsets = accumulate((len(variant.rows) for variant in variants), initial=0)
        log_odds, probabilities = totals.tolist(), to_probability(totals).tolist()
        parts = (_Estimates(log_odds[a:b], probabilities[a:b]) for a, b in pairwise(offsets))
        for test, variant in path_variants.items():
            self._add_path_entries(test, variant.rows, next(parts).probabilities)
        self._add_next_tests(
            [(t, rows, next(parts), next(parts)) for t, rows in candidates.items()]
        )

    def _select_patients(self, rows: Ints) -> Answers:
        return self._answers if len(rows) == len(self._answers) else self._answers.take(rows)

    def _build_path_variants(self) -> Iterator[tuple[DiagnosticTest, _Variant]]:
        for index, test in enumerate(self._tests):
            if len(rows := self._entered[test.key].nonzero()[0]):
                later_keys = [later.key for later in self._tests[index + 1 :]]
                patients = remove_tests(self._disease, self._select_patients(rows), later_keys)
                yield test, _Variant(rows, patients)

    def _find_candidates(self) -> Iterator[tuple[DiagnosticTest, Ints]]:
        for test in self._tests:
            is_candidate = self._untested[test.key]
            if test.applies:
                is_candidate = is_candidate & test.applies(self._answers)
            if test.key not in self._unavailable_tests and len(rows := is_candidate.nonzero()[0]):
                yield test, rows

    def _add_path_entries(
        self, test: DiagnosticTest, rows: Ints, probabilities: list[float]
    ) -> None:
        results = self._describe_results(test, rows)
        columns = zip(rows.tolist(), results, probabilities, strict=True)
        for row, (result, quantity), probability in columns:
            self.paths[row].append(
                {
                    "test": test.key,
                    "label": test.label,
                    "result": result,
                    "quantity": quantity,
                    "probability": probability,
                }
            )

    def _describe_results(
        self, test: DiagnosticTest, rows: Ints
    ) -> list[tuple[str, PathQuantity | None]]:
        """Return each row's result as text, with the quantity if it is a number."""
        field = self._disease.fields[test.result_fields[0]]
        patients = self._select_patients(rows)
        if len(test.result_fields) > 1 or isinstance(field, YesNo):
            return [(SIGN_WORDS[int(sign)], None) for sign in test.classify_results(patients)]
        column = patients.fields.column[field.name]
        values = patients.entered[:, column].tolist()
        if isinstance(field, Choice):
            return [(field.options[int(value)].label, None) for value in values]
        units = [field.units[index].name for index in patients.units[:, column].tolist()]
        return [
            (format_quantity(value, unit), {"value": value, "unit": unit})
            for value, unit in zip(values, units, strict=True)
        ]

    def _add_next_tests(
        self, projected_tests: list[tuple[DiagnosticTest, Ints, _Estimates, _Estimates]]
    ) -> None:
        """Add each row's tests in descending order of the log-odds between their two results."""
        entries = []
        for test, rows, positive, negative in projected_tests:
            spreads = list(map(sub, positive.log_odds, negative.log_odds, strict=True))
            if_positive, if_negative = positive.probabilities, negative.probabilities
            if test.defines_outcome:
                spreads, if_negative = [math.inf] * len(rows), [0.0] * len(rows)
            if test.defines_outcome or (test.is_reference and test.positive_is_diagnostic):
                if_positive = [1.0] * len(rows)  # that result is recorded as a confirmed outcome
            fields = list(self._disease.test_fields[test.key])
            columns = zip(rows.tolist(), spreads, if_positive, if_negative, strict=True)
            for row, spread, high, low in columns:
                if spread >= MIN_LOG_ODDS_SPREAD:
                    next_test: NextTest = {
                        "test": test.key,
                        "label": test.label,
                        "fields": fields,
                        "if_positive": high,
                        "if_negative": low,
                        "positive_is_diagnostic": test.positive_is_diagnostic,
                        "negative_is_diagnostic": test.defines_outcome,
                    }
                    entries.append((spread, row, next_test))
        entries.sort(key=lambda entry: -entry[0])
        for _, row, next_test in entries:
            self.next_tests[row].append(next_test)
