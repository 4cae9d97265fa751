"""Mine rules on one half of the patients and count them on the held-out half."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from models_registry.learning.features import Feature, Features, Floats, Ints, resolve_features
from models_registry.learning.rules.conditions import Condition, Rule
from models_registry.learning.rules.counting import ContingencyTable, RuleCounter
from models_registry.learning.rules.rulebook import CountedRule, RuleBook

MAX_CONDITIONS = 3
MIN_PATIENTS = 20  # matching patients per rule, in each half
MIN_LOG_RATIO = math.log(1.2)
# One-sided z-score thresholds. Thousands of compound rules are tested, so each of their conditions
# must reach Z_99_PERCENT in the mining half and Z_80_PERCENT in the held-out half.
Z_80_PERCENT, Z_95_PERCENT, Z_99_PERCENT = 0.84, 1.645, 2.33
BEAM_WIDTH = 150  # rules extended per length and sign
MAX_COMPOUND_RULES = 60

Conditions = tuple[Condition, ...]


def mine_rules(
    X: Floats,
    y: ArrayLike,
    features: Features | None,
    *,
    target: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: int = 0,
) -> RuleBook:
    """Return rules for and against the binary outcome `y`, with one row per value of `groups`.

    If `target` is given, as another model's predicted labels or probabilities, rules are mined on
    it instead of `y`. They are always counted on `y`.
    """
    outcome = np.asarray(y) == 1
    features = resolve_features(features, X.shape[1])
    mining_rows, holdout_rows = split_patients(outcome, groups=groups, random_state=random_state)
    mining_labels = outcome
    if target is not None:
        mining_labels = np.random.default_rng(random_state).random(len(X)) < np.asarray(target)
    mining_counter = RuleCounter(X[mining_rows], mining_labels[mining_rows])
    holdout_counter = RuleCounter(X[holdout_rows], outcome[holdout_rows])
    candidates = [
        (_compute_strength(mining_counter.build_table(conditions)), conditions)
        for sign in (1, -1)
        for conditions in _run_beam_search(mining_counter, features, sign)
        if _passes_validation(holdout_counter, conditions, sign)
    ]
    # Rank on the mining half. Ranking on the held-out counts would bias the displayed counts
    # upwards.
    ranked = [conditions for _, conditions in sorted(candidates, key=lambda pair: -pair[0])]
    rulebook = _build_rulebook(ranked, holdout_counter)
    return _build_rulebook(_keep_most_selected_rules(rulebook, X[mining_rows]), holdout_counter)


def count_rules(
    rules: Sequence[Rule],
    X: Floats,
    y: ArrayLike,
    features: Features | None = None,
    *,
    groups: ArrayLike | None = None,
) -> RuleBook:
    """Count `rules` on held-out `X` and `y`, and return the valid ones, strongest first.

    A rule is omitted if it exceeds `MAX_CONDITIONS`, contradicts a feature's direction or fails
    `_passes_validation`.
    """
    rows = _sample_one_row_per_group(len(X), groups, np.random.default_rng(0))
    holdout_counter = RuleCounter(X[rows], np.asarray(y)[rows] == 1)
    features = resolve_features(features, X.shape[1])
    signs = {_sort_conditions(rule.conditions): 1 if rule.outcome else -1 for rule in rules}
    valid_rules = [
        conditions
        for conditions, sign in signs.items()
        if 0 < len(conditions) <= MAX_CONDITIONS
        and all(
            sign * get_condition_direction(features[condition.column], condition) >= 0
            for condition in conditions
        )
        and _passes_validation(holdout_counter, conditions, sign)
    ]
    return _build_rulebook(
        sorted(valid_rules, key=lambda rule: -_compute_strength(holdout_counter.build_table(rule))),
        holdout_counter,
    )


def split_patients(
    y: ArrayLike, *, groups: ArrayLike | None = None, random_state: int = 0
) -> tuple[Ints, Ints]:
    """Return the mining and held-out row indices: one row per group, stratified by `y`."""
    outcome = np.asarray(y)
    rows = _sample_one_row_per_group(len(outcome), groups, np.random.default_rng(random_state))
    order = np.argsort(outcome[rows], kind="stable")
    rows = rows[order]
    return np.sort(rows[0::2]), np.sort(rows[1::2])


def get_condition_direction(feature: Feature, condition: Condition) -> int:
    """Return 1 if `feature` constrains `condition` to raise the risk, -1 to lower it, else 0."""
    if feature.kind == "number":
        return feature.direction * {">": 1, ">=": 1, "==": 0}.get(condition.op, -1)
    if feature.kind == "binary":
        return feature.direction if condition.value else -feature.direction
    if any(condition.value == higher for _, higher in feature.order):
        return 1
    return -1 if any(condition.value == lower for lower, _ in feature.order) else 0


def _sort_conditions(conditions: Conditions) -> Conditions:
    """Deduplicate `conditions` and sort them by column, with lower bounds before upper bounds."""
    return tuple(
        sorted(
            set(conditions), key=lambda condition: (condition.column, condition.value, condition.op)
        )
    )


def _sample_one_row_per_group(
    row_count: int, groups: ArrayLike | None, rng: np.random.Generator
) -> Ints:
    """Return shuffled row indices, with one random row for each value of `groups`."""
    rows = rng.permutation(row_count)
    if groups is None:
        return rows
    return rows[np.sort(np.unique(np.asarray(groups)[rows], return_index=True)[1])]


def _run_beam_search(
    mining_counter: RuleCounter, features: Features, sign: int
) -> Iterator[Conditions]:
    """Yield rules with the given `sign`, adding conditions while each stays significant."""
    candidates = [
        condition
        for column, feature in enumerate(features)
        for condition in _list_candidate_conditions(mining_counter, column, feature, sign)
    ]
    rules: list[Conditions] = [()]
    for min_z_score in (Z_95_PERCENT, *[Z_99_PERCENT] * (MAX_CONDITIONS - 1)):
        extended_rules = {
            _sort_conditions((*rule, candidate))
            for rule in rules
            for candidate in candidates
            if candidate not in rule
        }
        tables = {rule: mining_counter.build_table(rule) for rule in sorted(extended_rules)}
        rules = [
            rule
            for rule, table in tables.items()
            if table.patient_count >= MIN_PATIENTS
            and mining_counter.compute_min_z_score(rule, sign) >= min_z_score
        ]
        rules = sorted(rules, key=lambda rule: -sign * tables[rule].z_score)[:BEAM_WIDTH]
        yield from rules


def _list_candidate_conditions(
    mining_counter: RuleCounter, column: int, feature: Feature, sign: int
) -> list[Condition]:
    """Return the conditions on `column` that can have the given `sign`."""
    if feature.kind != "number":
        levels = range(2 if feature.kind == "binary" else feature.levels)
        options = [Condition(column, "==", float(level)) for level in levels]
        return [
            option for option in options if sign * get_condition_direction(feature, option) >= 0
        ]
    cuts = feature.cuts or _compute_rounded_quantiles(mining_counter.X[:, column])
    above = [Condition(column, ">=", float(cut)) for cut in cuts]
    below = [Condition(column, "<", float(cut)) for cut in cuts]
    if not (feature.direction and cuts):
        return above + below
    # Split the cuts at the maximum of Youden's index and give each sign only its own part.
    # Otherwise "glucose < 126" could be reported as protective for a value of 125.
    tables = (mining_counter.build_table([condition]) for condition in above)
    best_cut_index = np.argmax(
        [feature.direction * _compute_youden_index(table) for table in tables]
    )
    return above[best_cut_index:] if sign == feature.direction else below[: best_cut_index + 1]


def _compute_youden_index(table: ContingencyTable) -> float:
    return table.cases / max(table.total_cases, 1) - table.controls / max(table.total_controls, 1)


def _compute_rounded_quantiles(values: Floats) -> tuple[float, ...]:
    """Return quantiles of the known `values`, rounded to two significant digits."""
    known_values = values[~np.isnan(values)]
    quantiles = np.quantile(known_values, [0.1, 0.25, 0.5, 0.75, 0.9]) if len(known_values) else ()
    return tuple(sorted({float(f"{quantile:.2g}") for quantile in quantiles}))


def _compute_strength(table: ContingencyTable) -> float:
    """Return the lower one-sided 95% confidence bound of the absolute log likelihood ratio."""
    return abs(table.log_ratio) - Z_95_PERCENT * table.standard_error


def _passes_validation(holdout_counter: RuleCounter, conditions: Conditions, sign: int) -> bool:
    """Return whether `conditions` have enough held-out support, effect size and significance."""
    table = holdout_counter.build_table(conditions)
    return (
        table.patient_count >= MIN_PATIENTS
        and sign * table.log_ratio >= MIN_LOG_RATIO
        and sign * table.z_score >= Z_95_PERCENT
        and holdout_counter.compute_min_z_score(conditions, sign) >= Z_80_PERCENT
    )


def _build_rulebook(rules: Sequence[Conditions], holdout_counter: RuleCounter) -> RuleBook:
    tables = zip(rules, map(holdout_counter.build_table, rules), strict=True)
    counted_rules = tuple(
        CountedRule(rule, table.cases, table.controls, (table.total_cases, table.total_controls))
        for rule, table in tables
    )
    totals = holdout_counter.build_table(())
    return RuleBook(counted_rules, totals.cases, totals.controls)


def _keep_most_selected_rules(rulebook: RuleBook, X: Floats) -> list[Conditions]:
    """Return all single-condition rules and the compound rules selected most often for `X`."""
    selection_counts = Counter(rulebook.select_rules(X).ravel().tolist())
    compound_indices = [
        index
        for index, _ in selection_counts.most_common()
        if index >= 0 and len(rulebook.rules[index].conditions) > 1
    ]
    kept_indices = set(compound_indices[:MAX_COMPOUND_RULES])
    return [
        rule.conditions
        for index, rule in enumerate(rulebook.rules)
        if index in kept_indices or len(rule.conditions) == 1
    ]
