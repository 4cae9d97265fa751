"""Simulates assessments whose outcomes are drawn from their estimated probabilities."""

import numpy as np
from scipy.special import expit, logit

from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from assessments.services import create_assessments
from diseases import get_disease
from patients.cohorts.synthetic import generate_synthetic_cohort
from patients.models import Outcome


def simulate_clinic(
    user, disease_key, patient_count, *, seed, odds_ratio=1.0, transform=lambda answers: answers
):
    """Store assessments and outcomes. The true odds are `odds_ratio` times the estimated odds."""
    rows = generate_synthetic_cohort(
        get_disease(disease_key), patient_count, seed
    ).answers.serialize_rows()
    inputs = [AssessmentInput(transform(row), f"{seed}-{n}") for n, row in enumerate(rows)]
    results = create_assessments(user=user, disease=get_disease(disease_key), inputs=inputs)
    assessments = Assessment.objects.filter(id__in=[r.id for r in results]).order_by("id")
    estimates = assessments.values_list("visit", "result__monitored_probability")
    visits, probabilities = zip(*(row for row in estimates if row[1] is not None), strict=True)
    is_positive = np.random.default_rng(seed).random(len(probabilities)) < expit(
        logit(probabilities) + np.log(odds_ratio)
    )
    Outcome.objects.bulk_create(
        Outcome(visit_id=visit, result=result, created_by=user)
        for visit, result in zip(visits, is_positive.tolist(), strict=True)
    )
