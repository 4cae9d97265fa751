"""A typical screening patient, and helpers that post the screening form."""

from typing import Any

# What the questionnaire holds after the browser test's taps.
TYPICAL_ANSWERS: dict[str, Any] = {
    **{"age": 54, "sex": "male"},
    **dict.fromkeys(("danger_signs", "acute_chest_pain", "vomiting_or_drowsy"), False),
    **dict.fromkeys(("cough", "night_sweats", "chest_pain"), True),
    **dict.fromkeys(("fever", "weight_loss", "haemoptysis", "breathlessness"), False),
    **dict.fromkeys(("polyuria", "polydipsia"), False),
    **{"symptom_days": 21, "chest_pain_type": "atypical"},
    **dict.fromkeys(("hypertension", "ever_smoked"), True),
    **dict.fromkeys(("known_diabetes", "dyslipidaemia", "past_tb", "known_tb"), False),
    **dict.fromkeys(("tb_contact", "cardiovascular_disease", "prediabetes_history"), False),
    **dict.fromkeys(("family_history", "family_history_cad", "hiv", "physically_active"), False),
    **{"systolic_bp": 138, "diastolic_bp": 86, "height": 168, "weight": 81},
}


def build_screening_data(patient: str = "00123", **changes: Any) -> dict[str, str]:
    """Return the form data of the typical patient. A string in `changes` is the input's text."""
    answers = TYPICAL_ANSWERS | changes | {"patient": patient}
    return {
        name: ("yes" if answer else "no") if isinstance(answer, bool) else str(answer)
        for name, answer in answers.items()
    }
