import numpy as np
import pytest

from diseases import list_diseases
from diseases.validation import validate_answers
from patients.cohorts.synthetic import generate_synthetic_cohort


@pytest.mark.parametrize("disease", list_diseases(), ids=lambda disease: disease.key)
def test_synthetic_cohort_varies_every_predictor_and_reference_test_without_contradiction(disease):
    answers = generate_synthetic_cohort(disease, 2000, seed=0).answers
    assert not validate_answers(disease, answers.entered)[1]
    for name in (*disease.predictors, *disease.reference_fields):
        assert len(np.unique(answers[name][answers.is_known(name)])) > 1, name
