"""The order in which a table's layout is normalized."""

from dataclasses import replace

from diseases.definition import Disease
from patients.parsing.layouts import indicators, lists, long_format, qualifiers, redcap
from patients.parsing.layouts.blanks import forward_fill_columns
from patients.parsing.mapping import MappingDecisions
from patients.parsing.table import TextTable


def reshape_table(
    disease: Disease, table: TextTable, decisions: MappingDecisions, *, to_score: bool
) -> TextTable:
    """Return `table` with one row per visit and, where possible, one column per field."""
    _load_heading_answers(table, decisions)
    table = replace(table, notes=list(table.notes))
    table.columns = qualifiers.remove_group_prefixes(disease, table.columns)
    table.columns = qualifiers.join_comparators(table.columns)
    layout = long_format.detect_layout(disease, table, decisions)
    forward_fill_columns(
        disease, table, decisions, has_row_per_test=layout is not None, to_score=to_score
    )
    if layout:
        table = long_format.pivot_table(disease, table, layout, decisions)
    table = redcap.merge_instruments(disease, table, decisions)
    for step in (
        indicators.split_age_and_sex,
        indicators.merge_indicator_columns,
        indicators.merge_serial_smears,
        qualifiers.merge_unit_parts,
        qualifiers.split_glucose_by_fasting,
    ):
        step(disease, table)
    lists.expand_list_columns(disease, table, decisions)
    _load_heading_answers(table, decisions)
    return table


def _load_heading_answers(table: TextTable, decisions: MappingDecisions) -> None:
    for column in table.columns:
        decisions.load_heading_answers(column.heading)
