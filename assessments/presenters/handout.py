"""Formats a result in plain language for a printed handout, which third parties may read.

Nothing on it names HIV. Confidential answers are omitted whatever their value, and `FURTHER_CARE`
is on every handout of a disease that asks about HIV, so that its presence reveals nothing either.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from django.utils.translation import gettext

from assessments.presenters.result import ResultPresenter
from diagnosis_site.localization import translate_text
from diseases.advice import FURTHER_CARE
from diseases.fields import lowercase_label
from diseases.formatting import format_answer, join_phrases
from diseases.messages import format_message
from diseases.messages import mark_text as _
from diseases.screening.diagnoses import RECORDED_NOTE_CODE
from diseases.screening.implications import DERIVED_NOTE_CODE, RED_FLAG_NOTE_CODE
from diseases.screening.recall import OUT_OF_SCOPE_REASON_CODES

MIN_READER_AGE = 16
BAND_HEADINGS = {
    None: _("No risk level could be given"),
    "low": _("Your risk is low"),
    "intermediate": _("Your risk is intermediate: between low and high"),
    "high": _("Your risk is high"),
    "urgent": _("This is urgent"),
}
OUTCOME_TEXTS = {
    # Translators: for the patient. It completes "the estimated chance that you have".
    "tb": _("tuberculosis (TB) of the lungs"),
    "diabetes": _("blood sugar in the diabetes range"),
    "heart": _("a narrowed heart artery"),
}
FIELD_LABELS = {
    "acute_chest_pain": _("Sudden or worsening chest pain"),
    "bmi": _("Body mass index"),
    "cardiovascular_disease": _("Disease of the heart or blood vessels"),
    "ccta_obstructive": _("Narrowing on the heart CT scan"),
    "chest_pain_type": _("Type of chest pain"),
    "crp": _("Blood test for inflammation (CRP)"),
    "diabetes": _("Known diabetes"),  # "Diabetes: No" would read as a result
    "diastolic_bp": _("Lower blood pressure number"),
    "dyslipidaemia": _("High cholesterol or blood fats"),
    "dyspnoea": _("Breathlessness on effort"),
    "exercise_angina": _("Chest pain in the exercise test"),
    "family_history_cad": _("Early heart disease in the family"),
    "gestational_diabetes": _("Diabetes in an earlier pregnancy"),
    "haemoptysis": _("Coughing up blood"),
    "hba1c": _("Average blood sugar (HbA1c)"),
    "hypertension": _("High blood pressure"),
    "known_cad": _("Known heart artery disease"),
    "polydipsia": _("Unusual thirst"),
    "polyphagia": _("Unusual hunger"),
    "polyuria": _("Passing a lot of urine"),
    "sputum": _("Coughing up phlegm"),
    "sputum_test_positive": _("TB found in phlegm"),
    "sputum_test_type": _("Type of phlegm test"),
    "systolic_bp": _("Upper blood pressure number"),
    "tachycardia": _("Fast heartbeat"),
    "tachypnoea": _("Fast breathing"),
}
# Notes with other codes are printed as stored.
NOTE_TEXTS = {
    "synthetic": _("This result comes from made-up practice data. Do not rely on its number."),
    "band_kept_after_test": _(
        "Your last test can miss the disease, so your risk level stays as it was before that test."
    ),
    "band_from_partial_answers": _(
        "Some answers are missing, but they could not lower your risk level."
    ),
    RED_FLAG_NOTE_CODE: _("Another of your results is urgent. Follow its advice first."),
    RECORDED_NOTE_CODE: _("This result counts a diagnosis from an earlier visit."),
    "approximate": _("The reasons that your doctor sees for this number are approximate."),
}
# By rule id. The other rules only restate an answer.
DERIVED_ANSWER_TEXTS = {
    "diabetic_test": _("This result counts your high blood sugar as diabetes."),
}
# Translators: label names a measurement, such as "body mass index".
RANGE_NOTE_TEXT = _("Your {label} is unusual for this calculation, so the number is less certain.")

# Results of 0.1.0 have no advice codes. These are all of its rules and steps that name HIV.
LEGACY_CONFIDENTIAL_GUIDELINES = ("tb_hiv_symptom", "tb_hiv_unknown_symptom", "tb_offer_hiv_test")
# Its notes about a health record can quote any field, and do not say which.
LEGACY_RECORD_NOTE_CODES = ("health_record", "repeat_measurement")
LEGACY_STEP_REPLACEMENTS = {
    "Send sputum for a rapid molecular test today, and offer an HIV test.": _(
        "Send sputum for a rapid molecular test today."
    )
}


class HandoutPresenter:
    """Presents the result of `presenter` to the patient, without confidential fields."""

    def __init__(self, presenter: ResultPresenter) -> None:
        self._presenter = presenter
        self._result, self._disease = presenter.result, presenter.disease
        self._confidential = {field.name for field in self._disease.fields if field.confidential}

    @property
    def heading(self) -> str:
        return translate_text(BAND_HEADINGS[self._result["band"]])

    @property
    def is_for_carer(self) -> bool:
        """Whether the patient is a child, whose parent or carer reads the handout."""
        age = self._presenter.effective_answers.get("age")
        years = age["value"] if isinstance(age, dict) else age
        return years is not None and years < MIN_READER_AGE

    @property
    def advice(self) -> list[str]:
        """The next step and all further advice, without duplicates."""
        further_care = translate_text(FURTHER_CARE)
        unique_texts = dict.fromkeys(map(translate_text, self._format_advice()))
        texts = [text for text in unique_texts if text != further_care]
        # No advice depends on a custom field, so only a built-in one needs concealing.
        asks_about_hiv = any(f.confidential and not f.is_custom for f in self._disease.fields)
        return [*texts, further_care] if asks_about_hiv else texts

    @property
    def outcome(self) -> str:
        """The outcome in plain language, unless the model was trained on a different outcome."""
        outcome = self._result["outcome"]
        is_default = self._presenter.english_result["outcome"] == self._disease.outcome
        return (
            translate_text(OUTCOME_TEXTS.get(self._disease.key, outcome)) if is_default else outcome
        )

    @property
    def reason(self) -> str:
        """The reason that the result has no probability, as text for the patient."""
        code = self._result.get("reason_code")
        if code is None:
            return self._result["reason"]
        if code in OUT_OF_SCOPE_REASON_CODES or any(e.id == code for e in self._disease.exclusions):
            return gettext("The calculation was not made for people in your situation.")
        if any(guideline.id == code for guideline in self._disease.guidelines):
            return gettext("A test result or another finding already decides what to do next.")
        return gettext("The calculation could not be made with the information available.")

    @property
    def not_counted(self) -> str:
        names = [n for n in self._presenter.not_counted_fields if n not in self._confidential]
        labels = [lowercase_label(self._get_label(name)) for name in names]
        return translate_text(join_phrases(labels)) if labels else ""

    @property
    def caveats(self) -> list[str]:
        texts = filter(None, map(self._format_note, self._presenter.notes))
        return list(map(translate_text, dict.fromkeys(texts)))

    @property
    def answers(self) -> list[tuple[str, str]]:
        """The printable answers. A derived one is omitted: it could be read as a diagnosis."""
        derived_notes = (n for n in self._presenter.notes if n["code"] == DERIVED_NOTE_CODE)
        derived_names = {note["parameters"]["field"] for note in derived_notes}
        answers = self._presenter.entered_answers
        return [
            (
                translate_text(self._get_label(field.name)),
                translate_text(format_answer(field, answers[field.name])),
            )
            for field in self._disease.fields
            if field.name in answers.keys() - derived_names and not field.confidential
        ]

    @property
    def icons(self) -> list[tuple[int, int, bool]]:
        """(x, y, is_affected) for a 10 by 10 icon array, of which 1 to 99 are affected."""
        affected_count = min(max(round(self._result["probability"] * 100), 1), 99)
        return [(index % 10 * 24, index // 10 * 30, index < affected_count) for index in range(100)]

    def _format_advice(self) -> Iterator[str]:
        if self._presenter.has_advice_codes:
            for advice in self._result["advice"]:
                yield self._disease.format_patient_advice(advice["code"], advice["parameters"])
            return
        english_step = self._presenter.english_result["next_step"]
        yield LEGACY_STEP_REPLACEMENTS.get(english_step, self._result["next_step"])
        for guideline in self._result["guidelines"]:
            if guideline["id"] not in LEGACY_CONFIDENTIAL_GUIDELINES:
                yield guideline["text"]

    def _format_note(self, note: Mapping[str, Any]) -> str:
        """Return the patient's text of `note`, or "" if it concerns a confidential field."""
        parameters = note.get("parameters", {})
        if self._confidential and not parameters and note["code"] in LEGACY_RECORD_NOTE_CODES:
            return ""
        if self._confidential.intersection(
            [parameters.get("field"), *parameters.get("fields", ())]
        ):
            return ""
        if note["code"] == DERIVED_NOTE_CODE:
            return DERIVED_ANSWER_TEXTS.get(parameters["rule"], "")
        if note["code"] == "beyond_training_range" and parameters:
            return format_message(
                RANGE_NOTE_TEXT, label=lowercase_label(self._get_label(parameters["field"]))
            )
        return NOTE_TEXTS.get(note["code"], note["text"])

    def _get_label(self, name: str) -> str:
        return FIELD_LABELS.get(name, self._disease.fields[name].label)
