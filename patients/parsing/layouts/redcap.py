"""REDCap exports, in which one visit is spread over a row per event or repeating instrument."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from diseases.definition import Disease
from patients.parsing.headings import get_target, is_metadata
from patients.parsing.layouts.row_groups import RowGroups, encode_texts
from patients.parsing.mapping import MappingDecisions
from patients.parsing.table import TextColumn, TextTable
from patients.parsing.words import make_key

CONSTANT_TARGETS = ("patient", "sex", "birth_date", "site")  # the same at each of a record's events
SAME_VISIT, SEPARATE = "same_visit", "separate"


class ExportRow(NamedTuple):
    row_index: int
    event: str
    instrument: str
    instance: str
    filled_bits: int  # bit n is set if data column n is filled


def merge_instruments(disease: Disease, table: TextTable, decisions: MappingDecisions) -> TextTable:
    """Return one row per visit. A record's non-repeating forms apply to each of its visits."""
    by_key = {
        make_key(candidate.heading).removeprefix("redcap"): candidate for candidate in table.columns
    }
    keys = [by_key.get(key) for key in ("eventname", "repeatinstrument", "repeatinstance")]
    has_prefix = any(candidate.heading.startswith("redcap_") for candidate in table.columns)
    is_labelled = keys[2] or (keys[0] and "complete" in by_key)
    if not (
        has_prefix or is_labelled or any(_is_form_status(candidate) for candidate in table.columns)
    ):
        return table
    record_id = table.columns[0]  # always the first field of a project
    if not any(get_target(disease, column) == "patient" for column in table.columns[1:]):
        record_id = table.columns[0] = replace(record_id, name="patient")
    if not any(keys):
        return table
    constants = [
        candidate
        for candidate in table.columns
        if get_target(disease, candidate) in CONSTANT_TARGETS
    ]
    data = [
        candidate
        for candidate in table.columns[1:]
        if candidate not in constants and not is_metadata(candidate.heading)
    ]
    record_numbers = encode_texts(record_id)
    records = _read_records(record_numbers.tolist(), keys, data)
    is_paired = _resolve_instrument_pairing(records, decisions)
    visits = [visit for rows in records for visit in _group_visits(rows, is_paired=is_paired)]
    groups = RowGroups(
        np.array([row.row_index for visit in visits for row in visit]),
        np.repeat(np.arange(len(visits)), list(map(len, visits))),
        len(visits),
    )
    whole_records = RowGroups(np.arange(len(table)), record_numbers, int(record_numbers.max()) + 1)
    visit_records = record_numbers[[visit[0].row_index for visit in visits]]
    columns = []
    for column in table.columns:
        merged = groups.merge_column(column)
        if column in constants:
            constant = whole_records.merge_column(column)
            constant = replace(constant, codes=constant.codes[visit_records])
            merged = merged.combine_with(constant, lambda own, inherited: own or inherited)
        columns.append(merged)
    if len(visits) < len(table):
        table.notes.append(
            f"Each record's forms are merged by visit: {len(table):,} rows into {len(visits):,}."
        )
    return groups.build_table(table, columns)


def _is_form_status(column: TextColumn) -> bool:
    return column.heading.endswith("_complete") and set(column.get_samples()) <= {"0", "1", "2"}


def _read_records(
    record_numbers: list[int], key_columns: list[TextColumn | None], data: list[TextColumn]
) -> list[list[ExportRow]]:
    blank = [""] * len(record_numbers)
    cells = [key.texts[key.codes].tolist() if key else blank for key in key_columns]
    filled = np.array(
        [np.zeros(len(blank), bool), *(column.get_non_empty_mask() for column in data)]
    )
    records = defaultdict(list)
    for index, bits in enumerate(np.packbits(filled.T, axis=1)):
        event, instrument, instance = (column[index] for column in cells)
        row = ExportRow(index, event, instrument, instance, int.from_bytes(bits.tobytes()))
        records[record_numbers[index]].append(row)
    return list(records.values())


def _resolve_instrument_pairing(
    records: list[list[ExportRow]], decisions: MappingDecisions
) -> bool:
    """Return whether equal instance numbers of different instruments are one visit."""
    for rows in records:
        counts = Counter((row.event, row.instrument) for row in rows if row.instance)
        if len(counts) > len({event for event, _ in counts}) and max(counts.values()) > 1:
            answer = decisions.resolve(
                "instances",
                "Several instruments repeat. Do rows with the same instance number belong to the "
                "same visit?",
                (SAME_VISIT, SEPARATE),
                suggestion=SAME_VISIT,
                samples=(instrument for _, instrument in counts),
                labels={SAME_VISIT: "Yes, merge them", SEPARATE: "No, keep each as a record"},
            )
            return answer != SEPARATE
    return True


def _group_visits(rows: list[ExportRow], *, is_paired: bool) -> list[list[ExportRow]]:
    """Return the rows of each visit of one record, the visit's own rows first.

    A non-repeating row that shares no filled column with another event, such as enrolment,
    belongs to every visit. Otherwise it belongs to the visits of its own event.
    """
    shared, by_event = [], defaultdict(list)
    visits: defaultdict[tuple[str, str, str], list[ExportRow]] = defaultdict(list)
    for row in rows:
        if row.instance:
            visits[row.event, "" if is_paired else row.instrument, row.instance].append(row)
            continue
        other_bits = (other.filled_bits for other in rows if other.event != row.event)
        if row.filled_bits & reduce(or_, other_bits, 0):
            by_event[row.event].append(row)
        else:
            shared.append(row)
    for event in by_event.keys() - {event for event, _, _ in visits}:
        visits[event, "", ""] = []
    merged = [[*own, *by_event[event], *shared] for (event, _, _), own in visits.items()]
    return sorted(merged) or [shared]
