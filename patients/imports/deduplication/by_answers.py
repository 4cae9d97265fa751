"""Matching rows to stored visits by date, site and answers, when either has no record number.

Only the fields that both sides have are compared. Every version of a visit is a candidate, so a
row still matches after a user has corrected its record. That includes a corrected record number:
an imported visit that a user may have renumbered is a candidate for numbered rows too.
"""

import datetime
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import batched, compress, product
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from django.db.models import Exists, OuterRef, Q, QuerySet

from diagnosis_site.clinics.access import get_current_clinic
from diseases.answers import Answers, Floats
from diseases.parsing import parse_answers
from patients.imports.deduplication.by_number import (
    Heartbeat,
    VisitMatches,
    convert_to_ordinals,
    pair_rows_in_passes,
)
from patients.imports.diff.history import ImportIndex, VisitRows, load_visit_rows
from patients.models import Patient, Revision, Visit
from patients.models.imports import Import
from patients.parsing.hashing import (
    Digests,
    RowIndexes,
    count_prior_occurrences,
    hash_columns,
    hash_texts,
)
from patients.parsing.preview import format_count
from patients.parsing.validation import ValidatedTable
from patients.selectors import ROWS_PER_QUERY

MIN_RATIO_TO_CHANCE = 10
MIN_WHOLE_IMPORT_ROWS = 20
MIN_WHOLE_FILE_ROWS = 100
# Between files with different columns, equality in fewer columns than this is no evidence.
MIN_COMPARED_COLUMNS = 3
FieldNames = frozenset[str]


class CandidateVisit(NamedTuple):
    visit_id: UUID
    site: str
    date: datetime.date | None
    origin: UUID | None
    patient_id: UUID | None
    is_renumberable: bool


class ComparisonKey(NamedTuple):
    """How a group of versions is compared. Rank 0, each visit's current version, is first."""

    rank: int
    fields: tuple[str, ...]
    uses_site: bool
    has_patient: bool
    accepts_numbered_rows: bool


@dataclass
class VersionGroup:
    """Parallel lists, with at most one version of each candidate."""

    indexes: list[int] = field(default_factory=list)
    digests: list[int] = field(default_factory=list)
    results: list[bool | None] = field(default_factory=list)


class AnonymousMatcher:
    def __init__(
        self,
        validated_table: ValidatedTable,
        source: str,
        imports: ImportIndex,
        heartbeat: Heartbeat,
    ) -> None:
        self._validated_table, self._parsed_table, self._disease = (
            validated_table,
            validated_table.parsed_table,
            validated_table.parsed_table.disease,
        )
        self._source, self._imports, self._heartbeat = source, imports, heartbeat
        self._days = self._parsed_table.get_numbers("date")
        self._fields = frozenset(
            name
            for name, cells in self._parsed_table.cells.items()
            if name in self._disease.fields and not np.isnan(cells.values).all()
        )
        self._fields_by_import: dict[UUID | None, FieldNames] = {None: self._fields}

    def match_rows(
        self, rows: RowIndexes, taken_ids: Collection[UUID]
    ) -> tuple[VisitMatches, RowIndexes]:
        """Match `rows` to visits other than `taken_ids`, asking `overlap` if that is uncertain.

        Also returns the numbered rows that matched a visit with no patient.
        """
        candidates = self._load_candidates(rows, Visit.objects.all(), taken_ids)
        index_by_row, chance_count = self._pair_candidates(rows, candidates)
        matched_rows = np.flatnonzero(index_by_row >= 0)
        matched = [candidates[index] for index in index_by_row[matched_rows].tolist()]
        if matched and not self._confirm_overlap(
            rows, candidates, matched_rows, matched, chance_count
        ):
            matched_rows, matched = matched_rows[:0], []
        visit_ids = np.array([candidate.visit_id for candidate in matched], object)
        has_no_patient = np.array([candidate.patient_id is None for candidate in matched], bool)
        link_rows = matched_rows[
            has_no_patient & self._validated_table.has_record_number[matched_rows]
        ]
        return VisitMatches(matched_rows, visit_ids, np.zeros(len(matched), bool)), link_rows

    def has_match(self, rows: RowIndexes, visits: QuerySet[Visit]) -> bool:
        """Whether any of `rows` matches one of `visits`. Records no decision."""
        index_by_row, _ = self._pair_candidates(rows, self._load_candidates(rows, visits, ()))
        return bool((index_by_row >= 0).any())

    def _pair_candidates(
        self, rows: RowIndexes, candidates: list[CandidateVisit]
    ) -> tuple[RowIndexes, float]:
        """Return each row's index in `candidates`, or -1, and the match count due to chance."""
        index_by_row = np.full(len(self._parsed_table), -1)
        is_matched = np.zeros(len(candidates), bool)
        chance_count = 0.0
        for comparison, group in sorted(self._load_versions(candidates).items()):
            is_eligible = index_by_row[rows] < 0
            if not (comparison.accepts_numbered_rows and self._is_comparable(comparison.fields)):
                is_eligible &= ~self._validated_table.has_record_number[rows]
            is_free = ~is_matched[group.indexes]
            if not is_eligible.any() or not is_free.any():
                continue
            group_rows, indexes = rows[is_eligible], np.array(group.indexes)[is_free]
            keys = self._hash_versions(comparison, group, candidates)[is_free]
            results = np.array(group.results, float)[is_free]
            left, right = self._pair_rows(comparison, group_rows, keys, results)
            index_by_row[group_rows[left]], is_matched[indexes[right]] = indexes[right], True
            chance_count += self._estimate_chance_matches(comparison, group_rows, keys)
        return index_by_row, chance_count

    def _load_candidates(
        self, rows: RowIndexes, visits: QuerySet[Visit], taken_ids: Collection[UUID]
    ) -> list[CandidateVisit]:
        """Return those of `visits` that are on the dates of `rows`, newest first."""
        if not len(rows):
            return []
        dates = {
            None if np.isnan(day) else datetime.date.fromordinal(int(day))
            for day in np.unique(self._days[rows])
        }
        in_period = Q(date=None) if None in dates else Q()
        if known_dates := sorted(filter(None, dates)):
            in_period |= Q(date__range=(known_dates[0], known_dates[-1]))
        # Without a record number, a row is compared with its own clinic's visits only.
        visits = visits.filter(Visit.objects.build_scope_filter([get_current_clinic()]))
        visits = visits.filter(in_period, disease=self._disease.key, source=self._source)
        is_imported = Exists(Revision.objects.filter(visit=OuterRef("id"), origin__isnull=False))
        edited_patients = Patient.objects.filter(version__gt=1).values("id")
        is_renumberable = (Q(origin=None) | Q(patient__in=edited_patients)) & Q(is_imported)
        renumberable_ids = set(visits.filter(is_renumberable).values_list("id", flat=True))
        if self._validated_table.has_record_number[rows].all():
            visits = visits.filter(Q(patient=None) | is_renumberable)
        origins: dict[UUID | None, UUID | None] = {}  # so that a million rows share a few objects
        candidates = [
            CandidateVisit(
                visit_id,
                site,
                date,
                origins.setdefault(origin, origin),
                patient_id,
                visit_id in renumberable_ids,
            )
            for visit_id, site, date, origin, patient_id in visits.values_list(
                "id", "site", "date", "origin", "patient"
            ).iterator()
            if date in dates and self._imports.is_visible(origin)
        ]
        excluded_ids = set(taken_ids) if candidates else set()
        return sorted(
            (candidate for candidate in candidates if candidate.visit_id not in excluded_ids),
            reverse=True,
        )

    def _load_versions(self, candidates: list[CandidateVisit]) -> dict[ComparisonKey, VersionGroup]:
        groups: defaultdict[ComparisonKey, VersionGroup] = defaultdict(VersionGroup)
        has_sites = bool(self._parsed_table.has_value("site").any()) if candidates else False
        for indexes in batched(range(len(candidates)), ROWS_PER_QUERY, strict=False):
            self._heartbeat()
            visit_rows = load_visit_rows([candidates[index].visit_id for index in indexes])
            answer_sets: defaultdict[ComparisonKey, list[dict[str, Any]]] = defaultdict(list)
            for index in indexes:
                visit_id, site, _, _, patient_id, is_renumberable = candidates[index]
                versions = self._iter_versions(visit_rows.get(visit_id, VisitRows()))
                for rank, ((origin, answers), result) in enumerate(versions):
                    if fields := self._select_fields(origin, has_patient=bool(patient_id)):
                        comparison = ComparisonKey(
                            rank,
                            fields,
                            has_sites and bool(site),
                            bool(patient_id),
                            is_renumberable or not patient_id,
                        )
                        groups[comparison].indexes.append(index)
                        groups[comparison].results.append(result)
                        answer_sets[comparison].append(answers)
            for comparison, answer_set in answer_sets.items():
                digests = _hash_fields(
                    parse_answers(self._disease, answer_set)[0], comparison.fields
                )
                groups[comparison].digests += digests.tolist()
        return groups

    def _iter_versions(
        self, rows: VisitRows
    ) -> Iterator[tuple[tuple[UUID | None, dict[str, Any]], bool | None]]:
        """Combine each visible revision's origin and answers with each result, newest first."""
        revisions = [row for row in rows.revisions if self._imports.is_visible(row.origin)]
        outcomes = [row for row in rows.outcomes if self._imports.is_visible(row.origin)]
        matches = [row for row in rows.matches if self._imports.is_visible(row.origin)]
        answer_versions = [(row.origin, row.answers) for row in reversed(revisions)]
        answer_versions += [(row.origin, row.answers) for row in matches[-1:]]
        results = [row.values["result"] for row in reversed(outcomes)]
        results += [row.outcome["result"] for row in matches[-1:] if row.outcome]
        return product(answer_versions, dict.fromkeys(results or [None]))

    def _select_fields(self, origin: UUID | None, *, has_patient: bool) -> tuple[str, ...]:
        """Return the fields to compare with a version from `origin`; empty if too few."""
        if origin and origin not in self._fields_by_import:
            summaries = Import.objects.only("preview").get(id=origin).preview.get("fields", [])
            self._fields_by_import[origin] = frozenset(
                summary["field"] for summary in summaries if summary["missing_share"] < 1
            )
        stored_fields = self._fields_by_import[origin]
        shared_fields = self._fields & stored_fields
        is_same_layout = self._fields == stored_fields and not has_patient
        is_majority = 2 * len(shared_fields) > min(len(self._fields), len(stored_fields))
        if is_same_layout or (is_majority and self._is_comparable(shared_fields)):
            return tuple(sorted(shared_fields)) or tuple(self._disease.fields.names)
        return ()

    def _is_comparable(self, fields: Collection[str]) -> bool:
        return len(fields) + ("date" in self._parsed_table.cells) >= MIN_COMPARED_COLUMNS

    def _hash_versions(
        self, comparison: ComparisonKey, group: VersionGroup, candidates: list[CandidateVisit]
    ) -> Digests:
        members = [candidates[index] for index in group.indexes]
        keys = hash_columns(
            np.array(group.digests, np.uint64),
            convert_to_ordinals([member.date for member in members]),
        )
        return (
            hash_columns(keys, hash_texts(member.site for member in members))
            if comparison.uses_site
            else keys
        )

    def _pair_rows(
        self,
        comparison: ComparisonKey,
        rows: RowIndexes,
        stored_keys: Digests,
        stored_results: Floats,
    ) -> tuple[RowIndexes, RowIndexes]:
        self._heartbeat()
        batches = self._parsed_table.iter_batches(rows)
        digests = np.concatenate(
            [_hash_fields(batch.answers, comparison.fields) for batch in batches]
        )
        keys = hash_columns(digests, self._days[rows])
        if comparison.uses_site:
            keys = hash_columns(keys, self._parsed_table.get_digests("site")[rows])
        results = self._parsed_table.get_numbers("outcome")[rows]
        all_rows, all_stored = np.ones(len(keys), bool), np.ones(len(stored_keys), bool)
        # Opposite results are different people, but either side may still lack its result.
        return pair_rows_in_passes(
            [
                (hash_columns(keys, results), hash_columns(stored_keys, stored_results)),
                (hash_columns(keys, all_rows), hash_columns(stored_keys, np.isnan(stored_results))),
                (hash_columns(keys, np.isnan(results)), hash_columns(stored_keys, all_stored)),
            ]
        )

    def _estimate_chance_matches(
        self, comparison: ComparisonKey, rows: RowIndexes, stored_keys: Digests
    ) -> float:
        """Return the greater of two estimates of the number of coincidental matches.

        One uses the collision rate among stored visits. The other uses the file's value
        frequencies, assuming independent columns.
        """
        repeated_keys = stored_keys[count_prior_occurrences(stored_keys) > 0]
        repeat_rate = np.isin(stored_keys, repeated_keys).mean()
        likelihood = np.ones(len(rows))
        for name in self._fields.intersection(comparison.fields):
            column = self._parsed_table.cells[name].column
            codes = column.codes[rows]
            counts = column.counts[codes]
            likelihood *= counts / len(self._parsed_table)
        independent_count = np.minimum(likelihood * len(stored_keys), 1).sum()
        return float(max(repeat_rate * len(rows), independent_count))

    def _confirm_overlap(
        self,
        rows: RowIndexes,
        candidates: list[CandidateVisit],
        matched_rows: RowIndexes,
        matched: list[CandidateVisit],
        chance_count: float,
    ) -> bool:
        """Record the `overlap` decision. Return False only if the admin rejects the matches."""
        stored_counts = Counter(candidate.origin for candidate in candidates)
        matched_counts = Counter(candidate.origin for candidate in matched)
        whole_import_rows = max(
            (
                count
                for origin, count in matched_counts.items()
                if origin and count == stored_counts[origin]
            ),
            default=0,
        )
        is_whole_file = len(matched) == len(rows)
        is_certain = (
            (is_whole_file and (whole_import_rows > 0 or len(rows) >= MIN_WHOLE_FILE_ROWS))
            or whole_import_rows >= MIN_WHOLE_IMPORT_ROWS
            or len(matched) > MIN_RATIO_TO_CHANCE * chance_count
        )
        is_numbered = self._validated_table.has_record_number[matched_rows].tolist()
        has_other_number = any(candidate.patient_id for candidate in compress(matched, is_numbered))
        answer = self._parsed_table.decisions.resolve(
            "overlap",
            "Stored records have the same date and answers as "
            f"{format_count(len(matched), 'row')}, "
            "under another record number or none. Are these the same people, exported "
            "again, or different people?",
            ("same_people", "different_people"),
            "same_people" if is_certain and not has_other_number else None,
            rows=len(matched),
            suggestion="same_people" if len(matched) > 2 * chance_count else "different_people",
        )
        return answer != "different_people"


def _hash_fields(answers: Answers, fields: tuple[str, ...]) -> Digests:
    return hash_columns(*answers.get_matrix(fields).round(4).T)
