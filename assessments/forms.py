"""A disease's intake form, which converts text to answers for the validator, and its layout.

Every question is rendered. static/js/intake.js hides those whose conditions do not hold.
"""

import hashlib
import json
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from django import forms
from django.forms import BoundField
from django.utils.translation import gettext, gettext_lazy

from assessments.history import OMISSION_CODE, OmissionPolicy
from assessments.inputs import AssessmentInput
from assessments.scoring import find_red_flags
from assessments.scoring.recommendations import RedFlag
from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.access.scopes import peek_scope
from diagnosis_site.exceptions import ErrorDetail
from diagnosis_site.languages.numbers import format_input_number, parse_number
from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.fields import Choice, DisplayCondition, Field, Number, Section, Unit, lowercase_label
from diseases.formatting import NO, UNKNOWN, YES, format_answer, format_unit, join_phrases
from diseases.messages import format_message
from diseases.messages import mark_text as _
from diseases.parsing import parse_answers
from models_registry.serving import get_active_model_and_policy

BOOLEAN_VALUES = {"yes": True, "no": False}


class IntakeForm(forms.Form):
    """A text input per field of a disease, plus the record number and its confirmation."""

    patient = forms.Field(
        label=gettext_lazy("Record number"),
        help_text=gettext_lazy("Leave it blank to assess without a patient"),
        required=False,
    )
    # The checkbox submits the record number that it confirms, so it applies to no other number.
    confirm_patient = forms.Field(label=gettext_lazy("Record number"), required=False)
    confirm_history = forms.Field(required=False)  # likewise: see `history_confirmation`

    def __init__(
        self,
        disease: Disease,
        data: Mapping[str, Any] | None = None,
        *,
        answers: Mapping[str, Any] | None = None,
        patient: str = "",
    ) -> None:
        """Build the fields of `disease`, and bind `data` if it is given.

        `answers`, in the API's format, and `patient` initialize an unbound form.
        """
        super().__init__(data, initial={"patient": patient, **build_form_data(answers or {})})
        self.disease = disease
        self.previous_answers: Mapping[str, Any] = {}  # by field name
        self.recorded_diagnoses: Sequence[str] = ()  # field names, for `get_preview_input`
        for field in disease.fields:
            self.fields[field.name] = forms.Field(
                label=translate_text(field.label),
                help_text=translate_text(field.hint),
                required=False,
            )

    def get_input(self) -> AssessmentInput:
        """Return the form's values as assessment input. Unparsable numbers become `errors`."""
        answers: dict[str, Any] = {}
        errors = []
        for field in self.disease.fields:
            if not (text := self.get_text(field.name)):
                continue
            if not isinstance(field, Number):
                answers[field.name] = (
                    text if isinstance(field, Choice) else BOOLEAN_VALUES.get(text, text)
                )
                continue
            unit_name = self.get_unit_name(field)
            try:
                value = parse_number(text, partial(_is_plausible, field, unit_name))
            except forms.ValidationError as error:
                errors.append(ErrorDetail(field.name, str(error.code), error.messages[0]))
            else:
                answers[field.name] = {"value": value, "unit": unit_name}
        policy = OmissionPolicy.ACCEPT if self.is_history_confirmed else OmissionPolicy.REJECT
        return AssessmentInput(
            answers, self.get_text("patient"), errors, self.is_patient_confirmed, policy
        )

    def get_preview_input(self) -> AssessmentInput:
        """Return the input for the live estimate, given the diagnoses that the lookup found.

        An omitted one is counted, or is an error once saving has been rejected for it.
        """
        assessment_input = replace(self.get_input(), patient="")
        if assessment_input.is_blank:
            return assessment_input
        if "confirm_history" not in self.data:
            assessment_input = replace(assessment_input, omission_policy=OmissionPolicy.COUNT)
        recorded_names = self.recorded_diagnoses or self.get_text("recorded-diagnoses").split()
        return assessment_input.apply_history(self.disease, recorded_names)

    def compute_idempotency_key(self, user: User) -> str:
        """Return a key that is equal if `user` resubmits the form, unless an answer changed."""
        identity = (user.id, self.nonce, self.disease.key, self.get_input())
        return hashlib.sha256(ascii(identity).encode()).hexdigest()

    def get_text(self, name: str) -> str:
        """Return the submitted value of input `name`, or its initial value if unbound."""
        return (self.data if self.is_bound else self.initial).get(name, "").strip()

    def get_unit_name(self, field: Number) -> str:
        """Return the unit to show for `field`. Makes no query.

        Only an empty input gets the clinic's default: a number without a unit is in the API's.
        """
        if unit_name := self.get_text(f"{field.name}_unit"):
            return unit_name
        clinic = None if self.get_text(field.name) else peek_scope().current_clinic
        return clinic.default_units.get(field.name, field.unit.name) if clinic else field.unit.name

    @cached_property
    def nonce(self) -> str:
        return self.get_text("nonce") or secrets.token_hex(16)

    @property
    def is_patient_confirmed(self) -> bool:
        record_number = self.get_text("patient")
        return bool(record_number) and self.get_text("confirm_patient") == record_number

    @property
    def history_confirmation(self) -> str:
        """The value of the `confirm_history` checkbox. A correction can have no record number."""
        return self.get_text("patient") or "(unchanged)"

    @property
    def is_history_confirmed(self) -> bool:
        return self.get_text("confirm_history") == self.history_confirmation

    @property
    def needs_history_confirmation(self) -> bool:
        has_omission = any(self.has_error(name, OMISSION_CODE) for name in self.errors)
        return has_omission or self.is_history_confirmed

    @cached_property
    def red_flags(self) -> list[RedFlag]:
        """Every urgent finding, even if some answers are invalid. Makes no query."""
        answers, _ = parse_answers(self.disease, [self.get_input().answers])
        return find_red_flags(self.disease, answers)

    @cached_property
    def model_inputs(self) -> tuple[str, ...]:
        """The active model's field names. Assign it to render the form without a query."""
        model, _ = get_active_model_and_policy(self.disease.key)
        return model.inputs if model else self.disease.starter_inputs

    @cached_property
    def layout(self) -> FormLayout:
        """The form's `FormLayout`. It captures errors and `previous_answers`: set those first."""
        return FormLayout(self)


def _is_plausible(field: Number, unit_name: str, value: float) -> bool:
    unit = next((unit for unit in field.units if unit.name == unit_name), field.unit)
    return unit.is_plausible(value) and (value % 1 == 0 or not field.is_integer)


def build_form_data(answers: Mapping[str, Any]) -> dict[str, str]:
    """Convert `answers` from the API's format to the values of the form's inputs."""
    form_data = {}
    for name, answer in answers.items():
        if isinstance(answer, dict):
            form_data[name] = format_input_number(answer["value"])
            form_data[f"{name}_unit"] = answer["unit"]
        elif isinstance(answer, bool):
            form_data[name] = "yes" if answer else "no"
        elif isinstance(answer, float):
            form_data[name] = format_input_number(answer)
        elif answer is not None:
            form_data[name] = str(answer)
    return form_data


OPERATOR_TEXTS = {
    # Translators: the condition for a question, after "Only if". The label names another question.
    "==": _("{label} is {answer}"),
    "!=": _("{label} is not {answer}"),
    "<": _("{label} is under {answer}"),
    ">=": _("{label} is at least {answer}"),
    "not <": _("{label} is not under {answer}"),
}


@dataclass(frozen=True)
class FormQuestion:
    """One field as the template renders it. A number has `units`; other kinds have `options`."""

    form: IntakeForm
    field: Field

    @property
    def bound_field(self) -> BoundField:
        return self.form[self.field.name]

    @property
    def value(self) -> str:
        return self.form.get_text(self.field.name)

    @property
    def has_content(self) -> bool:
        """Whether it holds an answer or an error, and so must not start collapsed."""
        return bool(self.value or self.bound_field.errors)

    @property
    def is_required(self) -> bool:
        return self.field.name in self.form.disease.required

    @property
    def previous_answer(self) -> Any:
        return self.form.previous_answers.get(self.field.name)

    @property
    def options(self) -> list[tuple[str, str]]:
        if isinstance(self.field, Number):
            return []
        if isinstance(self.field, Choice):
            options = [(option.word, option.label) for option in self.field.options]
        else:
            options = [("yes", YES), ("no", NO)]
        return [(word, translate_text(label)) for word, label in (*options, ("", UNKNOWN))]

    @property
    def units(self) -> list[tuple[Unit, str]]:
        """Each unit, with its name in the active language."""
        units = self.field.units if isinstance(self.field, Number) else ()
        return [(unit, translate_text(format_unit(unit.name))) for unit in units]

    @property
    def unit_name(self) -> str:
        return self.form.get_unit_name(self.field) if isinstance(self.field, Number) else ""

    @property
    def visibility(self) -> dict[str, str] | None:
        conditions = self.field.shown_when
        return self._serialize_conditions(conditions) if conditions else None

    @property
    def conditional_hints(self) -> list[dict[str, str]]:
        """The hints in ascending priority, as they follow the default hint on the page."""
        return [
            self._serialize_conditions([condition]) | {"hint": translate_text(hint)}
            for condition, hint in reversed(self.field.conditional_hints)
        ]

    def _serialize_conditions(self, conditions: Sequence[DisplayCondition]) -> dict[str, str]:
        """Return `conditions` as `json` for the script, and as `text` for pages without it."""
        texts = []
        for condition in conditions:
            field = self.form.disease.fields[condition.field]
            answer = lowercase_label(format_answer(field, condition.value))
            label = lowercase_label(field.label)
            texts.append(format_message(OPERATOR_TEXTS[condition.op], label=label, answer=answer))
        return {"json": json.dumps(conditions), "text": translate_text(join_phrases(texts))}


@dataclass(frozen=True)
class DiagnosticTestGroup:
    """The questions that one test answers."""

    key: str
    label: str
    questions: list[FormQuestion]

    @property
    def has_content(self) -> bool:
        return any(question.has_content for question in self.questions)


@dataclass(frozen=True)
class FormSection:
    title: str
    hint: str
    is_collapsible: bool
    questions: list[FormQuestion]
    tests: list[DiagnosticTestGroup]

    @property
    def has_content(self) -> bool:
        items: list[FormQuestion | DiagnosticTestGroup] = [*self.questions, *self.tests]
        return any(item.has_content for item in items)


class FormLayout:
    """Arranges the questions of `form` into sections, tests and unused questions.

    With `separate_tests`, `tests` are left out of `sections`, for a page that lists them first.
    They then also include ordinary questions that a test answers, such as HIV status, and the
    questions that depend on those.
    """

    def __init__(self, form: IntakeForm, *, separate_tests: bool = False) -> None:
        self._form = form
        self._disease = form.disease
        self._separate_tests = separate_tests

    @cached_property
    def questions(self) -> list[FormQuestion]:
        """The form's questions. A retired field is included only if it has an answer.

        A correction would otherwise lose that answer.
        """
        return [
            FormQuestion(self._form, field)
            for field in self._disease.fields
            if not field.is_retired or self._form.get_text(field.name)
        ]

    @cached_property
    def tests(self) -> list[DiagnosticTestGroup]:
        questions_by_test: dict[str, list[FormQuestion]] = {}
        for question in self.questions:
            if key := self._get_test_key(question.field):
                questions_by_test.setdefault(key, []).append(question)
        return [
            DiagnosticTestGroup(key, translate_text(self._disease.tests[key].label), questions)
            for key, questions in questions_by_test.items()
        ]

    @cached_property
    def sections(self) -> list[FormSection]:
        """The disease's sections, then one collapsed section of the unused questions.

        All fields of a test are in the section of its first field.
        """
        used_names = self._disease.get_used_fields(self._form.model_inputs)
        sections = [self._build_section(section, used_names) for section in self._disease.sections]
        unused = FormSection(
            title=gettext("For the record only"),
            hint=gettext("Neither the active model nor a rule uses these answers."),
            is_collapsible=True,
            questions=self._select_questions(set(self._disease.fields.names) - used_names),
            tests=[],
        )
        return [section for section in (*sections, unused) if section.questions or section.tests]

    @property
    def has_section_errors(self) -> bool:
        return any(q.bound_field.errors for section in self.sections for q in section.questions)

    def _get_test_key(self, field: Field) -> str:
        if field.test or not self._separate_tests:
            return field.test
        names = {field.name, *(condition.field for condition in field.shown_when)}
        tests = self._disease.tests.values()
        return next((test.key for test in tests if names.intersection(test.result_fields)), "")

    def _build_section(self, section: Section, used_names: Iterable[str]) -> FormSection:
        names = {field.name for field in section.fields}
        tests = [test for test in self.tests if test.questions[0].field.name in names]
        return FormSection(
            title=translate_text(section.title),
            hint=translate_text(section.hint),
            is_collapsible=section.folded and names.isdisjoint(self._form.model_inputs),
            questions=self._select_questions(names.intersection(used_names)),
            tests=[] if self._separate_tests else tests,
        )

    def _select_questions(self, names: set[str]) -> list[FormQuestion]:
        return [
            question
            for question in self.questions
            if question.field.name in names and not self._get_test_key(question.field)
        ]
