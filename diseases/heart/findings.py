"""Clinical states that several heart rules read."""

from diseases.answers import Answers, Floats, Mask, cache_per_answers
from diseases.messages import mark_text as _

ESC = _("ESC 2024 guideline on chronic coronary syndromes")
STRESS_IMAGING_FIELDS = ("stress_echo_positive", "stress_cmr_positive", "pet_positive")
MIN_PEAK_RATE_FRACTION = 0.85
SEVERE_CALCIUM_SCORE = 400


def compute_predicted_peak_rate(answers: Answers) -> Floats:
    return 220 - answers["age"]


def compute_min_adequate_age(answers: Answers) -> Floats:
    """Return the minimum age at which the entered peak rate is 85% of the predicted one."""
    return 220 - answers["max_heart_rate"] / MIN_PEAK_RATE_FRACTION


@cache_per_answers
def has_no_symptom(answers: Answers) -> Mask:
    return answers.has_choice("chest_pain_type", "asymptomatic") & ~answers.is_yes("dyspnoea")


@cache_per_answers
def has_symptom(answers: Answers) -> Mask:
    has_pain = answers.is_known("chest_pain_type") & ~answers.has_choice(
        "chest_pain_type", "asymptomatic"
    )
    return has_pain | answers.is_yes("dyspnoea")


@cache_per_answers
def has_positive_exercise_ecg(answers: Answers) -> Mask:
    return answers.is_yes("exercise_angina") | (answers["st_depression"] >= 1)


@cache_per_answers
def has_normal_exercise_ecg(answers: Answers) -> Mask:
    return answers.is_no("exercise_angina") & (answers["st_depression"] < 1)


@cache_per_answers
def has_negative_exercise_ecg(answers: Answers) -> Mask:
    is_adequate = answers["age"] >= compute_min_adequate_age(answers) - 1e-9
    return has_normal_exercise_ecg(answers) & is_adequate


@cache_per_answers
def has_abnormal_resting_ecg(answers: Answers) -> Mask:
    return answers["resting_ecg"] > 0


@cache_per_answers
def has_stress_imaging(answers: Answers) -> Mask:
    return answers.is_known("thallium", *STRESS_IMAGING_FIELDS)


@cache_per_answers
def has_positive_stress_imaging(answers: Answers) -> Mask:
    return answers.is_yes(*STRESS_IMAGING_FIELDS) | (answers["thallium"] > 0)


@cache_per_answers
def has_major_abnormality(answers: Answers) -> Mask:
    return (
        has_positive_exercise_ecg(answers)
        | has_positive_stress_imaging(answers)
        | (answers["vessels"] > 0)
        | (answers["calcium_score"] >= SEVERE_CALCIUM_SCORE)
    )


@cache_per_answers
def has_abnormal_test(answers: Answers) -> Mask:
    return (
        has_major_abnormality(answers)
        | has_abnormal_resting_ecg(answers)
        | (answers["calcium_score"] > 0)
    )
