"""Seeded patients whose answers cluster at clinical thresholds, and locally trained models."""

from dataclasses import replace
from functools import cache

import numpy as np

from diseases import get_disease
from diseases.fields import Choice, Number
from diseases.parsing import parse_answers
from models_registry.features import build_features
from models_registry.learning.additive.estimator import AdditiveClassifier
from models_registry.updating import LocalRecords, update_predictor
from patients.cohorts.synthetic import generate_synthetic_cohort
from tests.support.patients import load_starter_model

GLUCOSE_VALUES = (45, 54, 69, 70, 85, 92, 99, 100, 125, 126, 139, 140, 153, 199, 200, 299, 300)
# Ascending values on both sides of every threshold that a rule or an evidence term has.
NUMBER_VALUES = {
    "age": (1, 4, 9, 12, 16, 19, 20, 28, 35, 40, 44, 50, 56, 61, 70, 80, 92),
    "bmi": (15, 18.5, 21, 23, 24.9, 25, 30, 35, 45),
    "height": (160, 175),
    "weight": (42, 55, 70, 95),
    "waist": (70, 90, 110, 130),
    "systolic_bp": (115, 139, 140, 159, 160, 179, 180),
    "diastolic_bp": (70, 89, 90, 100, 110, 120),
    "symptom_days": (1, 7, 13, 14, 15, 60),
    "cough_weeks": (0, 1, 2, 3, 8),
    "fever_days": (0, 2, 13, 14, 15, 30),
    "cd4": (50, 199, 200, 600),
    "crp": (1, 5, 6, 80),
    "fasting_glucose": GLUCOSE_VALUES,
    "ogtt_glucose": GLUCOSE_VALUES,
    "random_glucose": GLUCOSE_VALUES,
    "hba1c": (5, 5.7, 6.4, 6.5, 7, 9),
    "cholesterol": (160, 239, 240, 320),
    "max_heart_rate": (100, 130, 140, 150, 165, 190),
    "st_depression": (0, 0.5, 1, 3),
    "vessels": (0, 1, 2, 3),
    "calcium_score": (0, 5, 50, 100, 400, 1500),
}


def list_answers(field):
    if isinstance(field, Number):
        return NUMBER_VALUES[field.name]
    return field.words if isinstance(field, Choice) else (False, True)


def filter_valid_patients(disease_key, patients):
    invalid_rows = {problem.row for problem in parse_answers(get_disease(disease_key), patients)[1]}
    return [patient for row, patient in enumerate(patients) if row not in invalid_rows]


@cache
def generate_patients(disease_key, count, seed=0):
    """Return valid patients, from those with few answers and no finding to those with many."""
    disease, rng = get_disease(disease_key), np.random.default_rng(seed)
    patients = []
    while len(patients) < count:
        batch = [_draw_patient(disease, rng) for _ in range(count)]
        patients += filter_valid_patients(disease_key, batch)
    return patients[:count]


def _draw_patient(disease, rng):
    answer_rate, yes_rate = rng.choice([0.08, 0.25, 0.6]), rng.choice([0.05, 0.2, 0.5])
    patient = {}
    for field in disease.fields:
        is_required = field.name in disease.required
        if rng.random() < (0.96 if is_required else answer_rate):
            if isinstance(field, Number | Choice):
                options = list_answers(field)
                patient[field.name] = options[rng.integers(len(options))]
            else:
                patient[field.name] = bool(rng.random() < (0.4 if is_required else yes_rate))
    return patient


@cache
def train_local_model(disease_key):
    """Return the default model fitted to every predictor of a small synthetic cohort."""
    disease = get_disease(disease_key)
    cohort = generate_synthetic_cohort(disease, 500, seed=1)
    inputs = cohort.answers.get_matrix(disease.predictors)
    classifier = AdditiveClassifier(build_features(disease, disease.predictors))
    predictor = classifier.fit(inputs, cohort.outcome).build_predictor(inputs, cohort.outcome)
    return _build_local_model(cohort, predictor)


@cache
def update_starter_model(disease_key):
    """Return the starter updated twice: with its own inputs, and then with every predictor."""
    disease, starter = get_disease(disease_key), load_starter_model(disease_key)
    predictor = starter.predictor
    for seed, names in enumerate([(), disease.predictors]):
        cohort = generate_synthetic_cohort(disease, 300, seed=seed)
        records = LocalRecords(cohort.answers, cohort.outcome, np.arange(300))
        predictor = update_predictor(
            disease, predictor, records, names, is_level_comparable=False, rule_seed=0
        )
    return _build_local_model(cohort, predictor)


def _build_local_model(cohort, predictor):
    model = load_starter_model(cohort.disease.key)
    card = replace(
        model.card, sampling="cohort", prevalence=cohort.outcome.mean(), sources=["hospital"]
    )
    return replace(model, is_starter=False, card=card, predictor=predictor)
