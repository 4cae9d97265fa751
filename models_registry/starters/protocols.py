"""Validation protocols of the starter models. Each refits the model without its test rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.model_selection import StratifiedKFold

from diseases.estimation import estimate_log_odds
from models_registry.estimation import estimate_with_predictor, list_evidence
from models_registry.features import build_features
from models_registry.learning.additive.estimator import AdditiveClassifier
from models_registry.learning.features import Floats, Ints, Mask
from models_registry.learning.predictor import Predictor
from models_registry.learning.prevalence import compute_prevalence_offset
from models_registry.learning.validation import metrics
from patients.cohorts import Cohort, get_cohort_inputs

Folds = list[tuple[Ints, Ints]]
Metrics = dict[str, Any]

TEN_FOLD = "10-fold cross-validation"
STUDY_LEFT_OUT = "{} study left out"
LATER = "Trained to 2016, tested on 2017-20"
LATER_WITHOUT_TESTS = f"{LATER}, without blood tests"
LATER_WITHOUT_ANCESTRY = f"{LATER}, without blood tests or ancestry"
LATER_WITH_RANDOM_GLUCOSE = f"{LATER}, random glucose known"
LATER_WITH_GLUCOSE = f"{LATER}, fasting glucose known"
CYCLE_LEFT_OUT = "{} left out, without blood tests"
EACH_CYCLE = "Each cycle left out, pooled, with any blood tests done"
CLEVELAND = "Cleveland's complete records, 10-fold cross-validation"
EACH_HOSPITAL = "Each hospital left out, mean of four"
WITH_CHEST_PAIN = "Each hospital left out, patients with chest pain"
PUBLISHED_EQUATION = "UCI patients with chest pain, all referred for angiography, before any test"
BLOOD_TESTS = ("fasting_glucose", "ogtt_glucose", "random_glucose")


@dataclass(frozen=True)
class ValidationProtocol:
    """`hidden` fields are blanked in the test rows. AUROC is pooled unless `per_fold`."""

    name: str
    folds: Folds
    hidden: tuple[str, ...] = ()
    per_fold: bool = False

    @property
    def parts(self) -> list[Ints]:
        """The sets of test rows that each give an AUROC."""
        test_rows = [test for _, test in self.folds]
        return test_rows if self.per_fold else [np.concatenate(test_rows)]


def list_protocols(cohort: Cohort) -> list[ValidationProtocol]:
    """Return the cohort's protocols. The last one covers every patient with all their answers."""
    by_disease = {"tb": _list_tb_protocols, "diabetes": _list_diabetes_protocols}
    return by_disease.get(cohort.disease.key, _list_heart_protocols)(cohort)


def fit_cohort(cohort: Cohort, rows: Ints) -> AdditiveClassifier:
    """Fit the default model to `rows`. Each case-control study gets its own intercept."""
    disease, training = cohort.disease, cohort.take(rows)
    inputs = get_cohort_inputs(disease)
    return AdditiveClassifier(build_features(disease, inputs)).fit(
        training.answers.get_matrix(inputs),
        training.outcome,
        strata=training.site if cohort.sampling == "case_control" else None,
        evidence=list_evidence(disease, training.answers, inputs, float(training.outcome.mean())),
        round_knots=False,
    )


def validate_by_refitting(cohort: Cohort, protocols: Sequence[ValidationProtocol]) -> list[Metrics]:
    """Return each protocol's metrics, before any population check or guideline.

    A case-control study fixes its prevalence by design, so estimates are shifted to the prevalence
    of the test rows.
    """
    disease, y = cohort.disease, cohort.outcome
    inputs, results = get_cohort_inputs(disease), []
    estimators: dict[bytes, AdditiveClassifier] = {}
    for protocol in protocols:
        answers, log_odds = cohort.answers.drop_fields(protocol.hidden), np.full(len(y), np.nan)
        for train, test in protocol.folds:
            if (key := train.tobytes()) not in estimators:
                estimators[key] = fit_cohort(cohort, train)
            predict = estimators[key].model_.predict_log_odds
            log_odds[test] = estimate_log_odds(disease, answers.take(test), inputs, predict).total
            if cohort.sampling == "case_control":
                log_odds[test] += compute_prevalence_offset(y[train].mean(), y[test].mean())
        results.append(_compute_metrics(cohort, protocol.name, log_odds, protocol.parts))
    return results


def validate_published_equation(cohort: Cohort, predictor: Predictor) -> list[Metrics]:
    """Return the pre-test metrics of an equation that was not fitted to the heart `cohort`."""
    log_odds = estimate_with_predictor(cohort.disease, cohort.answers, predictor).pretest
    has_pain = _find_chest_pain(cohort)
    parts = [np.flatnonzero(is_site & has_pain) for is_site in _get_site_masks(cohort).values()]
    return [
        _compute_metrics(cohort, f"{PUBLISHED_EQUATION}, mean of four hospitals", log_odds, parts),
        _compute_metrics(
            cohort, f"{PUBLISHED_EQUATION}, pooled", log_odds, [np.concatenate(parts)]
        ),
    ]


def _compute_metrics(cohort: Cohort, name: str, log_odds: Floats, parts: list[Ints]) -> Metrics:
    rows, y = np.concatenate(parts), cohort.outcome
    published = cohort.disease.published_score(cohort.answers).ranking
    is_comparable = not np.isnan(published[rows]).any()
    auroc = _compute_mean_auroc(y, log_odds, parts)
    values = {
        "auroc": auroc.value,
        "auroc_low": auroc.low,
        "auroc_high": auroc.high,
        "calibration_slope": metrics.estimate_calibration_slope(y[rows], log_odds[rows]).value,
        "calibration_intercept": metrics.estimate_calibration_intercept(
            y[rows], log_odds[rows]
        ).value,
        "brier": metrics.estimate_brier_score(y[rows], expit(log_odds[rows])).value,
        "published_auroc": _compute_mean_auroc(y, published, parts).value
        if is_comparable
        else np.nan,
    }
    return {
        "protocol": name,
        "patients": len(rows),
        "cases": int(y[rows].sum()),
        **{
            key: None if np.isnan(value) else round(float(value), 4)
            for key, value in values.items()
        },
    }


def _compute_mean_auroc(y: Ints, score: Floats, parts: list[Ints]) -> metrics.IntervalEstimate:
    """Return the mean AUROC of `parts`. Its interval treats the parts as fixed, not sampled."""
    aurocs, influences = zip(
        *(metrics.compute_auroc_influence(y[rows], score[rows]) for rows in parts), strict=True
    )
    standard_error = metrics.compute_standard_error(np.concatenate(influences) / len(parts))
    return metrics.compute_logit_interval(float(np.mean(aurocs)), standard_error)


def _build_ten_folds(cohort: Cohort, mask: Mask | None = None) -> Folds:
    rows = np.arange(len(cohort.outcome)) if mask is None else np.flatnonzero(mask)
    splits = StratifiedKFold(10, shuffle=True, random_state=0).split(rows, cohort.outcome[rows])
    return [(rows[train], rows[test]) for train, test in splits]


def _build_fold(train: Mask, test: Mask) -> tuple[Ints, Ints]:
    return np.flatnonzero(train), np.flatnonzero(test)


def _get_site_masks(cohort: Cohort) -> dict[str, Mask]:
    return {site: cohort.site == site for site in np.unique(cohort.site).tolist()}


def _find_chest_pain(cohort: Cohort) -> Mask:
    return ~cohort.answers.has_choice("chest_pain_type", "asymptomatic")


def _list_tb_protocols(cohort: Cohort) -> list[ValidationProtocol]:
    return [
        *(
            ValidationProtocol(STUDY_LEFT_OUT.format(site), [_build_fold(~is_site, is_site)])
            for site, is_site in _get_site_masks(cohort).items()
        ),
        ValidationProtocol(TEN_FOLD, _build_ten_folds(cohort)),
    ]


def _list_diabetes_protocols(cohort: Cohort) -> list[ValidationProtocol]:
    cycles = _get_site_masks(cohort)
    folds = {name: _build_fold(~is_cycle, is_cycle) for name, is_cycle in cycles.items()}
    latest_name, known = max(cycles), cohort.answers.is_known
    is_latest = cycles[latest_name]
    return [
        ValidationProtocol(LATER_WITHOUT_TESTS, [folds[latest_name]], BLOOD_TESTS),
        ValidationProtocol(
            LATER_WITHOUT_ANCESTRY, [folds[latest_name]], (*BLOOD_TESTS, "ancestry")
        ),
        ValidationProtocol(
            LATER_WITH_RANDOM_GLUCOSE,
            [_build_fold(~is_latest, is_latest & known("random_glucose"))],
        ),
        ValidationProtocol(
            LATER_WITH_GLUCOSE, [_build_fold(~is_latest, is_latest & known("fasting_glucose"))]
        ),
        *(
            ValidationProtocol(CYCLE_LEFT_OUT.format(name), [fold], BLOOD_TESTS)
            for name, fold in folds.items()
            if name != latest_name
        ),
        ValidationProtocol(EACH_CYCLE, list(folds.values())),
    ]


def _list_heart_protocols(cohort: Cohort) -> list[ValidationProtocol]:
    hospitals = _get_site_masks(cohort).values()
    is_complete = ~np.isnan(cohort.answers.get_matrix(get_cohort_inputs(cohort.disease))).any(
        axis=1
    )
    # The published score does not apply to the others, so only here can the two be compared.
    with_pain = [_build_fold(~is_site, is_site & _find_chest_pain(cohort)) for is_site in hospitals]
    return [
        ValidationProtocol(
            EACH_HOSPITAL, [_build_fold(~is_site, is_site) for is_site in hospitals], per_fold=True
        ),
        ValidationProtocol(f"{WITH_CHEST_PAIN}, mean of four", with_pain, per_fold=True),
        ValidationProtocol(f"{WITH_CHEST_PAIN}, pooled", with_pain),
        ValidationProtocol(
            CLEVELAND, _build_ten_folds(cohort, is_complete & (cohort.site == "Cleveland"))
        ),
        ValidationProtocol(TEN_FOLD, _build_ten_folds(cohort)),
    ]
