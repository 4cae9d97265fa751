"""The log-odds offset that shifts a cohort model to the prevalence that a clinic has entered."""

import statistics
from collections.abc import Mapping

import numpy as np

from diagnosis_site.clinics.access import get_current_clinic, has_multiple_clinics
from diseases.answers import Answers, Floats
from diseases.definition import Disease
from diseases.parsing import parse_answers
from models_registry.estimation import estimate_with_predictor, find_answered_rows
from models_registry.learning.features import Ints
from models_registry.learning.prevalence import compute_prevalence_offset
from models_registry.serving import Policy, ServedModel, resolve_prevalence
from patients.models import Revision, Source

MIN_ASSESSMENTS = 100
MAX_ASSESSMENTS = 1000


def has_clinic_prevalence(model: ServedModel) -> bool:
    """Return whether `model` was fitted to a cohort of the current clinic's records alone."""
    if not model.card.has_local_prevalence:
        return False
    return not has_multiple_clinics() or model.prevalence_clinic_ids == {get_current_clinic().id}


def takes_clinic_offset(model: ServedModel) -> bool:
    """Return whether `model` is a cohort model that the current clinic's prevalence shifts."""
    return not (model.card.needs_prevalence or has_clinic_prevalence(model))


def get_row_offsets(model: ServedModel, policies: Mapping[int, Policy], clinic_ids: Ints) -> Floats:
    """Return the offset at which `model` is served at each of `clinic_ids`, under `policies`."""
    prevalences = {key: resolve_prevalence(model, policy) for key, policy in policies.items()}
    offsets = {key: value.offset if value else 0.0 for key, value in prevalences.items()}
    return np.array([offsets[clinic_id] for clinic_id in clinic_ids.tolist()])


def compute_mean_prevalence(
    prevalences: Mapping[int, float | None], clinic_ids: Ints
) -> float | None:
    """Return the mean over `clinic_ids` of the `prevalences` by clinic id that are not None."""
    values = [value for key in clinic_ids.tolist() if (value := prevalences[key]) is not None]
    return statistics.mean(values) if values else None


def choose_offset(disease: Disease, model: ServedModel, prevalence: float) -> float | None:
    """Return the offset that makes the mean pre-test probability equal `prevalence`.

    The mean is over the current clinic's recent assessments. With fewer than `MIN_ASSESSMENTS`,
    the reference is the model's own prevalence, and the result is None if the model has none.
    """
    answers = _read_recent_answers(disease)
    answers = answers.take(find_answered_rows(disease, answers, model.card.required))
    if len(answers) >= MIN_ASSESSMENTS:
        return solve_offset(
            estimate_with_predictor(disease, answers, model.predictor).pretest, prevalence
        )
    if model.card.prevalence is None:
        return None
    return compute_prevalence_offset(model.card.prevalence, prevalence)


def _read_recent_answers(disease: Disease) -> Answers:
    """Return the current answers of the current clinic's most recently assessed visits."""
    revisions = Revision.objects.current().filter(
        assessments__disease=disease.key,
        assessments__clinic=get_current_clinic(),
        visit__source=Source.HOSPITAL,
    )
    rows = revisions.order_by("-assessments__id").values_list("id", "answers")[:MAX_ASSESSMENTS]
    return parse_answers(disease, list(dict(rows).values()))[0]


def solve_offset(log_odds: Floats, prevalence: float) -> float:
    """Return the offset at which the mean of `expit(log_odds + offset)` is `prevalence`."""
    # Imported here because web processes otherwise do not load SciPy.
    from scipy.optimize import brentq
    from scipy.special import expit, logit

    lower, upper = logit(prevalence) - np.array([log_odds.max() + 1, log_odds.min() - 1])
    return float(brentq(lambda offset: expit(log_odds + offset).mean() - prevalence, lower, upper))
