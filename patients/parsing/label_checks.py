"""Outcome label checks: reversed coding, target leakage, and bias from skipped rows."""

from collections.abc import Iterator

import numpy as np

from biostatistics import compute_auroc_from_counts
from diseases.answers import Floats, Mask
from diseases.fields import Choice, Field, FieldUse, Number
from patients.leakage import detect_leakage
from patients.parsing.cells import convert_to_default_unit
from patients.parsing.parsed_table import ParsedTable

DIRECTION_QUESTION_ID = "outcome_direction"
CRITICAL_Z_SCORE = -2.33  # one-sided significance level of 1%
MAX_RELATIVE_SHIFT = 0.1  # of the smaller outcome class, through skipping bad rows


def resolve_outcome_direction(parsed_table: ParsedTable) -> None:
    """Ask whether the outcome is reversed if it correlates negatively with the risk factors.

    The answer is applied to the outcome column of `parsed_table` in place.
    """
    decisions, cells = parsed_table.decisions, parsed_table.cells.get("outcome")
    if cells is None or cells.pending_questions:
        return
    outcome = cells.get_row_values()
    auroc, z_score = _test_association(_compute_risk_scores(parsed_table), outcome)
    heading = cells.column.heading
    text = (
        f"The outcome in “{heading}” runs against the known risk factors: patients marked as "
        f"having the disease look healthier than the rest (AUROC {auroc:.2f}, where chance is "
        "0.5). Is its coding reversed?"
    )
    if z_score > CRITICAL_Z_SCORE and not decisions.get_answer(DIRECTION_QUESTION_ID):
        return
    answer = decisions.resolve(
        DIRECTION_QUESTION_ID, text, ("reversed", "no_outcomes", "correct"), column=heading
    )
    if answer == "no_outcomes":
        cells.values[:] = np.nan
    has_explicit_codes = any(
        name.startswith("code:outcome:") for name in decisions.supplied_answers | decisions.saved
    )
    if answer != "reversed" or (has_explicit_codes and auroc >= 0.5):
        return
    if z_score >= -CRITICAL_Z_SCORE:
        decisions.reopen_question(
            DIRECTION_QUESTION_ID,
            f"Reversed, the outcome in “{heading}” would run against the known risk factors. "
            "Is it correct as it is written?",
        )
        return
    cells.values[:] = 1 - cells.values
    # Save the reversal as code answers, so that later files of this layout need no question.
    opposite = {"yes": "no", "no": "yes"}
    for name, decision in decisions.recorded.items():
        if name.startswith("code:outcome:") and decision.answer in opposite:
            decision.answer = decisions.supplied_answers[name] = opposite[decision.answer]


def describe_leakage(parsed_table: ParsedTable) -> Iterator[str]:
    """Yield a warning for each predictor in `parsed_table` that leaks the outcome."""
    outcome = parsed_table.get_numbers("outcome")
    for name in parsed_table.disease.predictors:
        if name not in parsed_table.cells:
            continue
        cells, field = parsed_table.cells[name], parsed_table.disease.fields[name]
        negatives, positives = (
            np.bincount(cells.column.codes, outcome == label, len(cells.values)) for label in (0, 1)
        )
        is_numeric = isinstance(field, Number)
        leakage = detect_leakage(
            convert_to_default_unit(cells, field), negatives, positives, is_numeric=is_numeric
        )
        if leakage:
            source = "values" if leakage.source == "values" else "blanks"
            yield (
                f"The column “{cells.column.heading}” gives the outcome away. Its {source} alone "
                f"reach an AUROC of {leakage.auroc:.2f}. If it was filled in after the diagnosis, "
                "leave it out: a model that learns from it will fail on new patients."
            )


def describe_skipping_bias(
    parsed_table: ParsedTable, is_invalid: Mask, is_duplicate: Mask
) -> str | None:
    """Return a warning if skipping the `is_invalid` rows could change the prevalence.

    An unreadable outcome may be either class, so both extremes are tested.
    """
    cells = parsed_table.cells.get("outcome")
    if cells is None or cells.pending_questions or not is_invalid.any() or is_invalid.all():
        return None
    outcome = cells.get_row_values()
    known = ~np.isnan(outcome) & ~is_duplicate
    unreadable_count = int(cells.has_error[cells.column.codes].sum())
    total = int(known.sum()) + unreadable_count
    if not total:
        return None
    low = float(outcome[known].sum()) / total
    high = low + unreadable_count / total
    remaining_outcomes = outcome[known & ~is_invalid]
    if not len(remaining_outcomes):
        return "Leaving out the bad rows leaves no row with an outcome."
    new_prevalence = float(remaining_outcomes.mean())
    if all(
        abs(new_prevalence - prevalence) <= MAX_RELATIVE_SHIFT * min(prevalence, 1 - prevalence)
        for prevalence in (low, high)
    ):
        return None
    span = f"between {low:.1%} and {high:.1%}" if unreadable_count else f"{low:.1%}"
    return (
        f"Leaving out the bad rows changes the proportion with the disease from {span} to "
        f"{new_prevalence:.1%}, which would bias a model trained on these records."
    )


def _test_association(scores: Floats, outcomes: Floats) -> tuple[float, float]:
    """Return the AUROC of `scores` for `outcomes`, and its Mann-Whitney z-score."""
    negatives, positives = outcomes == 0, outcomes == 1
    negative_count, positive_count = int(negatives.sum()), int(positives.sum())
    if not (negative_count and positive_count):
        return 0.5, 0.0
    auroc = compute_auroc_from_counts(scores, negatives, positives)
    variance = (negative_count + positive_count + 1) / (12 * negative_count * positive_count)
    return auroc, (auroc - 0.5) / variance**0.5


def _compute_risk_scores(parsed_table: ParsedTable) -> Floats:
    """Return each row's sum of standardized fields, signed by their clinical direction.

    Fields are not tested individually, because a single field can be inversely associated in valid
    data.
    """
    risk = np.zeros(len(parsed_table))
    for field in parsed_table.disease.fields:
        cells = parsed_table.cells.get(field.name)
        if cells is None or (field.use is FieldUse.GUIDELINE and not isinstance(field, Number)):
            continue
        values = _apply_direction(field, convert_to_default_unit(cells, field))
        row_counts = cells.column.counts * ~np.isnan(values)
        if not row_counts.any():
            continue
        centred = np.nan_to_num(values - np.average(np.nan_to_num(values), weights=row_counts))
        if (standard_deviation := np.average(centred**2, weights=row_counts) ** 0.5) > 1e-9:
            risk += (centred / standard_deviation)[cells.column.codes]
    return risk


def _apply_direction(field: Field, values: Floats) -> Floats:
    """Return `values` signed so that larger means higher risk, or zero if `field` is unordered."""
    if not isinstance(field, Choice):
        return values * field.direction
    ranks_by_word = {word: chain.index(word) for chain in field.order for word in chain}
    if len(ranks_by_word) < len(field.words):
        return values * 0
    levels = np.array([*(ranks_by_word[word] for word in field.words), np.nan])
    return levels[np.nan_to_num(values, nan=-1).astype(int)]
