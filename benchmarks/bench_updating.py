"""Compare `update` with the unchanged model, training anew, and peers with three times the records.

Each draw holds out a quarter of the target site, and takes the other records in random order until
they include the stated number of cases. The base model is fitted to the cohort's other sites.
EBM is included if `interpret-core` is installed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.harness import Metric, get_cohort_directory
from benchmarks.peers import build_peers, encode_choices
from models_registry.estimation import estimate_with_predictor
from models_registry.features import build_features
from models_registry.learning.additive.predictor import AdditivePredictor
from models_registry.learning.features import Floats, Ints
from models_registry.learning.predictor import Predictor
from models_registry.learning.prevalence import compute_prevalence_offset
from models_registry.learning.rules.rulebook import RuleBook
from models_registry.starters.protocols import BLOOD_TESTS, fit_cohort
from models_registry.updating import LocalRecords, update_predictor
from patients.cohorts import Cohort, get_cohort_inputs
from patients.cohorts.public import FILES, read_cohort

DRAW_COUNT = 20
CASE_COUNTS = (10, 25, 50, 100)
MIN_CONTROL_COUNT = 10  # on average; a training run rejects fewer
TEST_FRACTION = 0.25
PEER_RECORD_FACTOR = 3
TREE_COUNT = 100
MIN_PEER_PROBABILITY = 0.001  # a forest can predict exactly 0 or 1, whose log loss is infinite


def collect_metrics() -> Iterator[Metric]:
    peers = build_peers(with_ebm=True, tree_count=TREE_COUNT)
    del peers["boosting"]
    for key in FILES:
        cohort = read_cohort(key, get_cohort_directory())
        sites = np.unique(cohort.site).tolist()
        if key == "diabetes":
            cohort = replace(cohort, answers=cohort.answers.drop_fields(BLOOD_TESTS))
            sites = [max(sites)]
        for site in sites:
            for case_count, losses in measure_log_losses(cohort, site, peers):
                yield from _compare_log_losses(f"{site}, {case_count} cases", losses)
        if key == "heart":
            yield _compare_passing_with_pooling(cohort)


def measure_log_losses(
    cohort: Cohort, site: str, peers: Mapping[str, Any]
) -> Iterator[tuple[int, dict[str, float]]]:
    """Yield each case count that `site` can supply, with each model's mean held-out log loss."""
    y, is_target = cohort.outcome, cohort.site == site
    base, inputs = (
        _fit_default(cohort, np.flatnonzero(~is_target)),
        get_cohort_inputs(cohort.disease),
    )
    design = encode_choices(
        cohort.answers.get_matrix(inputs), build_features(cohort.disease, inputs), BLOOD_TESTS
    )
    splits = [_split_site(cohort, site, seed) for seed in range(DRAW_COUNT)]
    for case_count in CASE_COUNTS:
        pool_y = y[splits[0][0]]
        if pool_y.sum() < case_count or case_count * (1 / pool_y.mean() - 1) < MIN_CONTROL_COUNT:
            continue
        losses = defaultdict(list)
        for pool, test in splits:
            row_count = np.flatnonzero(y[pool])[case_count - 1] + 1
            train, offset = pool[:row_count], 0.0
            if cohort.sampling == "case_control":  # as if the site had entered its prevalence
                offset = compute_prevalence_offset(y[~is_target].mean(), y[train].mean())
            probabilities = {
                "update": _predict_probabilities(
                    cohort, _update_base_model(cohort, base, train), test
                ),
                "unchanged": _predict_probabilities(cohort, base, test, offset),
                "anew": _predict_probabilities(cohort, _fit_default(cohort, train), test),
            }
            if PEER_RECORD_FACTOR * case_count <= pool_y.sum():
                rows = pool[: PEER_RECORD_FACTOR * row_count]
                for name, peer in peers.items():
                    fitted = clone(peer).fit(design[rows], y[rows])
                    probabilities[name] = fitted.predict_proba(design[test])[:, 1].clip(
                        MIN_PEER_PROBABILITY, 1 - MIN_PEER_PROBABILITY
                    )
            for name, values in probabilities.items():
                losses[name].append(log_loss(y[test], values))
        yield case_count, {name: float(np.mean(values)) for name, values in losses.items()}


def _compare_log_losses(title: str, losses: dict[str, float]) -> Iterator[Metric]:
    own_names = ["unchanged", "anew"]
    peer_names = [name for name in losses if name not in ("update", *own_names)]
    for names in (own_names, peer_names):
        if names:
            details = ", ".join(f"{name} {losses[name]:.4f}" for name in names)
            label = f"{title}: log loss {losses['update']:.4f} ({details})"
            yield Metric(label, losses["update"], "")


def _compare_passing_with_pooling(cohort: Cohort) -> Metric:
    """Train at one hospital and update at each other one, in a random order for each draw."""
    aurocs = []
    for seed in range(DRAW_COUNT):
        sites = np.random.default_rng(seed).permutation(np.unique(cohort.site))
        pools, tests = zip(*(_split_site(cohort, site, seed) for site in sites), strict=True)
        passed = _fit_default(cohort, pools[0])
        for pool in pools[1:]:
            passed = _update_base_model(cohort, passed, pool)
        aurocs.append(
            [
                [
                    roc_auc_score(cohort.outcome[t], _predict_probabilities(cohort, model, t))
                    for t in tests
                ]
                for model in (passed, _fit_default(cohort, np.concatenate(pools)))
            ]
        )
    passed_auroc, pooled_auroc = np.mean(aurocs, axis=(0, 2))
    label = f"Passed through four hospitals: AUROC {passed_auroc:.4f} (pooled {pooled_auroc:.4f})"
    return Metric(label, passed_auroc, "")


def _split_site(cohort: Cohort, site: str, seed: int) -> tuple[Ints, Ints]:
    """Return the shuffled training rows of `site`, and its stratified test rows."""
    rows = np.flatnonzero(cohort.site == site)
    pool, test = train_test_split(
        rows, test_size=TEST_FRACTION, stratify=cohort.outcome[rows], random_state=seed
    )
    return pool, test


def _fit_default(cohort: Cohort, rows: Ints) -> Predictor:
    return AdditivePredictor(fit_cohort(cohort, rows).model_, RuleBook())


def _update_base_model(cohort: Cohort, base: Predictor, rows: Ints) -> Predictor:
    records = LocalRecords(cohort.answers.take(rows), cohort.outcome[rows], np.arange(len(rows)))
    is_cohort = cohort.sampling == "cohort"
    return update_predictor(cohort.disease, base, records, (), is_level_comparable=is_cohort)


def _predict_probabilities(
    cohort: Cohort, predictor: Predictor, rows: Ints, offset: float = 0.0
) -> Floats:
    answers = cohort.answers.take(rows)
    return expit(estimate_with_predictor(cohort.disease, answers, predictor, offset).total)
