"""Laboratory and DHIS2 exports that have one row per test, pivoted to one row per visit."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from diseases.definition import Disease
from diseases.fields import Number
from patients.parsing import limits
from patients.parsing.dates import is_date, remove_time
from patients.parsing.derived import join_unit
from patients.parsing.exceptions import UnreadableFileError
from patients.parsing.header import MAX_HEADING_LENGTH
from patients.parsing.headings import BARE_IDS, UNIT_HEADING, get_field, get_target, get_vocabulary
from patients.parsing.layouts.row_groups import RowGroups, encode_texts
from patients.parsing.mapping import MappingDecisions
from patients.parsing.table import TextColumn, TextTable, assign_group_indexes
from patients.parsing.words import make_key

TEST_HEADING = re.compile(
    r"(lab|result|obs)?(test|analyte|component|parameter|observation|investigation|concept|exam|"
    r"assay|dataelement|variable|item|measure(ment)?|question|description)"
    r"(name|type|description|desc|label|code|id)?"
)
VALUE_HEADING = re.compile(
    r"(lab|test|obs|observation|numeric|text)?(value|results?|resultvalue|answer|reading)"
    r"(num|numeric|text|coded)?"
)
ID_HEADING = re.compile(r"event|trackedentity(instance)?|.*(id|no|number|ref)")
VOID_STATUS = re.compile(r"(?i)cancell?ed|entered.in.error|rejected|deleted|void(ed)?")
BLOOD_SPECIMEN = re.compile(r"(?i)|.*(blood|serum|plasma|venous|capillary|edta|fluoride|sputum).*")


class LongLayout(NamedTuple):
    test: TextColumn
    values: list[TextColumn]


def detect_layout(
    disease: Disease, table: TextTable, decisions: MappingDecisions
) -> LongLayout | None:
    """Return the columns that hold each row's test name and value, if the table has them."""
    values = [
        column for column in table.columns if VALUE_HEADING.fullmatch(make_key(column.heading))
    ]
    if not values:
        return _detect_layout_by_contents(disease, table)
    if any(
        decisions.supplied_answers.get(f"column:{column.heading}".casefold()) for column in values
    ):
        return None
    vocabulary = get_vocabulary(disease)

    def count_known_tests(column: TextColumn) -> int:
        names = (name for name, _ in column.count_values(limits.MAX_COLUMNS))
        count = sum(
            bool(vocabulary.match(name) or vocabulary.find_similar_targets(name)) for name in names
        )
        return count + (make_key(column.heading) == "dataelement")

    tests = {
        column: count_known_tests(column)
        for column in table.columns
        if TEST_HEADING.fullmatch(make_key(column.heading))
    }
    test = max(tests, key=tests.__getitem__, default=None)
    if test and tests[test]:
        return LongLayout(test, values)
    layout = _detect_layout_by_contents(disease, table)
    return LongLayout(layout.test, values) if layout else None


def _detect_layout_by_contents(disease: Disease, table: TextTable) -> LongLayout | None:
    """Find a column that names several measurements, with their numbers in the next column."""
    for column, next_column in pairwise(table.columns):
        if get_target(disease, column) or get_target(disease, next_column):
            continue
        matches = filter(None, map(get_vocabulary(disease).match, column.get_samples(50)))
        targets = {
            match.target
            for match in matches
            if isinstance(get_field(disease, match.target), Number)
        }
        if len(targets) > 1 and any(text[0].isdigit() for text in next_column.get_samples()):
            return LongLayout(column, [next_column])
    return None


def pivot_table(
    disease: Disease, table: TextTable, layout: LongLayout, decisions: MappingDecisions
) -> TextTable:
    """Return one row per patient and date, with a column per test."""
    current = {column.heading: column for column in table.columns}
    test, value = current[layout.test.heading], current[layout.values[0].heading]
    for other in layout.values[1:]:
        value = value.combine_with(other, lambda first, second: first or second)
    consumed = {test.heading, *(column.heading for column in layout.values)}
    included = test.get_non_empty_mask()
    for column in table.columns:
        key = make_key(column.heading)
        if UNIT_HEADING.fullmatch(key):
            value = value.combine_with(column, join_unit)
        elif key in ("specimen", "specimentype", "sample", "sampletype"):
            test = test.combine_with(column, _qualify_test_name)
        elif key in ("status", "resultstatus", "teststatus"):
            void = np.array([bool(VOID_STATUS.fullmatch(text)) for text in column.texts.tolist()])
            if void_count := int(void[column.codes].sum()):
                table.notes.append(f"Cancelled results, which are left out: {void_count:,}.")
            included &= ~void[column.codes]
        else:
            continue
        consumed.add(column.heading)
    others = [column for column in table.columns if column.heading not in consumed]
    groups, keys = _group_rows(disease, others, decisions)
    others = [
        replace(column, name="date")
        if column in keys[1:] and not get_target(disease, column)
        else column
        for column in others
    ]
    columns = [
        groups.merge_column(
            column,
            list_conflicts=column not in keys and get_target(disease, column) in disease.fields,
        )
        for column in others
    ]
    headings = {column.heading.casefold() for column in columns}
    for name, synonyms in _group_test_names(disease, test).items():
        rows = groups.filter_rows(included & np.isin(test.texts, synonyms)[test.codes])
        heading = " ".join(name.split())[:MAX_HEADING_LENGTH]
        if heading.casefold() in headings:
            heading = f"{heading} [{len(columns) + 1}]"
        headings.add(heading.casefold())
        column = rows.merge_column(value, list_conflicts=True)
        columns.append(replace(column, heading=heading, name=name))
    key_names = " and ".join(column.heading for column in keys)
    table.notes.append(
        f"The file has one row per test. Rows with the same {key_names} "
        f"are merged: {len(table):,} into {groups.size:,}."
    )
    return groups.build_table(table, columns)


def _qualify_test_name(name: str, specimen: str) -> str:
    """Return the test `name`, with `specimen` appended unless it is blood or sputum."""
    is_redundant = BLOOD_SPECIMEN.fullmatch(specimen) or specimen.casefold() in name.casefold()
    return name if is_redundant or not name else f"{name} ({specimen})"


def _group_test_names(disease: Disease, test: TextColumn) -> dict[str, list[str]]:
    """Return the names of each test by its first name. A long list keeps the relevant tests."""
    vocabulary, names = get_vocabulary(disease), [name for name, _ in test.count_values()]
    if len(names) > limits.MAX_COLUMNS // 5:
        names = [
            name
            for name in names
            if vocabulary.match(name) or vocabulary.find_similar_targets(name)
        ]
    groups = defaultdict(list)
    for name in names:
        match = vocabulary.match(name)
        if match and isinstance(get_field(disease, match.target), Number):
            groups[f"{match.target}:{match.unit}"].append(name)
        else:
            groups[make_key(name)].append(name)
    limits.check_shape(columns=len(groups))
    return {synonyms[0]: synonyms for synonyms in groups.values()}


def _contains_visit_dates(column: TextColumn) -> bool:
    has_dates = any(is_date(text) and not text.isdigit() for text in column.get_samples())
    return has_dates and not re.search(r"(?i)birth|born|nais|nac", column.heading)


def _group_rows(
    disease: Disease, columns: list[TextColumn], decisions: MappingDecisions
) -> tuple[RowGroups, list[TextColumn]]:
    """Return the rows grouped by patient, day and visit, and the columns that hold those."""
    targets = {
        column: decisions.get_answer(f"column:{column.heading}") or get_target(disease, column)
        for column in columns
    }
    patients = [
        *(column for column in columns if targets[column] == "patient"),
        *(column for column in columns if make_key(column.heading) in BARE_IDS[1:]),
        *(
            column
            for column in columns
            if ID_HEADING.fullmatch(make_key(column.heading)) and column.counts.max() > 1
        ),
    ]
    if not patients:
        raise UnreadableFileError(
            "This file has one row per test, but no column says whose test it is. Name the column "
            "of record numbers “patient”, and upload the file again."
        )
    dates = [column for column in columns if targets[column] == "date"] or [
        column for column in columns if not targets[column] and _contains_visit_dates(column)
    ]
    keys = [patients[0], *dates[:1], *(column for column in columns if targets[column] == "visit")]
    # A row with no record number cannot be attributed, so it forms a group by itself.
    row_indexes = np.arange(len(patients[0].codes))
    first_rows, groups = assign_group_indexes(
        np.where(patients[0].get_non_empty_mask(), 0, row_indexes + 1),
        *(encode_texts(key.map_texts(remove_time) if key in dates else key) for key in keys),
    )
    ranks = np.argsort(np.argsort(first_rows))
    return RowGroups(row_indexes, ranks[groups], len(first_rows)), keys
