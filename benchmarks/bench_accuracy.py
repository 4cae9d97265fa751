"""Compare the default model with peers on the public cohorts, and simulate interval coverage.

EBM is included if it is installed, except for heart disease, whose folds would take it minutes.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Metric, get_cohort_directory
from benchmarks.peers import build_peers, encode_choices
from models_registry.features import build_features
from models_registry.learning.additive.estimator import AdditiveClassifier
from models_registry.learning.features import Features, Floats, Ints
from models_registry.starters import protocols
from patients.cohorts import Cohort, get_cohort_inputs
from patients.cohorts.public import FILES, read_cohort

COMPARED_PROTOCOLS = {
    "tb": tuple(map(protocols.STUDY_LEFT_OUT.format, ("Kharitode", "STOMP"))),
    "diabetes": (
        protocols.LATER_WITHOUT_TESTS,
        protocols.LATER_WITH_RANDOM_GLUCOSE,
        protocols.LATER_WITH_GLUCOSE,
    ),
    "heart": (protocols.CLEVELAND, protocols.EACH_HOSPITAL),
}
SIMULATION_COUNT = 100


def collect_metrics() -> Iterator[Metric]:
    for key in FILES:
        cohort = read_cohort(key, get_cohort_directory())
        inputs = get_cohort_inputs(cohort.disease)
        X, features = cohort.answers.get_matrix(inputs), build_features(cohort.disease, inputs)
        yield from _compare_auroc(cohort, X, features)
        yield _measure_missing_input_shift(cohort, X, features)
        yield from _measure_interval_coverage(cohort, X, features)


def _compare_auroc(cohort: Cohort, X: Floats, features: Features) -> Iterator[Metric]:
    name = cohort.disease.name
    for protocol in protocols.list_protocols(cohort):
        if protocol.name not in COMPARED_PROTOCOLS[cohort.disease.key]:
            continue
        [own_metrics] = protocols.validate_by_refitting(cohort, [protocol])
        peers = {
            peer: _compute_peer_auroc(estimator, cohort, X, features, protocol)
            for peer, estimator in build_peers(with_ebm=cohort.disease.key != "heart").items()
        }
        best = max(peers, key=peers.__getitem__)
        label = f"{name}. {protocol.name}: AUROC (best peer {best}, {peers[best]:.3f})"
        yield Metric(label, own_metrics["auroc"], "")


def _compute_peer_auroc(
    estimator: Any,
    cohort: Cohort,
    X: Floats,
    features: Features,
    protocol: protocols.ValidationProtocol,
) -> float:
    """Return the mean AUROC of `estimator` under `protocol`, with one-hot encoded choices."""
    design = encode_choices(X, features, protocol.hidden)
    y, probabilities = cohort.outcome, np.empty(len(X))
    for train, test in protocol.folds:
        fitted = clone(estimator).fit(design[train], y[train])
        probabilities[test] = fitted.predict_proba(design[test])[:, 1]
    return float(np.mean([roc_auc_score(y[part], probabilities[part]) for part in protocol.parts]))


def _measure_missing_input_shift(cohort: Cohort, X: Floats, features: Features) -> Metric:
    """Return the largest change in mean probability from omitting one optional input."""
    y = cohort.outcome
    prevalence = cohort.disease.assumed_prevalence or y.mean()
    weight = np.where(y, prevalence / y.mean(), (1 - prevalence) / (1 - y.mean()))
    model, shift = AdditiveClassifier(features).fit(X, y), logit(prevalence) - logit(y.mean())

    def compute_mean_without_field(name: str) -> float:
        blanked = np.where([feature.name == name for feature in features], np.nan, X)
        return 100 * np.average(expit(model.decision_function(blanked) + shift), weights=weight)

    optional = {feature.name for feature in features} - set(cohort.disease.required)
    max_shift = max(
        abs(compute_mean_without_field(name) - compute_mean_without_field("")) for name in optional
    )
    return Metric(f"{cohort.disease.name}: most that a blank moves the mean", max_shift, "points")


def _measure_interval_coverage(cohort: Cohort, X: Floats, features: Features) -> Iterator[Metric]:
    """Refit on outcomes simulated from known log-odds, and yield the 95% intervals' coverage."""
    # No survey participant had both a random and a fasting glucose.
    columns = [index for index, feature in enumerate(features) if feature.name != "random_glucose"]
    X, features = X[:, columns], tuple(features[index] for index in columns)
    complete = ~np.isnan(X).any(axis=1)
    X, rng = X[complete], np.random.default_rng(0)
    true_log_odds = _compute_true_log_odds(X, cohort.outcome[complete], features)
    # Outside this range a result displays only "under 1 in 100" or "over 99 in 100".
    is_displayed = np.abs(true_log_odds) < logit(0.99)
    for size in (300, 3000):
        covered = np.zeros(len(X))
        for _ in range(SIMULATION_COUNT):
            rows = rng.integers(len(X), size=size)
            y = rng.random(size) < expit(true_log_odds[rows])
            explanation = AdditiveClassifier(features).fit(X[rows], y).model_.explain(X)
            covered += (
                100
                / SIMULATION_COUNT
                * ((explanation.low <= true_log_odds) & (true_log_odds <= explanation.high))
            )
        label = f"{cohort.disease.name}: 95% intervals that hold the truth, {size:,} patients"
        yield Metric(f"{label}, risk 1% to 99%", covered[is_displayed].mean(), "%")
        yield Metric(f"{label}, any risk", covered.mean(), "%")


def _compute_true_log_odds(X: Floats, y: Ints, features: Features) -> Floats:
    """Return log-odds that are linear in the ranks of `X`, which favours no basis function."""
    ranks = np.column_stack([np.searchsorted(np.sort(values), values) for values in X.T])
    design = StandardScaler().fit_transform(ranks)
    fitted = LogisticRegression().fit(design, y)
    slopes = fitted.coef_[0]
    for column, feature in enumerate(features):
        directions = [feature.direction, *(high - low for low, high in feature.order)]
        if not all(direction * slopes[column] >= 0 for direction in directions):
            slopes[column] = 0
    return design @ slopes + fitted.intercept_[0]
