import pytest

from diagnosis_site.exceptions import ServiceError
from patients.phones import build_phone_uri
from patients.validators import clean_patient_details


@pytest.mark.parametrize(
    ("text", "expected_phone", "expected_uri"),
    [
        (" 0772  123456 ", "0772 123456", "tel:0772123456"),
        ("+44 (0)20 7946 0000", "+44 (0)20 7946 0000", "tel:+442079460000"),
        ("(+351) 912.345.678", "(+351) 912.345.678", "tel:+351912345678"),
        ("\u202a+1 555\u20110100\u202c", "+1 555-0100", "tel:+15550100"),
        ("+९१ ९८७६५ ४३२१०", "+91 98765 43210", "tel:+919876543210"),
        ("030/123456 ext. 12", "030/123456 ext. 12", "tel:030123456;ext=12"),
        ("", "", None),
    ],
)
def test_phone_in_common_format_is_stored_as_text(text, expected_phone, expected_uri):
    phone = clean_patient_details({"phone": text})["phone"]
    assert (phone, build_phone_uri(phone)) == (expected_phone, expected_uri)


@pytest.mark.parametrize(
    "text", ["none", "123", "2.56772E+11", "0772123456 / 0782123456", "=1+23456", "07721\0 23456"]
)
def test_phone_that_is_not_one_number_is_rejected(text):
    with pytest.raises(ServiceError) as raised:
        clean_patient_details({"phone": text})
    assert [(error.field, error.code) for error in raised.value.errors] == [("phone", "invalid")]
