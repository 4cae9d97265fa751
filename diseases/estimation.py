"""The combined estimate: a model's log-odds plus the evidence terms that the model does not use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import numpy as np

from diseases.answers import Answers, Floats, Mask, replace_nan_with_zero
from diseases.definition import Disease
from diseases.diagnostic_tests import DiagnosticTest
from diseases.evidence import EvidenceTerm

Predict = Callable[[Floats], Floats]


@dataclass(frozen=True)
class LogOdds:
    """A row per patient. `total` is `model` plus the known cells of `terms`.

    `model_inputs` is the matrix that gave `model`, with NaN for any test that was left out.
    `terms` and `standard_errors` have a column per entry of `Disease.evidence_terms`, with NaN in
    `terms` where a term does not apply. `pretest` is the estimate without any test result.
    """

    total: Floats
    pretest: Floats
    model: Floats
    model_inputs: Floats
    terms: Floats
    standard_errors: Floats


def to_probability(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds))


def estimate_log_odds(
    disease: Disease,
    answers: Answers,
    inputs: Sequence[str],
    predict: Predict,
    include_reference: bool = False,
) -> LogOdds:
    """Return the estimate for each row of `answers`.

    `inputs` names the model's columns, and `predict` maps a matrix of them to log-odds. Reference
    tests are ignored unless `include_reference` is set, since they would leak the outcome into
    validation.
    """
    if not include_reference and disease.reference_fields:
        answers = answers.with_values(dict.fromkeys(disease.reference_fields, np.nan))
    return _get_updater(disease, tuple(inputs)).estimate_within_boundaries(answers, predict)


def remove_tests(disease: Disease, answers: Answers, keys: Sequence[str]) -> Answers:
    """Return a copy of `answers` in which the tests with these `keys` are unknown."""
    return answers.with_values({name: np.nan for key in keys for name in disease.test_fields[key]})


class _LogOddsUpdater:
    """The division of a disease's findings between one model's inputs and the evidence terms."""

    def __init__(self, disease: Disease, inputs: tuple[str, ...]) -> None:
        self.disease, self.inputs = disease, inputs
        input_tests = np.array([disease.fields[name].test for name in inputs])
        self.is_test_input = input_tests != ""
        self.has_test_inputs = bool(self.is_test_input.any())
        self.learned_tests = [
            (test, input_tests == key)
            for key, test in disease.tests.items()
            if key in input_tests and test.is_signed
        ]
        self.term_indices = {term: index for index, term in enumerate(disease.evidence_terms)}
        applied = {term for term in disease.evidence_terms if set(inputs).isdisjoint(term.fields)}
        self.finding_terms = [term for term in disease.finding_terms if term in applied]
        self.test_terms = [
            (t, t.term) for t in disease.tests.values() if t.term in applied and t.term
        ]
        self.bounded_tests = [test for test, _ in self.test_terms if test.negative_boundary]
        self.groups = [
            [index for term, index in self.term_indices.items() if term.group == group]
            for group in {term.group for term in applied} - {""}
        ]

    def estimate(self, answers: Answers, predict: Predict) -> LogOdds:
        model_inputs = answers.get_matrix(self.inputs)
        self._drop_reassuring_bounds(answers, model_inputs, predict)
        model, untested = self._predict_with_and_without_tests(answers, model_inputs, predict)
        terms, standard_errors = np.full((2, len(answers), len(self.term_indices)), np.nan)

        def apply_term(term: EvidenceTerm, pretest: Floats) -> Floats:
            index = self.term_indices[term]
            terms[:, index], standard_errors[:, index] = term.compute(answers, pretest)
            return terms[:, index]

        pretest = untested
        for term in self.finding_terms:
            pretest = pretest + replace_nan_with_zero(apply_term(term, untested))
        is_entered = self.disease.find_entered_tests(answers)
        entered_keys = set(compress(self.disease.tests, is_entered.any(axis=0).tolist()))
        entered_tests = [(test, term) for test, term in self.test_terms if test.key in entered_keys]
        for _, term in entered_tests:
            apply_term(term, pretest)
        if entered_tests:
            self._drop_superseded_terms(answers, terms, entered_tests)
            for group in self.groups:
                _keep_strongest_terms(terms, group)
            _limit_negative_terms(terms, self.disease.min_negative_ratio)
        total = model + replace_nan_with_zero(terms).sum(axis=1)
        return LogOdds(total, pretest, model, model_inputs, terms, standard_errors)

    def estimate_within_boundaries(self, answers: Answers, predict: Predict) -> LogOdds:
        """Return `estimate`, with each negative result limited by its `negative_boundary`.

        The answers at each boundary and without each test are estimated in the same pass.
        """
        limits, variants = [], [answers]
        for test in self.bounded_tests:
            assert test.term
            assert test.is_negative
            if len(rows := test.is_negative(answers).nonzero()[0]):
                patients = answers.take(rows)
                limits.append((self.term_indices[test.term], rows))
                variants.append(patients.with_values(test.negative_boundary))
                variants.append(remove_tests(self.disease, patients, [test.key]))
        if not limits:
            return self.estimate(answers, predict)
        stacked, start = self.estimate(Answers.stack(variants), predict), len(answers)
        log_odds = LogOdds(*(column[:start] for column in vars(stacked).values()))
        for index, rows in limits:
            floor = stacked.total[start : start + 2 * len(rows)].reshape(2, -1).min(axis=0)
            excess = np.fmax(floor - log_odds.total[rows], 0)
            log_odds.terms[rows, index] += excess
            log_odds.total[rows] += excess
            start += 2 * len(rows)
        return log_odds

    def _drop_reassuring_bounds(self, answers: Answers, inputs: Floats, predict: Predict) -> None:
        """Set each derived lower bound in `inputs` to NaN if it scores below an unknown value."""
        for name in self.disease.lower_bounded_fields:
            if name in self.inputs and len(rows := answers.is_derived(name).nonzero()[0]):
                column, unbounded = self.inputs.index(name), inputs[rows]
                unbounded[:, column] = np.nan
                inputs[rows[predict(inputs[rows]) < predict(unbounded)], column] = np.nan

    def _predict_with_and_without_tests(
        self, answers: Answers, model_inputs: Floats, predict: Predict
    ) -> tuple[Floats, Floats]:
        """Return the log-odds that `predict` gives with and without the test inputs.

        Each test that is superseded or has the wrong sign is set to NaN in `model_inputs`.
        """
        if not self.has_test_inputs:
            model = np.array(predict(model_inputs), dtype=float)
            return model, model.copy()
        untested_inputs = np.where(self.is_test_input, np.nan, model_inputs)
        untested = np.array(predict(untested_inputs), dtype=float)
        is_tested = ~np.isnan(model_inputs[:, self.is_test_input]).all(axis=1)
        model = untested.copy()
        if not is_tested.any():
            return model, untested
        for test, columns in self.learned_tests:
            is_dropped, sign = (
                self._find_superseded_rows(test, answers),
                test.classify_results(answers),
            )
            if test.is_normal:
                sign[test.is_normal(answers)] = -1
            if len(rows := sign.nonzero()[0]):
                alone = np.where(columns, model_inputs[rows], untested_inputs[rows])
                is_dropped[rows] |= sign[rows] * (predict(alone) - untested[rows]) < 0
            model_inputs[np.ix_(is_dropped, columns)] = np.nan
        model[is_tested] = predict(model_inputs[is_tested])
        return model, untested

    def _find_superseded_rows(self, test: DiagnosticTest, answers: Answers) -> Mask:
        is_superseded = np.zeros(len(answers), dtype=bool)
        for key in test.superseded_by:
            is_superseded |= self.disease.tests[key].find_entered_rows(answers)
        return is_superseded

    def _drop_superseded_terms(
        self, answers: Answers, terms: Floats, tests: list[tuple[DiagnosticTest, EvidenceTerm]]
    ) -> None:
        """Set the entries of `terms` for superseded `tests` to NaN, in place.

        A negative result takes the minimum of its own ratio and the superseded test's, so it never
        raises the risk.
        """
        for test, term in tests:
            if not test.superseded_by:
                continue
            column = terms[:, self.term_indices[term]]
            for later_test, later_term in tests:
                if later_test.key in test.superseded_by:
                    later_column = terms[:, self.term_indices[later_term]]
                    is_negative = later_test.classify_results(answers) < 0
                    np.fmin(later_column, column, out=later_column, where=is_negative)
            column[self._find_superseded_rows(test, answers)] = np.nan


_get_updater = lru_cache(maxsize=64)(_LogOddsUpdater)


def _keep_strongest_terms(terms: Floats, group: list[int]) -> None:
    """Set each term in the columns `group` to 0, except a row's maximum and minimum."""
    group_terms = terms.take(group, axis=1)
    is_applied = ~np.isnan(group_terms)
    if is_applied.sum(axis=1).max(initial=0) < 2:
        return
    values, indices = np.where(is_applied, group_terms, 0), np.arange(len(group))
    is_strongest = (values > 0) & (values.argmax(axis=1)[:, None] == indices)
    is_strongest |= (values < 0) & (values.argmin(axis=1)[:, None] == indices)
    terms[:, group] = group_terms * is_strongest


def _limit_negative_terms(terms: Floats, min_ratio: float) -> None:
    """Shrink later negative `terms`, so that their product is at least `min_ratio`."""
    if min_ratio:
        is_negative = terms < 0
        cumulative = np.where(is_negative, terms, 0).cumsum(axis=1)
        np.maximum(cumulative, np.log(min_ratio), out=cumulative)
        cumulative[:, 1:] -= cumulative[:, :-1].copy()
        np.copyto(terms, cumulative, where=is_negative)
