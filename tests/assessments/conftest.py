import pytest

from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from assessments.services import create_assessment
from diseases import get_disease
from patients.models.imports import Import
from tests.support.patients import BASELINE_ANSWERS


@pytest.fixture
def make_assessment(doctor):
    """Return a factory that stores an assessment of the default answers, with `changes` applied."""

    def create_default_assessment(patient="", disease="tb", confirm_patient=False, **changes):
        assessment_input = AssessmentInput(
            BASELINE_ANSWERS[disease] | changes, patient, confirm_patient=confirm_patient
        )
        result = create_assessment(
            user=doctor, disease=get_disease(disease), assessment_input=assessment_input
        )
        return Assessment.objects.get(id=result["id"])

    return create_default_assessment


@pytest.fixture
def make_import(admin):
    return lambda status: Import.objects.create(disease="tb", status=status, created_by=admin)
