"""The `update` method: fit a model to local records, with its prior centred on an existing one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from diseases.answers import Answers
from diseases.definition import Disease
from diseases.estimation import Predict, estimate_log_odds
from models_registry.estimation import list_evidence
from models_registry.features import build_features
from models_registry.learning.additive.design import TermDesign
from models_registry.learning.additive.model import AdditiveModel
from models_registry.learning.additive.predictor import AdditivePredictor
from models_registry.learning.additive.updating import (
    UpdateSample,
    create_empty_model,
    update_additive_model,
)
from models_registry.learning.features import EvidencePrior, Features, Floats, Ints
from models_registry.learning.predictor import Predictor
from models_registry.learning.rf_cl import RfClPredictor
from models_registry.learning.rules.mining import mine_rules
from models_registry.learning.rules.rulebook import RuleBook
from models_registry.learning.updated_rf_cl import EQUATION_COLUMNS, UpdatedRfClPredictor

MAX_OFFSET_ITERATIONS = 10
OFFSET_TOLERANCE = 1e-2  # in log-odds
MIN_LOCAL_RULE_COUNT = 5


@dataclass(frozen=True)
class LocalRecords:
    """The `answers` and outcomes `y` of a site. Rows of one patient share `patient_indices`."""

    answers: Answers
    y: Ints
    patient_indices: Ints

    def take(self, rows: Ints) -> LocalRecords:
        return LocalRecords(self.answers.take(rows), self.y[rows], self.patient_indices[rows])


def list_updated_inputs(base: Predictor, names: Sequence[str]) -> tuple[str, ...]:
    """Return the inputs of `base`, followed by the other field `names`."""
    return tuple(dict.fromkeys([*(feature.name for feature in base.features), *names]))


def update_predictor(
    disease: Disease,
    base: Predictor,
    records: LocalRecords,
    names: Sequence[str],
    *,
    is_level_comparable: bool,
    rule_seed: int | None = None,
) -> AdditivePredictor | UpdatedRfClPredictor:
    """Return `base` updated with `records`, with the fields `names` added to its inputs.

    Evidence terms of other fields are a fixed offset. A term that depends on the pre-test
    probability changes with the model, so the fit repeats until the offset is stable. Rules are
    mined only if `rule_seed` is given. See `UpdateSample` for `is_level_comparable`.
    """
    equation, additive = _split_predictor(base)
    if equation:  # RF-CL is not defined for the patients who get no probability
        records = records.take(np.flatnonzero(disease.find_estimable_rows(records.answers)))
    inputs, base_count = list_updated_inputs(base, names), len(base.features)
    features = base.features + build_features(disease, inputs[base_count:])
    X, patients = records.answers.get_matrix(inputs), records.patient_indices
    sample_weight = 1 / np.bincount(patients)[patients]
    y, evidence = records.y.astype(float), _list_new_evidence(disease, records, inputs, base_count)
    design = TermDesign(X, y, sample_weight, features, evidence, additive.model)
    rules = _choose_rules(additive.rules, X, records, features, rule_seed)
    published = equation.predict_log_odds(X[:, EQUATION_COLUMNS]) if equation else None
    # Centring makes the slope of the published log-odds independent of the intercept.
    centre = 0.0 if published is None else float(np.average(published, weights=sample_weight))

    def compute_offset(predict: Predict) -> Floats:
        estimate = estimate_log_odds(disease, records.answers, inputs, predict)
        return estimate.total - estimate.model

    offset = compute_offset(lambda X: base.predict_log_odds(X[:, :base_count]))
    for _ in range(MAX_OFFSET_ITERATIONS):
        sample = UpdateSample(
            X=X,
            y=y,
            sample_weight=sample_weight,
            offset=offset + centre,
            is_level_comparable=is_level_comparable,
            published_log_odds=None if published is None else published - centre,
        )
        model, slope = update_additive_model(additive.model, sample, features, design)
        rescaled = equation and equation.recalibrate(centre * (1 - slope), slope, np.zeros((2, 2)))
        predictor = _join_predictor(rescaled, model, rules)
        offset, previous_offset = compute_offset(predictor.predict_log_odds), offset
        if np.allclose(offset, previous_offset, rtol=0, atol=OFFSET_TOLERANCE):
            break
    return predictor


def _split_predictor(base: Predictor) -> tuple[RfClPredictor | None, AdditivePredictor]:
    """Return the published equation of `base`, if any, and its additive part."""
    if isinstance(base, AdditivePredictor):
        return None, base
    if isinstance(base, UpdatedRfClPredictor):
        return base.equation, base.correction
    if isinstance(base, RfClPredictor):
        return base, AdditivePredictor(create_empty_model(base.features), RuleBook())
    raise TypeError(f"base must be a JSON predictor, not {type(base).__name__}.")


def _join_predictor(
    equation: RfClPredictor | None, model: AdditiveModel, rules: RuleBook
) -> AdditivePredictor | UpdatedRfClPredictor:
    additive = AdditivePredictor(model, rules)
    return UpdatedRfClPredictor(equation, additive) if equation else additive


def _list_new_evidence(
    disease: Disease, records: LocalRecords, inputs: Sequence[str], base_count: int
) -> list[EvidencePrior]:
    """Return the terms that `inputs` replace, and that its first `base_count` fields do not."""
    evidence = list_evidence(disease, records.answers, inputs, float(records.y.mean()))
    return [term for term in evidence if min(term.columns) >= base_count]


def _choose_rules(
    base_rules: RuleBook, X: Floats, records: LocalRecords, features: Features, seed: int | None
) -> RuleBook:
    """Return the rules of `records` if they yield at least half as many as `base_rules`."""
    if seed is None:
        return base_rules
    rules = mine_rules(
        X, records.y == 1, features, groups=records.patient_indices, random_state=seed
    )
    min_count = max(MIN_LOCAL_RULE_COUNT, len(base_rules.rules) / 2)
    return rules if len(rules.rules) >= min_count else base_rules
