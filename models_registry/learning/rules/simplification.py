"""Simplify rules by backward elimination of conditions."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate
from operator import and_

from models_registry.learning.features import Features, Floats, Ints
from models_registry.learning.rules.bitsets import RowBitsets
from models_registry.learning.rules.conditions import Condition, Rule
from models_registry.learning.rules.counting import RuleCounter
from models_registry.learning.rules.mining import (
    MAX_CONDITIONS,
    Z_95_PERCENT,
    get_condition_direction,
)

ERROR_TOLERANCE = 1e-6


def generalize_rule(
    rule: Rule, bitsets: RowBitsets, rows: int, compute_error: Callable[[list[float], int], float]
) -> Rule:
    """Remove conditions from `rule` while its error on the bitset `rows` does not increase.

    `compute_error` takes the class counts of the matching rows and the rule's outcome. At least one
    condition is kept.
    """

    def find_removable_index(conditions: list[Condition]) -> int | None:
        if len(conditions) == 1:
            return None
        matches = [bitsets.match_rows(condition) for condition in conditions]
        *prefixes, matched_rows = accumulate(matches, and_, initial=rows)
        suffixes = reversed(list(accumulate(matches[:0:-1], and_, initial=rows)))
        errors = [
            compute_error(bitsets.count_classes(relaxed_rows), rule.outcome)
            for relaxed_rows in map(and_, prefixes, suffixes, strict=True)
        ]
        current_error = compute_error(bitsets.count_classes(matched_rows), rule.outcome)
        return None if min(errors) > current_error + ERROR_TOLERANCE else errors.index(min(errors))

    return Rule(_eliminate_conditions(rule.conditions, find_removable_index), rule.outcome)


def simplify_rules_for_display(
    rules: Iterable[Rule], X: Floats, y: Ints, features: Features
) -> list[Rule]:
    """Reduce `rules` to at most `MAX_CONDITIONS` significant conditions each, without duplicates.

    Conditions whose direction in `features` contradicts the rule's outcome are removed first, which
    only adds rows that support the outcome more strongly. `X` and `y` must be the rows from which
    the rules were learned, not the held-out rows on which they are counted.
    """
    counter, simplified_rules = RuleCounter(X, y == 1), []
    for rule in rules:
        sign = 1 if rule.outcome else -1
        consistent_conditions = (
            condition
            for condition in rule.conditions
            if sign * get_condition_direction(features[condition.column], condition) >= 0
        )
        find_removable_index = partial(_find_weakest_condition, counter, sign)
        if conditions := _eliminate_conditions(consistent_conditions, find_removable_index):
            simplified_rules.append(Rule(conditions, rule.outcome))
    return list(dict.fromkeys(simplified_rules))


def _eliminate_conditions(
    conditions: Iterable[Condition], find_removable_index: Callable[[list[Condition]], int | None]
) -> tuple[Condition, ...]:
    """Sort `conditions`, then delete the index from `find_removable_index` until it is None."""
    remaining = sorted(conditions)
    while remaining and (index := find_removable_index(remaining)) is not None:
        del remaining[index]
    return tuple(remaining)


def _find_weakest_condition(
    counter: RuleCounter, sign: int, conditions: list[Condition]
) -> int | None:
    """Return the index of the lowest z-score, or None if `conditions` can be displayed as it is."""
    z_scores = [
        sign * counter.build_table([condition], set(conditions) - {condition}).z_score
        for condition in conditions
    ]
    if len(conditions) <= MAX_CONDITIONS and min(z_scores) >= Z_95_PERCENT:
        return None
    return z_scores.index(min(z_scores))
