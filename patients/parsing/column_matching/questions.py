"""Ids and texts of the questions about a file's columns."""

from diseases.definition import Disease
from diseases.fields import Number
from patients.parsing.dataset_conventions import LAYOUTS
from patients.parsing.headings import HeadingMatch, MatchRank, get_field, get_target_label
from patients.parsing.mapping import MappingDecisions
from patients.parsing.table import TextColumn, TextTable


def get_column_question_id(column: TextColumn) -> str:
    return f"column:{column.heading}"


def get_open_question_ids(decisions: MappingDecisions) -> set[str]:
    return {question.id for question in decisions.questions}


def format_column_question(disease: Disease, column: TextColumn, likely_targets: list[str]) -> str:
    descriptions = " or ".join(_describe_target(disease, target) for target in likely_targets)
    return f"What does the column “{column.heading}” hold?" + (
        descriptions and f" It may be {descriptions}."
    )


def _describe_target(disease: Disease, target: str) -> str:
    field = get_field(disease, target)
    units = " or ".join(unit.name for unit in field.units) if isinstance(field, Number) else ""
    return f"“{get_target_label(disease, target)}”" + (units and f" in {units}")


def offer_dataset_layout(
    disease: Disease, table: TextTable, decisions: MappingDecisions
) -> dict[TextColumn, HeadingMatch | None] | None:
    """Ask whether the unnamed columns of `table` are in a published dataset's order.

    Return the matches by position, an empty dictionary while the question is open, or None if the
    layout does not apply.
    """
    layout = LAYOUTS.get(disease.key)
    columns = [column for column in table.columns if column.count_values(1)]
    if layout is None or len(columns) not in (len(layout.columns), len(layout.columns) - 1):
        return None
    if all(decisions.get_answer(get_column_question_id(column)) for column in columns):
        return None
    order = layout.columns[: len(columns)]
    answer = decisions.resolve(
        "layout",
        f"No heading names a field. Are the columns in the {layout.name} order "
        f"({', '.join(order)})? Otherwise, match them one by one.",
        (layout.option, "one_by_one"),
        suggestion=layout.option,
    )
    if answer == "one_by_one":
        return None
    positional_matches = zip(columns, order, strict=True)
    return (
        {column: HeadingMatch(target, MatchRank.NAME) for column, target in positional_matches}
        if answer
        else {}
    )
