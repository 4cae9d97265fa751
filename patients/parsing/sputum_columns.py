"""Deriving the sputum test's fields from the columns that hold a laboratory's result."""

from dataclasses import replace
from functools import partial

from diseases.definition import Disease
from patients.parsing.cells import is_missing
from patients.parsing.codebooks import get_codebook, normalize_value, uses_xpert_codes
from patients.parsing.lab_results import TRACE, SputumResult, find_test_type, parse_sputum_result
from patients.parsing.mapping import UNKNOWN
from patients.parsing.table import TextColumn, combine_columns

RESULT = "sputum_test_positive"
TYPE, IS_TRACE, IS_RESISTANT = "sputum_test_type", "sputum_trace", "rifampicin_resistant"


def derive_sputum_columns(
    disease: Disease, columns: dict[str, TextColumn], *, to_score: bool
) -> dict[str, TextColumn]:
    """Return `columns` with the result, type, trace and resistance that result columns imply.

    An outcome column that names a sputum test is also that test's result. Of two results in a
    row, a positive one is used, or else the outcome column's. A field's own column is kept.
    """
    if RESULT not in disease.fields or (RESULT in columns and columns[RESULT].heading == RESULT):
        return columns
    outcome, result_column = columns.get("outcome"), columns.get(RESULT)
    sources = [result_column] if result_column else []
    if (
        outcome
        and find_test_type(outcome.heading) is not None
        and not (result_column and TYPE in columns)
    ):
        sources.insert(0, outcome)
        if to_score and not result_column:
            columns = columns | {RESULT: outcome}  # so that unreadable cells are reported
    if not sources:
        return columns
    results = [_parse_results(disease, source) for source in sources]
    test_types = [find_test_type(source.heading) or "" for source in sources]
    derived = {}
    for target in (RESULT, TYPE, IS_TRACE, IS_RESISTANT):
        is_combined = target == RESULT and len(sources) > 1
        if target in disease.fields and (target not in columns or is_combined):
            derive = partial(_derive_cell, target, results, test_types)
            column = combine_columns(sources[-1].heading, sources, derive)
            if column.count_values(1):
                derived[target] = replace(column, name=target)
    return columns | derived


def _derive_cell(
    target: str, results: list[dict[str, SputumResult]], test_types: list[str], *cells: str
) -> str:
    """Return the answer to `target`, given a cell of each source and that source's `results`."""
    parsed = [result.get(cell) for result, cell in zip(results, cells, strict=True)]
    if target == RESULT and len(cells) > 1 and parsed[-1] is None:
        return cells[-1]  # a code or a mistake, which `CategoricalParser` handles
    known = [
        (index, candidate)
        for index, candidate in enumerate(parsed)
        if candidate and candidate.answer != UNKNOWN
    ]
    if not known:
        return ""
    index, result = min(known, key=lambda pair: pair[1].answer == "no")
    return {
        RESULT: "no" if result.answer == "no" else "yes",
        TYPE: test_types[index],
        IS_TRACE: "yes" if result.answer == TRACE or normalize_value(cells[index]) == "tt" else "",
        IS_RESISTANT: result.rifampicin_resistant,
    }[target]


def _parse_results(disease: Disease, column: TextColumn) -> dict[str, SputumResult]:
    """Return the result of each cell that states one. Numeric codes are skipped."""
    results = {"": SputumResult(UNKNOWN)}
    texts = [text for text, _ in column.count_values()]
    allow_codes = uses_xpert_codes(column.heading, map(normalize_value, texts))
    for text in texts:
        answer = (
            UNKNOWN
            if is_missing(text)
            else get_codebook(disease, RESULT).get_answer(normalize_value(text))
        )
        if result := parse_sputum_result(normalize_value(text), allow_codes=allow_codes):
            results[text] = result
        elif answer:
            results[text] = SputumResult(answer)
    return results
