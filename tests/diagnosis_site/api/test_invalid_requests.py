import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diagnosis_site.api.parsers import parse_json

URL = "/api/v1/assessments"
TEXT_STRATEGY = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\x00"))
SCALAR_STRATEGY = (
    st.none()
    | st.booleans()
    | st.integers(-(10**16), 10**16)
    | st.floats(-1e300, 1e300)
    | TEXT_STRATEGY
)


@pytest.mark.slow
@given(
    st.recursive(
        SCALAR_STRATEGY,
        lambda inner: st.lists(inner) | st.dictionaries(TEXT_STRATEGY, inner),
        max_leaves=8,
    )
)
def test_parse_json_valid_value_round_trips(value):
    assert parse_json(json.dumps(value).encode()) == (value, [])


@pytest.mark.parametrize(
    ("body", "status", "expected_detail"),
    [
        pytest.param(b'{"disease": ', 400, "not valid JSON", id="truncated"),
        pytest.param(b"\xff\xfe{\x00", 400, "UTF-8", id="UTF-16"),
        pytest.param(b"[" * 65 + b"]" * 65, 400, "nested", id="deep"),
        pytest.param(b"[" * 200_000, 400, "nested", id="deeper than the stack"),
        pytest.param(b" " * (2**20 + 1), 413, "up to 1 MB", id="large"),
        pytest.param(b"null", 400, "JSON object", id="null"),
    ],
)
def test_parser_invalid_body_reports_cause(create_api_client, body, status, expected_detail):
    response = create_api_client("doctor").post(URL, body, content_type="application/json")
    assert (response.status_code, response["Content-Type"]) == (status, "application/problem+json")
    assert expected_detail in response.json()["detail"]


def test_parser_too_many_values_returns_413(create_api_client):
    body = b"[" + b"[]," * 800_000 + b"0]"
    response = create_api_client("doctor").post(
        f"{URL}/batch", body, content_type="application/json"
    )
    assert response.status_code == 413


@pytest.mark.parametrize(
    ("members", "field", "code"),
    [
        ('"feedback": [], "feedback": []', "feedback", "duplicate_key"),
        (r'"feedback": [{"card": "a\u0000"}]', "feedback.0.card", "invalid_text"),
        (r'"feedback": [{"\ud800": 1}]', "feedback.0", "invalid_text"),
        ('"n": NaN', "n", "not_finite"),
        ('"n": 1e999', "n", "not_finite"),
        pytest.param(f'"n": {"9" * 5000}', "n", "not_finite", id="5,000 digits"),
    ],
)
def test_parser_ambiguous_json_reports_path_and_code(create_api_client, members, field, code):
    response = create_api_client("doctor").post(
        "/cds-services/tb/feedback", f"{{{members}}}", content_type="application/json"
    )
    assert response.status_code == 400
    assert [(e["field"], e["code"]) for e in response.json()["errors"]] == [(field, code)]


def build_cursor_query(text):
    return f"cursor={base64.b64encode(text.encode()).decode()}"


@pytest.mark.parametrize(
    "query",
    [
        "cursor=%21x",
        build_cursor_query("p=not-an-id"),
        build_cursor_query("o=x"),
        "limit=0",
        "limit=x",
        "band=%00",
    ],
)
def test_list_invalid_query_returns_400(create_api_client, query):
    assert create_api_client("doctor").get(f"{URL}?{query}").status_code == 400


def test_api_view_unsupported_method_or_media_type_is_rejected(create_api_client):
    client = create_api_client("integration")
    response = client.delete(URL)
    assert (response.status_code, response["Allow"]) == (405, "GET, HEAD, POST")
    assert client.post(URL, "a=1", content_type="text/plain").status_code == 415
    assert client.get(URL, headers={"Accept": "text/html"}).json()["results"] == []
