import pytest

from assessments.models import Assessment

RED_FLAG_MEMBER = '"acute_chest_pain": true'


def post_json_members(client, members):
    return client.post("/api/v1/assessments", f"{{{members}}}", content_type="application/json")


@pytest.mark.parametrize(
    "members",
    [
        f'"disease": "heart", "answers": {{{RED_FLAG_MEMBER}, "age": 1e999}}',
        f'"disease": "heart", "answers": {{{RED_FLAG_MEMBER}, "acute_chest_pain": false}}',
        f'"disease": "heart", "answers": {{{RED_FLAG_MEMBER}, "\\ud800": 1}}',
        f'"disease": "heart", "answers": {{{RED_FLAG_MEMBER}}}, "patient": 7',
        f'"disease": "heart", {RED_FLAG_MEMBER}',
        f'"disease": "heart", "answer": {{{RED_FLAG_MEMBER}}}',
        f'"disease": "cardiac", "answers": {{{RED_FLAG_MEMBER}}}',
        f'"answers": {{{RED_FLAG_MEMBER}}}',
        '"disease": "heart", "answers": {"acute_chest_pain": "Yes"}',
        '"disease": "diabetes", "answers": {"random_glucose": "450"}',
    ],
)
def test_assess_with_malformed_body_returns_red_flag(create_api_client, members):
    response = post_json_members(create_api_client("integration"), members)
    assert (response.status_code, response.json()["band"]) == (400, "urgent")
    assert "emergency" in response.json()["next_step"]
    assert not Assessment.objects.exists()


def test_assess_with_mistyped_negative_answer_returns_no_red_flag(create_api_client):
    response = post_json_members(
        create_api_client("integration"),
        '"disease": "heart", "answers": {"acute_chest_pain": "no"}',
    )
    assert response.status_code == 400
    assert "band" not in response.json()
