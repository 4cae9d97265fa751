"""Synthetic patients: a baseline per disease, Hypothesis strategies, and in-memory scoring."""

from functools import cache
from uuid import uuid4

from hypothesis import strategies as st

from assessments.scoring import score_answers
from assessments.scoring.results import build_results
from diseases import get_disease
from diseases.fields import Choice, Number
from diseases.parsing import parse_answers
from models_registry.serialization import deserialize_model
from models_registry.serving import Policy, ServedModel
from models_registry.starters import STARTERS_DIRECTORY, load_starters

BASELINE_ANSWERS = {
    "tb": {
        **{"age": 60, "sex": "female", "hiv": False},
        **{"cough": True, "fever": False, "weight_loss": False, "night_sweats": False},
    },
    "diabetes": {"age": 30, "sex": "female", "bmi": 22},
    "heart": {
        "age": 35,
        "sex": "female",
        "chest_pain_type": "non_anginal",
        "acute_chest_pain": False,
    },
}


def load_starter(disease_key, directory=STARTERS_DIRECTORY):
    """Return the disease's default starter."""
    return load_starters(disease_key, directory)[0]


@cache
def load_starter_model(disease_key):
    starter = load_starter(disease_key)
    return ServedModel(
        id=uuid4(),
        number=1,
        method=starter.method,
        is_starter=True,
        card=starter.card,
        predictor=deserialize_model(starter.package),
    )


def build_default_policy(disease_key):
    return Policy(
        1,
        get_disease(disease_key).assumed_prevalence,
        *get_disease(disease_key).thresholds,
        is_prevalence_assumed=True,
    )


def score_patients(disease_key, rows, model=None, policy=None):
    """Return the result of each of `rows`. `model` defaults to the starter of `disease_key`."""
    answers, problems = parse_answers(get_disease(disease_key), rows)
    assert not problems
    policy = policy or build_default_policy(disease_key)
    return build_results(
        score_answers(
            get_disease(disease_key), model or load_starter_model(disease_key), policy, answers
        )
    )


def score_baseline_patient(disease_key, **changes):
    """Return the result for the baseline patient of `disease_key`, with `changes` applied."""
    return score_patients(disease_key, [BASELINE_ANSWERS[disease_key] | changes])[0]


def are_answers_valid(disease_key, answers):
    return not parse_answers(get_disease(disease_key), [answers])[1]


def build_answer_strategy(field):
    if isinstance(field, Number):
        scale = 1 if field.is_integer else 10
        low, high = int(field.unit.low * scale), int(field.unit.high * scale)
        return st.integers(low, high).map(lambda step: step / scale)
    return st.sampled_from(field.words) if isinstance(field, Choice) else st.booleans()


def build_patient_strategy(disease_key):
    """Return a strategy for valid answers to disease `disease_key`, any of which may be missing."""
    optional = {
        field.name: build_answer_strategy(field) for field in get_disease(disease_key).fields
    }
    for derived in ("height", "weight"):  # random values nearly always contradict the BMI
        optional.pop(derived, None)
    return st.fixed_dictionaries({}, optional=optional).filter(
        lambda a: are_answers_valid(disease_key, a)
    )
