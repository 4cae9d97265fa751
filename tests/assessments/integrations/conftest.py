import pytest

from tests.assessments.integrations.builders import build_hook_request, build_patient


@pytest.fixture
def integration_client(create_api_client):
    return create_api_client("integration")


@pytest.fixture
def get_cards(integration_client):
    """Return a function that gets the cards for `resources`, by default of a woman of 24."""

    def post_hook(disease, *resources, patient=None, prefetch=None):
        body = build_hook_request(patient or build_patient(age=24, gender="female"), *resources)
        body["prefetch"] |= prefetch or {}
        response = integration_client.post(f"/cds-services/{disease}", body)
        assert response.status_code == 200, response.content
        return response.json()["cards"]

    return post_hook
