"""Published TB scores: Baik's for adults, and WHO's algorithms A and B for children."""

from functools import partial

import numpy as np

from diseases.answers import Answers, Floats, cache_per_answers
from diseases.messages import mark_text as _
from diseases.scores import PointsItem, PointsScore
from diseases.tb.fields import FOUR_SYMPTOMS
from diseases.tb.findings import PERSISTENT_DAYS, is_symptomatic_child

CHILD_TREATMENT_THRESHOLD = 10  # a score above this means treatment
ADULT_AGE = 15
CHILD_SCORE_CITATION = _("WHO 2022 treatment decision algorithms for children under 10")
# Points in algorithm A (with X-ray) and algorithm B (without).
CHILD_SIGN_POINTS = {
    "cough": (2, 5),
    "fever": (5, 10),
    "lethargy": (3, 4),
    "weight_loss": (3, 5),
    "haemoptysis": (4, 9),
    "night_sweats": (2, 6),
    "swollen_nodes": (4, 7),
    "tachycardia": (2, 4),
    "tachypnoea": (-1, 2),
}
CHILD_XRAY_POINTS = {
    "xray_cavity": 6,
    "xray_enlarged_nodes": 17,
    "xray_opacities": 5,
    "xray_miliary": 15,
    "xray_effusion": 8,
}
DURATION_FIELDS = {"cough": ("cough_weeks", 7), "fever": ("fever_days", 1)}

BAIK_SCORE = PointsScore(
    _("Baik TB score"),
    _("Baik et al., PLoS Med 2020"),
    (
        PointsItem("age", lambda age: (age >= 25) & (age < 45)),
        *map(PointsItem, ("sex", "diabetes", *FOUR_SYMPTOMS)),
        PointsItem("symptom_days", lambda days: days > 14),
        PointsItem("hiv", lambda positive: 2 * positive, max_points=2),
    ),
    applies=lambda answers: ~(answers["age"] < ADULT_AGE),
)


def _get_prolonged_symptom(symptom: str, answers: Answers) -> Floats:
    """Return 1 if `symptom` has lasted over 2 weeks, 0 if not, and NaN if that is unknown.

    `symptom_days` is the longest symptom's duration. It is used as the duration of `symptom` only
    when it is short, or when this is the sole symptom.
    """
    duration_field, days_per_unit = DURATION_FIELDS[symptom]
    days = (answers[duration_field] * days_per_unit).round(6)
    is_sole_symptom = (answers.get_matrix(FOUR_SYMPTOMS) != 0).sum(axis=1) == 1
    stands_in = is_sole_symptom | (answers["symptom_days"] <= PERSISTENT_DAYS)
    stands_in &= np.isnan(days) & ~answers.is_derived("symptom_days")
    days = np.where(stands_in, answers["symptom_days"], days)
    is_prolonged = np.where(np.isnan(days), np.nan, days > PERSISTENT_DAYS)
    return np.where(answers.is_no(symptom), 0, is_prolonged * answers[symptom])


def _define_item(name: str, points: int) -> PointsItem:
    return PointsItem(
        name,
        lambda value: value * points,
        max_points=max(points, 0),
        min_points=min(points, 0),
        get_value=partial(_get_prolonged_symptom, name) if name in DURATION_FIELDS else None,
    )


CHILD_SCORES = (
    PointsScore(
        _("WHO child TB score, algorithm A"),
        CHILD_SCORE_CITATION,
        (
            *(_define_item(name, points[0]) for name, points in CHILD_SIGN_POINTS.items()),
            *(_define_item(name, points) for name, points in CHILD_XRAY_POINTS.items()),
        ),
        applies=lambda answers: is_symptomatic_child(answers) & answers.is_known("xray_abnormal"),
    ),
    PointsScore(
        _("WHO child TB score, algorithm B"),
        CHILD_SCORE_CITATION,
        tuple(_define_item(name, points[1]) for name, points in CHILD_SIGN_POINTS.items()),
        applies=lambda answers: is_symptomatic_child(answers) & ~answers.is_known("xray_abnormal"),
    ),
)


@cache_per_answers
def compute_child_score_range(answers: Answers) -> tuple[Floats, Floats]:
    """Return each child's minimum and maximum possible score, and NaN for other patients."""
    if (answers["age"] >= ADULT_AGE).all():
        return np.full(len(answers), np.nan), np.full(len(answers), np.nan)
    with_xray, without_xray = (score(answers) for score in CHILD_SCORES)
    return np.fmax(with_xray.low, without_xray.low), np.fmax(with_xray.high, without_xray.high)
