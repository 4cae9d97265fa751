"""Published cohorts of real patients, on which the starter models are trained."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Answers, Mask
from diseases.definition import Disease

UCI_COLUMNS = (
    *("age", "sex", "chest_pain_type", "systolic_bp", "cholesterol", "fasting_sugar_high"),
    *("resting_ecg", "max_heart_rate", "exercise_angina", "st_depression", "st_slope"),
    *("vessels", "thallium"),
)


def get_cohort_inputs(disease: Disease) -> tuple[str, ...]:
    """Return the inputs of a model trained on the disease's public cohort, in the form's order.

    The heart starter is a published equation, whose inputs are not the cohort's.
    """
    if disease.key == "heart":
        return tuple(name for name in disease.fields.names if name in UCI_COLUMNS)
    return disease.starter_inputs


@dataclass(frozen=True, kw_only=True, eq=False)
class Cohort:
    """A labelled dataset of patients. `site` is each row's study, hospital or survey cycle."""

    disease: Disease
    answers: Answers
    outcome: NDArray[np.intp]
    site: NDArray[np.str_]
    sampling: Literal["cohort", "case_control"]
    population: str  # a noun phrase that follows "among"
    credit: str

    def take(self, rows: Mask | NDArray[np.intp]) -> Cohort:
        return replace(
            self, answers=self.answers.take(rows), outcome=self.outcome[rows], site=self.site[rows]
        )
