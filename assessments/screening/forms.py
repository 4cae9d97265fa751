"""The screening form, which is the intake form of the merged questionnaire, and queue forms."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from django import forms
from django.utils.translation import gettext, gettext_lazy

from assessments.clinic.selectors.previous_answers import PreviousAnswer
from assessments.forms import FormLayout, FormQuestion, IntakeForm
from assessments.screening.models import MAX_REMOVAL_REASON_LENGTH
from assessments.screening.services.queue import HandOver
from diagnosis_site.localization import translate_text
from diseases.fields import lowercase_label
from diseases.formatting import join_phrases
from diseases.screening.implications import FIELD_ALIASES
from diseases.screening.questionnaire import get_questionnaire
from diseases.screening.questions import CHECKLIST_FIELDS, TRIGGERS
from models_registry.serving import get_active_model_and_policy

MAX_STORED_TEXT_LENGTH = 100


class ScreeningForm(IntakeForm):
    """Every disease's questions, the patient's phone number and the doctor to hand over to."""

    phone = forms.Field(label=gettext_lazy("Phone number"), required=False)
    doctor = forms.Field(label=gettext_lazy("Doctor"), required=False)

    def __init__(
        self,
        data: Mapping[str, Any] | None = None,
        *,
        answers: Mapping[str, Any] | None = None,
        patient: str = "",
    ) -> None:
        self._questionnaire = get_questionnaire()
        super().__init__(self._questionnaire.definition, data, answers=answers, patient=patient)

    @cached_property
    def model_inputs(self) -> tuple[str, ...]:
        """The question names of every active model's inputs."""
        names: list[str] = []
        for disease in self._questionnaire.diseases:
            model, _ = get_active_model_and_policy(disease.key)
            question_names = self._questionnaire.question_names[disease.key]
            names += (
                question_names[n] for n in (model.inputs if model else disease.starter_inputs)
            )
        return tuple(names)

    @cached_property
    def layout(self) -> FormLayout:
        return ScreeningLayout(self)

    def get_form_data(self) -> dict[str, str]:
        """Return the text of each answer, its unit, the record number and the phone number.

        Each is truncated, and has no unprintable character, which a database could reject.
        """
        names = ["patient", "phone"]
        for name in filter(self.get_text, self.disease.fields.names):
            names += (name, f"{name}_unit")
        return {
            name: "".join(c if c.isprintable() else "\ufffd" for c in text[:MAX_STORED_TEXT_LENGTH])
            for name in names
            if (text := self.get_text(name))
        }

    def get_hand_over(self) -> HandOver:
        phone, doctor_id = self.get_text("phone"), self.get_text("doctor")
        return HandOver(self.get_input(), self.get_form_data(), phone, doctor_id)

    def fill_unanswered(self, answers: Mapping[str, PreviousAnswer]) -> None:
        """Copy `answers`, by field name, into the bound inputs that are blank."""
        data = dict(self.data.items())
        for name, previous in answers.items():
            if not self.get_text(name):
                data |= {name: previous.value, f"{name}_unit": previous.unit}
        self.data = data


class ScreeningQuestion(FormQuestion):
    """A question that can be part of a checklist, or depend on any of several answers."""

    @property
    def is_in_checklist(self) -> bool:
        return self.field.name in CHECKLIST_FIELDS

    @property
    def visibility(self) -> dict[str, str] | None:
        if not (triggers := TRIGGERS.get(self.field.name)):
            return super().visibility
        labels = [lowercase_label(self.form.disease.fields[name].label) for name in triggers]
        questions = translate_text(join_phrases(labels, "or"))
        return {
            "json": json.dumps([[triggers, "==", True]]),
            "text": gettext("%(questions)s is answered yes") % {"questions": questions},
        }


class ScreeningLayout(FormLayout):
    @cached_property
    def questions(self) -> list[FormQuestion]:
        return [
            ScreeningQuestion(question.form, question.field)
            for question in super().questions
            if question.field.name not in FIELD_ALIASES
        ]


class RemovalForm(forms.Form):
    reason = forms.CharField(
        label=gettext_lazy("Reason"),
        help_text=gettext_lazy("For example: left before being seen, or entered twice"),
        max_length=MAX_REMOVAL_REASON_LENGTH,
        widget=forms.TextInput({"dir": "auto"}),
    )
