import pytest

from tests.support.users import create_logged_in_client, create_user


@pytest.fixture
def nurse(starter_models):
    return create_user("nurse", "nurse")


@pytest.fixture
def nurse_client(nurse):
    return create_logged_in_client(nurse)
