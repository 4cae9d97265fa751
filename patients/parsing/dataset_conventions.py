"""Column orders, variable names and outcome grades of published datasets."""

from typing import NamedTuple


class DatasetLayout(NamedTuple):
    option: str
    name: str
    columns: tuple[str, ...]


LAYOUTS = {
    "heart": DatasetLayout(
        "uci",
        "UCI Heart Disease",
        (
            *("age", "sex", "chest_pain_type", "systolic_bp", "cholesterol", "fasting_sugar_high"),
            *("resting_ecg", "max_heart_rate", "exercise_angina", "st_depression", "st_slope"),
            *("vessels", "thallium", "outcome"),
        ),
    )
}
# NHANES variables, as headings that Pretest knows. The survey's 1 and 2 are still asked about.
NHANES_VARIABLES = {
    "seqn": "patient",
    "riagendr": "sex",
    "ridageyr": "age years",
    "bmxbmi": "bmi",
    "bmxht": "height cm",
    "bmxwt": "weight kg",
    "bmxwaist": "waist cm",
    "bpxsy1": "systolic_bp",
    "bpxdi1": "diastolic_bp",
    "bpq020": "hypertension",
    "mcq300c": "family history of diabetes",
    "diq010": "known_diabetes",
    "lbxgh": "hba1c %",
    "lbxglu": "fasting_glucose mg/dL",
    "lbxglt": "ogtt_glucose mg/dL",
}
# Outcomes graded from 0 (none) to this, where every grade above 0 is disease.
MAX_OUTCOME_GRADE = {"heart": 4}
