"""Fixtures for the starter models, users, and their authenticated clients."""

import json
from functools import cache
from unittest.mock import patch

import pytest
from django.core.management import call_command
from django.test import Client
from rest_framework.test import APIClient

from diagnosis_site.accounts.models import User
from diagnosis_site.accounts.services.tokens import issue_token
from models_registry.starters import load_starters

PASSWORD = "correct horse battery staple"
load_cached_starters = cache(load_starters)


@pytest.fixture
def starter_models(db):
    """Install the starter models, whose files are parsed once per process."""
    with patch("models_registry.services.starters.load_starters", load_cached_starters):
        call_command("install_starters")


def create_user(username, role):
    user = User(username=username, role=role)
    user.set_password(PASSWORD)
    user.save()
    return user


@pytest.fixture
def doctor(starter_models):
    return create_user("doctor", "doctor")


@pytest.fixture
def admin(starter_models):
    return create_user("admin", "admin")


def create_logged_in_client(user):
    client = Client()
    client.force_login(user)
    return client


@pytest.fixture
def doctor_client(doctor):
    return create_logged_in_client(doctor)


@pytest.fixture
def admin_client(admin):
    return create_logged_in_client(admin)


class JsonClient(APIClient):
    """An API client whose responses support `json()` even when streamed."""

    default_format = "json"

    def request(self, **arguments):
        response = super().request(**arguments)
        if response.streaming and response["Content-Type"] == "application/json":
            body = response.getvalue()
            response.json = lambda: json.loads(body)
        return response


@pytest.fixture
def create_api_client(starter_models):
    """Return a function that creates a `JsonClient` with a token for `role`."""

    def create_client(role, name="tests"):
        token = issue_token(user=User.objects.get_command_line_user(), name=name, role=role)
        return JsonClient(HTTP_AUTHORIZATION=f"Bearer {token}")

    return create_client
