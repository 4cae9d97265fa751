"""Loads a screening with its current results, and finds those that a later change outdated."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any
from uuid import UUID

from django.db.models import F, QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404

from assessments.clinic.selectors.previous_answers import find_correction_diagnoses
from assessments.clinic.selectors.visits import VisitHistory, prefetch_answers, prefetch_history
from assessments.models import Assessment
from assessments.presenters.answers import ValueChange, diff_answers
from assessments.screening.models import Screening, ScreeningVisit
from assessments.screening.scoring import compute_urgency
from diagnosis_site.accounts.models import Role, User
from diagnosis_site.audit.services import record_audit_entries
from diagnosis_site.db.locks import read_snapshot
from diseases.answers import Answers
from diseases.parsing import parse_answers
from diseases.screening.implications import FIELD_ALIASES
from diseases.screening.questionnaire import DiseaseAnswers, get_questionnaire
from diseases.validation import AnswerError
from patients.models import Patient, Revision, Visit


@dataclass(frozen=True)
class ScreeningPart:
    """One disease's visit. `base_number` is the revision that `Screening.answers` gave it."""

    history: VisitHistory
    base_number: int

    @property
    def disease_key(self) -> str:
        return self.history.visit.disease

    @property
    def assessment(self) -> Assessment:
        assert self.history.assessment
        return self.history.assessment

    @property
    def assessed_answers(self) -> dict[str, Any]:
        revision_id = self.assessment.revision_id
        return next(r.answers for r in self.history.revisions if r.id == revision_id)

    @property
    def is_corrected(self) -> bool:
        return self.history.revision.number > 1

    @property
    def later_revisions(self) -> list[tuple[Revision, Revision]]:
        """(previous, revision) for each revision after `base_number`."""
        return [p for p in pairwise(self.history.revisions) if p[1].number > self.base_number]


@dataclass(frozen=True)
class ScreeningState:
    """A `screening` and its `parts`, most urgent first."""

    screening: Screening
    parts: list[ScreeningPart]

    @property
    def patients(self) -> list[Patient | None]:
        """The distinct patients of the visits. There are several after one visit is moved."""
        return list(dict.fromkeys(part.history.visit.patient for part in self.parts))

    @property
    def patient(self) -> Patient | None:
        return self.patients[0] if len(self.patients) == 1 else None

    @property
    def version(self) -> int:
        """A number that increases with every revision of any visit."""
        return sum(part.history.revision.number for part in self.parts)

    @cached_property
    def answers(self) -> dict[str, Any]:
        """The screening's answers, with each later change to one of its visits applied in order."""
        answers = {FIELD_ALIASES.get(n, n): value for n, value in self.screening.answers.items()}
        revisions = [(*pair, part) for part in self.parts for pair in part.later_revisions]
        for previous, revision, part in sorted(revisions, key=lambda row: row[1].created_at):
            key = part.disease_key
            expected = _split_answers(answers)[key].answers
            for name, question in get_questionnaire().question_names[key].items():
                answer = revision.answers.get(name)
                if answer not in (previous.answers.get(name), expected.get(name)):
                    answers[FIELD_ALIASES.get(question, question)] = answer
        return {name: answer for name, answer in answers.items() if answer is not None}

    @cached_property
    def disease_answers(self) -> dict[str, DiseaseAnswers]:
        """What each disease would receive from `answers`, by key."""
        return get_questionnaire().split_answers(self._parse_result[0])

    @cached_property
    def uncounted_changes(self) -> dict[str, list[ValueChange]]:
        """How `answers` differ from those of each outdated result, by disease key."""
        if not self._has_later_revisions:
            return {}
        return {
            disease.key: changes
            for part in self.parts
            if (
                changes := diff_answers(
                    disease := part.history.disease,
                    part.assessed_answers,
                    self.disease_answers[disease.key].answers,
                )
            )
        }

    @cached_property
    def contradictions(self) -> list[AnswerError]:
        """The errors in `answers`, which corrections of single visits can introduce."""
        if not self._has_later_revisions:
            return []
        return self._parse_result[1]

    @property
    def outdated_keys(self) -> list[str]:
        """The diseases whose results need a review: all, if their answers or patients conflict."""
        if self.contradictions or len(self.patients) > 1:
            return [part.disease_key for part in self.parts]
        return list(self.uncounted_changes)

    @property
    def is_consistent(self) -> bool:
        return not self.outdated_keys

    def list_readable_assessments(self, user: User) -> list[Assessment]:
        """Return each part's latest assessment that `user` may read: an integration's own."""
        if user.has_role(Role.DOCTOR):
            return [part.assessment for part in self.parts]
        own_by_visit = {
            assessment.visit_id: assessment
            for part in self.parts
            for assessment in part.history.assessments
            if assessment.created_by_id == user.id
        }
        return list(own_by_visit.values())

    @cached_property
    def _parse_result(self) -> tuple[Answers, list[AnswerError]]:
        return parse_answers(get_questionnaire().definition, [self.answers])

    @property
    def _has_later_revisions(self) -> bool:
        return any(part.later_revisions for part in self.parts)


def _split_answers(answers: dict[str, Any]) -> dict[str, DiseaseAnswers]:
    questionnaire = get_questionnaire()
    parsed_answers, _ = parse_answers(questionnaire.definition, [answers])
    return questionnaire.split_answers(parsed_answers)


def select_screenings(user: User) -> QuerySet[Screening]:
    """Select the screenings that `user` may read. An integration may read only its own."""
    screenings = Screening.objects.all()
    return screenings if user.has_role(Role.DOCTOR) else screenings.filter(created_by=user)


def get_screening_state(*, user: User, screening_id: UUID) -> ScreeningState:
    """Load `screening_id` from one snapshot. Raises `Http404` unless `user` may read it."""
    with read_snapshot():
        screenings = select_screenings(user).select_related("created_by")
        screening = get_object_or_404(screenings, id=screening_id)
        parts = _load_parts([screening_id], prefetch_history)[screening_id]
    if not parts:
        raise Http404
    parts.sort(key=lambda part: compute_urgency(part.assessment.result), reverse=True)
    return ScreeningState(screening, parts)


def find_earlier_diagnoses(state: ScreeningState, record_number: str) -> list[str]:
    """Return the diagnoses that a correction of `state` with `record_number` must not omit."""
    first_visit = min((part.history.visit for part in state.parts), key=lambda visit: visit.id)
    definition = get_questionnaire().definition
    return find_correction_diagnoses(first_visit, record_number, definition, state.answers)


def find_outdated_visit_ids(visit_ids: Collection[UUID]) -> set[UUID]:
    """Return the visits whose results are out of date, in the screenings of `visit_ids`."""
    links = ScreeningVisit.objects.filter(visit__in=visit_ids)
    revised_links = ScreeningVisit.objects.filter(
        screening__in=links.values("screening"), visit__revisions__number__gt=F("revision_number")
    )
    with read_snapshot():
        screenings = {link.screening for link in revised_links.select_related("screening")}
        parts = _load_parts([screening.id for screening in screenings], prefetch_answers)
    outdated_ids: set[UUID] = set()
    for screening in screenings:
        state = ScreeningState(screening, parts[screening.id])
        keys = state.outdated_keys
        outdated_ids.update(p.history.visit.id for p in state.parts if p.disease_key in keys)
    return outdated_ids


def _load_parts(
    screening_ids: Collection[UUID], prefetch: Callable[[QuerySet[Visit]], QuerySet[Visit]]
) -> defaultdict[UUID, list[ScreeningPart]]:
    """Return the parts of each of `screening_ids`, in the order in which they were stored."""
    visits = Visit.objects.filter(screening_link__screening__in=screening_ids).order_by("id")
    parts: defaultdict[UUID, list[ScreeningPart]] = defaultdict(list)
    for visit in prefetch(visits.select_related("patient", "screening_link")):
        link = visit.screening_link
        parts[link.screening_id].append(ScreeningPart(VisitHistory(visit), link.revision_number))
    return parts


def view_screening(*, user: User, screening_id: UUID) -> ScreeningState:
    """Return the state of `screening_id`, and audit that `user` viewed each of its results."""
    state = get_screening_state(user=user, screening_id=screening_id)
    assessments = state.list_readable_assessments(user)
    record_audit_entries(
        user,
        "assessment.viewed",
        patients=[assessment.visit.patient_id for assessment in assessments],
        subjects=[assessment.id for assessment in assessments],
    )
    return state
