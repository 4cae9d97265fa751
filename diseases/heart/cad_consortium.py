"""The CAD Consortium's basic and clinical models."""

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Answers, Floats
from diseases.messages import mark_text as _
from diseases.scores import RegressionScore

FIELDS = (
    *("age", "sex", "chest_pain_type"),
    *("diabetes", "ever_smoked", "dyslipidaemia", "hypertension"),
)
PAIN_INDEX, DIABETES_INDEX = 2, 3

# The first row is the basic model and the second the clinical one.
INTERCEPT = np.array([-6.917, -7.539])
WEIGHTS = np.array(
    [
        [0.063, 1.358, 0, np.nan, np.nan, np.nan, np.nan],
        [0.062, 1.332, 0, 0.828, 0.461, 0.422, 0.338],
    ]
)
TYPICAL = np.array([1.975, 1.998])
ATYPICAL = np.array([0.658, 0.633])
DIABETES_WITH_TYPICAL = -0.402


def _evaluate_equation(answers: Answers) -> tuple[NDArray[np.intp], Floats, Floats]:
    values = answers.get_matrix(FIELDS)
    variant = np.where(np.isnan(values[:, DIABETES_INDEX:]).any(axis=1), 0, 1)
    typical, atypical = (
        answers.has_choice("chest_pain_type", "typical"),
        answers.has_choice("chest_pain_type", "atypical"),
    )
    weights, typical_weight, atypical_weight = WEIGHTS[variant], TYPICAL[variant], ATYPICAL[variant]
    terms = values * weights
    pain_term = typical * typical_weight + atypical * atypical_weight
    terms[:, PAIN_INDEX] += pain_term
    terms[:, DIABETES_INDEX] += DIABETES_WITH_TYPICAL * typical * values[:, DIABETES_INDEX]
    return variant, INTERCEPT[variant], terms


CAD_CONSORTIUM = RegressionScore(
    name=_("CAD Consortium score"),
    names=(_("CAD Consortium score, basic"), _("CAD Consortium score, clinical")),
    citation=_("Genders et al., BMJ 2012"),
    fields=FIELDS,
    equation=_evaluate_equation,
    # It was derived in adults with chest pain and no known coronary disease.
    applies=lambda answers: (
        (answers["age"] >= 18)
        & answers.is_known("sex")
        & answers.is_known("chest_pain_type")
        & ~answers.has_choice("chest_pain_type", "asymptomatic")
        & ~answers.is_yes("known_cad", "acute_chest_pain", "pregnant")
    ),
)
