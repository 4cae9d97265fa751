"""Formats a screening's results, chart note and hand-out, and the rows of the queue."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext

from assessments.presenters.answers import ValueChange, format_answers
from assessments.presenters.chart_note import format_answers_line, format_result_lines
from assessments.presenters.handout import HandoutPresenter
from assessments.presenters.result import ResultPresenter
from assessments.scoring.estimates import format_missing_answers
from assessments.scoring.recommendations import RedFlag
from assessments.screening.forms import ScreeningForm
from assessments.screening.models import QueueEntry
from assessments.screening.scoring import SCREENING_NOTE_CODES, build_derivation_note
from assessments.screening.selectors.screenings import ScreeningPart, ScreeningState
from diagnosis_site.localization import translate_text
from diseases.formatting import format_answer
from diseases.parsing import parse_answers
from diseases.screening.implications import Implication
from diseases.screening.questionnaire import get_questionnaire
from diseases.screening.questions import COMPLAINT_FIELDS

# The unanswered question that leaves `chest_pain_type` unknown, by the answer to `chest_pain`.
OPEN_CHEST_QUESTIONS = {None: "chest_pain", True: "chest_pain_type", False: "dyspnoea"}


def build_result_presenter(
    result: Mapping[str, Any], answers: Mapping[str, Any], screening_answers: Mapping[str, Any]
) -> ResultPresenter:
    """Present `result` of `answers`, naming a missing answer as the screening form asks for it.

    That form derives `chest_pain_type` from up to three questions in `screening_answers`.
    """
    presenter = ResultPresenter(result, answers)
    missing_names = [name for name in presenter.disease.required if name in result["missing"]]
    if result["reason_code"] == "missing_answers" and "chest_pain_type" in missing_names:
        question = OPEN_CHEST_QUESTIONS[screening_answers.get("chest_pain")]
        names = tuple(question if name == "chest_pain_type" else name for name in missing_names)
        reason = format_missing_answers(get_questionnaire().definition, names)
        presenter.result = {**presenter.result, "reason": translate_text(reason)}
    return presenter


@dataclass(frozen=True)
class PartPresenter:
    """One disease's current result, with the later `changes` that it does not count."""

    part: ScreeningPart
    changes: list[ValueChange]
    implications: list[Implication]
    screening_answers: Mapping[str, Any]

    @cached_property
    def presenter(self) -> ResultPresenter:
        """The result with notes on the answers that are derived now.

        The stored screening notes are replaced, because a later change can outdate them.
        """
        result = self.part.assessment.result
        notes = [note for note in result["notes"] if note["code"] not in SCREENING_NOTE_CODES]
        notes += (
            build_derivation_note(rule)
            for rule in self.implications
            if self.part.assessed_answers.get(rule.field) == rule.answer
        )
        return build_result_presenter(
            result | {"notes": notes}, self.part.assessed_answers, self.screening_answers
        )

    @cached_property
    def handout(self) -> HandoutPresenter:
        return HandoutPresenter(self.presenter)


class ScreeningPresenter:
    """Presents `state` in the language that is active when each attribute is first read."""

    def __init__(self, state: ScreeningState) -> None:
        self.state = state
        self.parts = [
            PartPresenter(
                part,
                state.uncounted_changes.get(part.disease_key, []),
                state.disease_answers[part.disease_key].implications,
                state.answers,
            )
            for part in state.parts
        ]

    @property
    def red_flags(self) -> list[RedFlag]:
        """The urgent advice of every result, once per action."""
        findings: dict[str, str] = {}
        for part in self.parts:
            for item in part.presenter.advice:
                if item.band == "urgent":
                    findings.setdefault(item.text, item.finding)
        return [RedFlag(finding, action) for action, finding in findings.items()]

    @property
    def contradictions(self) -> list[tuple[str, str]]:
        fields = get_questionnaire().definition.fields
        return [
            (translate_text(fields[error.field].label), translate_text(error.detail))
            for error in self.state.contradictions
        ]

    @property
    def answers(self) -> list[tuple[str, str]]:
        return format_answers(get_questionnaire().definition, self.state.answers)

    @property
    def handout_answers(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(row for part in self.parts for row in part.handout.answers))

    @property
    def chart_note(self) -> str:
        return "\n".join(self._iter_note_lines())

    def _iter_note_lines(self) -> Iterator[str]:
        screening = self.state.screening
        details = [date_format(timezone.localdate(screening.created_at)), self.state.patient]
        yield gettext("Screening, %(details)s.") % {
            "details": ", ".join(map(str, filter(None, details)))
        }
        for flag in self.red_flags:
            yield gettext("URGENT: %(finding)s %(action)s") % flag._asdict()
        for part in self.parts:
            yield f"\n{translate_text(part.presenter.disease.name)}"
            yield from format_result_lines(part.presenter)
        yield f"\n{format_answers_line(self.answers)}"
        yield gettext("Pretest screening %(id)s.") % {"id": screening.id}


@dataclass(frozen=True)
class QueueRow:
    """A queue entry for doctors and nurses. It shows no probability."""

    entry: QueueEntry
    is_duplicate: bool = False  # another waiting entry has the same patient

    @cached_property
    def _form(self) -> ScreeningForm:
        return ScreeningForm(self.entry.form_data)

    @property
    def red_flags(self) -> list[RedFlag]:
        return self._form.red_flags if self.entry.is_urgent else []

    @property
    def summary(self) -> str:
        """The valid ones among age, sex and the complaints."""
        fields = self._form.disease.fields
        parsed_answers, _ = parse_answers(self._form.disease, [self._form.get_input().answers])
        [answers] = parsed_answers.serialize_rows()
        texts = [format_answer(fields[n], answers[n]) for n in ("age", "sex") if n in answers]
        texts += [fields[name].label for name in COMPLAINT_FIELDS if answers.get(name)]
        return " · ".join(map(translate_text, texts))

    @property
    def waiting_time(self) -> str:
        elapsed_minutes = int((timezone.now() - self.entry.created_at).total_seconds()) // 60
        hours, minutes = divmod(max(elapsed_minutes, 0), 60)
        text = gettext("%(hours)d h %(minutes)d min") if hours else gettext("%(minutes)d min")
        return text % {"hours": hours, "minutes": minutes}
