import pytest

from tests.support.users import create_logged_in_client, create_user


@pytest.fixture
def admin_user(db):
    """An admin, created without installing the starter models that the `admin` fixture needs."""
    return create_user("ada", "admin")


@pytest.fixture
def doctor_user(db):
    return create_user("dev", "doctor")


@pytest.fixture
def logged_in_admin(admin_user):
    return create_logged_in_client(admin_user)
