"""Each selector limits its rows by the role of `user`, independently of the views' checks."""

import pytest

from assessments.clinic.selectors.patients import select_readable_patients
from assessments.clinic.selectors.visits import select_current_outcomes, select_visits
from assessments.clinic.services.visits import record_outcome
from assessments.selectors import select_assessments
from diagnosis_site.accounts.models import Role, User
from patients.services.visits import OutcomeInput


@pytest.mark.parametrize(
    "select_rows",
    [select_assessments, select_readable_patients, select_visits, select_current_outcomes],
)
def test_selector_for_integration_excludes_rows_of_doctor(make_assessment, doctor, select_rows):
    visit_id = make_assessment("A1").visit_id
    record_outcome(user=doctor, visit_id=visit_id, finding=OutcomeInput(result=True))
    integration = User.objects.create(username="ward", role=Role.INTEGRATION)
    assert select_rows(doctor).count() == 1
    assert select_rows(integration).count() == 0
