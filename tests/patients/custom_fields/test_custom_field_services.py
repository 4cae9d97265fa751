import threading

import pytest
from django.db import transaction

from assessments.forms import IntakeForm
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.exceptions import ServiceError
from diseases import get_disease, list_diseases, set_custom_fields
from patients.custom_field_loading import refresh_custom_fields
from patients.custom_field_validators import find_name_errors
from patients.models import CustomField
from patients.services.custom_fields import create_custom_field, update_custom_field
from tests.support.users import create_user


@pytest.fixture
def user(db):
    return create_user("admin", "admin")


def create_field(user, **options):
    defaults = {"name": "ferritin", "label": "Ferritin", "kind": "number"}
    return create_custom_field(user=user, disease=get_disease("tb"), **defaults | options)


def test_create_custom_field_valid_extends_one_disease_and_audits(user):
    row = create_field(user, unit="ng/mL", minimum=0, maximum=5000)
    field = get_disease("tb").fields["ferritin"]
    assert (field.is_custom, field.confidential, field.unit.high) == (True, True, 5000)
    assert ["ferritin" in disease.predictors for disease in list_diseases()] == [True, False, False]
    assert AuditEntry.objects.get(subject=row.id).action == "field.created"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"name": "age"}, ("name", "duplicate")),
        *(
            ({"name": name}, ("name", "reserved"))
            for name in ("hba1c", "outcome", "mrn", "nonce", "weight_unit", "submit", "errors")
        ),
        *(
            ({"name": name}, ("name", "invalid"))
            for name in ("", "A", "1a", "a b", "a\n", "a" * 41)
        ),
        ({"label": "Hospital number"}, ("label", "reserved")),
        ({"label": "a\0b"}, ("label", "invalid")),
        ({"kind": "text"}, ("kind", "invalid_choice")),
        ({"minimum": 5, "maximum": 5}, ("max", "out_of_range")),
        ({"minimum": float("nan")}, ("min", "out_of_range")),
        ({"direction": 2}, ("direction", "invalid_choice")),
        ({"kind": "yes_no", "unit": "kg"}, ("unit", "not_applicable")),
        ({"kind": "choice", "choices": ["a"]}, ("choices", "invalid")),
        ({"kind": "choice", "choices": ["Low", "low"]}, ("choices", "duplicate")),
        ({"kind": "choice", "choices": ["Low", "Unknown"]}, ("choices", "reserved")),
    ],
)
def test_create_custom_field_invalid_is_rejected(user, options, expected):
    with pytest.raises(ServiceError) as error:
        create_field(user, **options)
    assert [detail[:2] for detail in error.value.errors] == [expected]
    assert not CustomField.objects.exists()


def test_find_name_errors_intake_form_attribute_is_rejected():
    disease = get_disease("tb")
    form = IntakeForm(disease)
    names = [name for name in dir(form) if not name.startswith(("get_", "compute_"))]
    assert [name for name in names if not list(find_name_errors(disease, name))] == []


def test_update_custom_field_retired_leaves_predictors_only(user):
    create_field(user)
    update_custom_field(user=user, disease=get_disease("tb"), name="ferritin", is_retired=True)
    disease = get_disease("tb")
    assert "ferritin" in disease.fields
    assert "ferritin" not in disease.predictors


def test_refresh_custom_fields_unchanged_takes_one_query(user, django_assert_num_queries):
    create_field(user)
    disease = get_disease("tb")
    with django_assert_num_queries(1):
        refresh_custom_fields()
    assert get_disease("tb") is disease


def test_refresh_custom_fields_after_rollback_drops_field(user):
    with transaction.atomic():
        create_field(user)
        transaction.set_rollback(True)
    refresh_custom_fields()
    assert "ferritin" not in get_disease("tb").fields


def test_get_disease_set_in_another_thread_is_unchanged(user):
    create_field(user)
    thread = threading.Thread(target=set_custom_fields, args=[{}])
    thread.start()
    thread.join()
    assert "ferritin" in get_disease("tb").fields
