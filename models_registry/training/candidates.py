"""Fitting of one method to a subset of the training rows, isolated from all other rows."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from diagnosis_site.exceptions import ServiceError
from diseases.answers import Answers
from diseases.estimation import estimate_log_odds
from models_registry.datasets.screening import find_exclusion_reason
from models_registry.datasets.training_data import TrainingData
from models_registry.estimation import estimate_with_predictor, list_evidence
from models_registry.learning.calibration.fitting import CalibratedPredictorBuilder
from models_registry.learning.features import EvidencePrior, Floats, Ints
from models_registry.learning.methods.registry import AUTO_METHOD, DEFAULT_METHOD, METHODS
from models_registry.learning.predictor import Predictor
from models_registry.learning.validation.metrics import fit_calibration_line
from models_registry.serving import ServedModel
from models_registry.training.settings import RECALIBRATION, UPDATE
from models_registry.updating import LocalRecords, list_updated_inputs, update_predictor

# With few records the slope stays near 1 and only the intercept moves; with many, both are free.
SLOPE_PRIOR_SD = 0.3
MIN_SLOPE = 0.1
MAX_RECALIBRATION_STEPS = 30
OFFSET_TOLERANCE = 1e-3  # in log-odds
NO_DISCRIMINATION_MESSAGE = (
    "The live model does not rank these patients, so no recalibration can mend it. "
    "Check that the outcomes are the right way round, or train a new model."
)


@dataclass(frozen=True, eq=False)
class Candidate:
    """One `method` to fit to `data`. `base` is the model to update or recalibrate, if any."""

    data: TrainingData
    method: str
    seed: int
    base: ServedModel | None = None
    is_case_control: bool = False
    _selected_methods: dict[bytes, str] = field(default_factory=dict, init=False)

    @property
    def inputs(self) -> tuple[str, ...]:
        if self.base and self.method == UPDATE:
            return list_updated_inputs(self.base.predictor, self.data.inputs)
        return self.base.inputs if self.base else self.data.inputs

    def build_input_matrix(self, rows: Ints) -> Floats:
        """Return the `inputs` of `rows`. A cached matrix would add to a worker's peak memory."""
        answers = self.data.records.answers
        return answers.values[np.ix_(rows, [answers.fields.column[name] for name in self.inputs])]

    def resolve_method(self, rows: Ints) -> str:
        """Return the method to fit to `rows`: for `auto`, the one that it selects on them."""
        if self.method != AUTO_METHOD:
            return self.method
        if (key := rows.tobytes()) not in self._selected_methods:
            auto = METHODS[AUTO_METHOD].build_estimator(self.data.features, self.seed)
            auto.fit(self.build_input_matrix(rows), self.data.y[rows], self.data.groups[rows])
            self._selected_methods[key] = auto.best_method_
        return self._selected_methods[key]

    def predict_fold(self, train: Ints, test: Ints) -> Floats:
        """Fit to `train`, and return the log-odds of `test`, including evidence terms.

        Rule mining is skipped, because rules do not affect the estimate.
        """
        if self.method == RECALIBRATION:
            predict = self._recalibrate_base(train).predict_log_odds
        elif self.method == UPDATE:
            predict = self._update_base_model(train).predict_log_odds
        elif self.resolve_method(train) == DEFAULT_METHOD:
            predict = self._fit_additive_model(train).model_.predict_log_odds
        else:
            predict = self._create_calibration_fitter(train).fit_calibrated_model().predict_log_odds
        answers = self.data.answers.take(test)
        return estimate_log_odds(self.data.disease, answers, self.inputs, predict).total

    def fit_predictor(self, rows: Ints) -> Predictor:
        """Fit to `rows`, and return the predictor with its rules."""
        if self.method == RECALIBRATION:
            return self._recalibrate_base(rows)
        if self.method == UPDATE:
            return self._update_base_model(rows, rule_seed=self.seed)
        if self.resolve_method(rows) == DEFAULT_METHOD:
            return self._fit_additive_model(rows).build_predictor(*self._slice_rows(rows))
        return self._create_calibration_fitter(rows).build_predictor()

    def compute_prevalence(self, rows: Ints) -> float:
        """Return the weighted prevalence of `rows`. The default method weights patients equally."""
        y, patients = self.data.y[rows], self.data.patient_indices[rows]
        weights = (
            1 / np.bincount(patients)[patients]
            if self.resolve_method(rows) in (DEFAULT_METHOD, UPDATE)
            else None
        )
        return float(np.average(y, weights=weights))

    def _slice_rows(self, rows: Ints) -> tuple[Floats, Ints, Ints]:
        return self.build_input_matrix(rows), self.data.y[rows], self.data.patient_indices[rows]

    def _fit_additive_model(self, rows: Ints) -> Any:
        data = self.data
        prevalence = float(data.y[rows].mean())
        evidence = [
            EvidencePrior(columns, log_ratios[rows])
            for columns, log_ratios in list_evidence(
                data.disease, data.answers, data.inputs, prevalence
            )
        ]
        estimator = METHODS[DEFAULT_METHOD].build_estimator(data.features, self.seed)
        return estimator.fit(*self._slice_rows(rows), evidence=evidence)

    def _create_calibration_fitter(self, rows: Ints) -> CalibratedPredictorBuilder:
        features = self.data.features
        build = partial(METHODS[self.resolve_method(rows)].build_estimator, features, self.seed)
        return CalibratedPredictorBuilder(
            build, features, *self._slice_rows(rows), self.data.groups[rows], self.seed
        )

    @cached_property
    def _update_answers(self) -> Answers:
        """The answers to update from, without inputs of the base that leak the local outcome."""
        assert self.base
        data = self.data
        leaking_names = [
            feature.name
            for feature in self.base.predictor.features
            if feature.name not in data.inputs
            and (reason := find_exclusion_reason(feature, data.answers[feature.name], data.y))
            and reason.is_leakage
        ]
        return data.answers.drop_fields(leaking_names)

    def _update_base_model(self, rows: Ints, rule_seed: int | None = None) -> Predictor:
        assert self.base
        data = self.data
        return update_predictor(
            data.disease,
            self.base.predictor,
            LocalRecords(self._update_answers, data.y, data.patient_indices).take(rows),
            data.inputs,
            is_level_comparable=not (self.is_case_control or self.base.card.needs_prevalence),
            rule_seed=rule_seed,
        )

    def _recalibrate_base(self, rows: Ints) -> Predictor:
        """Return the base model with the line that calibrates its total log-odds on `rows`.

        Evidence terms are an offset that the line does not scale. A term that depends on the
        pre-test probability changes with the line, so the fit repeats until the offset is stable.
        """
        assert self.base
        rows = rows[self.data.disease.find_estimable_rows(self.data.records.answers)[rows]]
        _, y, patients = self._slice_rows(rows)
        disease, answers = self.data.disease, self.data.answers.take(rows)
        visits_per_patient = len(patients) / len(np.unique(patients))  # inflates the covariance
        base = predictor = self.base.predictor
        previous_offset = np.full(len(rows), np.inf)
        for _ in range(MAX_RECALIBRATION_STEPS):
            estimate = estimate_with_predictor(disease, answers, predictor)
            offset = estimate.total - estimate.model
            if np.allclose(offset, previous_offset, rtol=0, atol=OFFSET_TOLERANCE):
                break
            log_odds = base.predict_log_odds(estimate.model_inputs)
            line = fit_calibration_line(y, log_odds, slope_prior_sd=SLOPE_PRIOR_SD, offset=offset)
            if line.slope < MIN_SLOPE:
                raise ServiceError(NO_DISCRIMINATION_MESSAGE)
            predictor = base.recalibrate(
                line.intercept, line.slope, visits_per_patient * line.covariance
            )
            previous_offset = offset
        return predictor
