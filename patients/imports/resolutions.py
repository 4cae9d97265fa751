"""The admin's answers to conflicts, patient mismatches and doubtful outcomes.

Each question's id is a digest of the conflicting values, so an answer never applies to a value that
was entered after the admin saw the question.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import batched
from typing import NamedTuple, Self

from diagnosis_site.exceptions import ServiceError
from patients.models.imports import ChangeKind, Import, PreviewChange, Resolution
from patients.parsing.mapping import build_option_error
from patients.selectors import ROWS_PER_QUERY


class QuestionGroup(NamedTuple):
    """`id` answers every question of one kind. `options[0]` leaves stored data unchanged."""

    id: str
    options: tuple[str, ...]


QUESTION_GROUPS: dict[str, QuestionGroup] = {
    ChangeKind.MISMATCH.value: QuestionGroup(
        "mismatches", (Resolution.SKIP_ROW.value, Resolution.SAME_PATIENT.value)
    ),
    ChangeKind.DOUBT.value: QuestionGroup(
        "doubts", (Resolution.SKIP_ROW.value, Resolution.AS_WRITTEN.value)
    ),
    ChangeKind.CONFLICT.value: QuestionGroup(
        "conflicts", (Resolution.KEEP_STORED.value, Resolution.USE_FILE.value)
    ),
}
KINDS_BY_GROUP_ID = {group.id: kind for kind, group in QUESTION_GROUPS.items()}


def build_question_id(kind: ChangeKind, *parts: object) -> str:
    return f"{kind.value}:{sha256(repr(tuple(map(str, parts))).encode()).hexdigest()[:16]}"


def split_answers(answers: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the answers for the reader, then the resolutions.

    Raises `InvalidMappingError` if a resolution is not one of its question's options.
    """
    reader_answers, resolutions = {}, {}
    for question_id, option in answers.items():
        if (kind := _get_kind(question_id.casefold())) is None:
            reader_answers[question_id] = option
        elif option in QUESTION_GROUPS[kind].options:
            resolutions[question_id.casefold()] = option
        else:
            raise build_option_error(question_id, QUESTION_GROUPS[kind].options)
    return reader_answers, resolutions


def _get_kind(question_id: str) -> str | None:
    prefix, separator, _ = question_id.partition(":")
    return prefix if separator and prefix in QUESTION_GROUPS else KINDS_BY_GROUP_ID.get(question_id)


@dataclass
class Resolutions:
    """Options by question id or group id."""

    options: dict[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, file_import: Import) -> Self:
        """Combine the answers given with the upload and those given to the preview."""
        changes = PreviewChange.objects.filter(origin=file_import, kind__in=QUESTION_GROUPS)
        saved = changes.exclude(resolution="").values_list("question_id", "resolution")
        return cls(split_answers(file_import.answers)[1] | dict(saved))

    def resolve(self, question_id: str) -> str:
        """Return the option for `question_id`, or "" if it is unanswered."""
        group = QUESTION_GROUPS[question_id.partition(":")[0]]
        if group.id in self.options:
            self.options.setdefault(question_id, self.options[group.id])
        return self.options.get(question_id, "")

    def restrict_to_known_questions(self) -> None:
        """Prevent a group's answer from changing stored data for a question raised later."""
        for group in QUESTION_GROUPS.values():
            if self.options.get(group.id) != group.options[0]:
                self.options.pop(group.id, None)


def save_resolutions(file_import: Import, resolutions: Mapping[str, str]) -> None:
    """Store `resolutions` on the preview's changes.

    A group's answer applies to its unanswered questions, or to all of them if none is unanswered.
    Raises `ServiceError` for an id that the preview does not contain.
    """
    changes = PreviewChange.objects.filter(origin=file_import, kind__in=QUESTION_GROUPS)
    for group_id in resolutions.keys() & KINDS_BY_GROUP_ID.keys():
        group_changes = changes.filter(kind=KINDS_BY_GROUP_ID[group_id])
        if not group_changes.filter(resolution="").update(resolution=resolutions[group_id]):
            group_changes.update(resolution=resolutions[group_id])
    for question_ids in batched(
        sorted(resolutions.keys() - KINDS_BY_GROUP_ID.keys()), ROWS_PER_QUERY, strict=False
    ):
        known_ids = changes.filter(question_id__in=question_ids).values_list(
            "question_id", flat=True
        )
        if unknown_ids := set(question_ids).difference(known_ids):
            unknown_id = min(unknown_ids)[:150]
            detail = f"No question about this file has the id {unknown_id}."
            raise ServiceError.for_field(unknown_id, "invalid", detail)
        for option in {resolutions[question_id] for question_id in question_ids}:
            chosen_ids = [
                question_id for question_id in question_ids if resolutions[question_id] == option
            ]
            changes.filter(question_id__in=chosen_ids).update(resolution=option)
