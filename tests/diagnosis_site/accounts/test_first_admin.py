from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection
from django.test import Client

from diagnosis_site.accounts.models import User
from diagnosis_site.accounts.services.first_admin import get_first_admin_path
from tests.support.users import PASSWORD

pytestmark = pytest.mark.django_db


def build_form_data(username="Ada", password=PASSWORD):
    return {"username": username, "password1": password, "password2": password}


def test_first_admin_link_valid_creates_admin_once(client):
    User.objects.get_command_line_user()
    path = get_first_admin_path()
    assert client.post(path, build_form_data()).url == "/"
    assert client.get("/").context["user"] == User.objects.filter_active_admins().get(
        username="ada"
    )
    assert get_first_admin_path() is None
    assert Client().post(path, build_form_data("eve")).status_code == 404


def test_first_admin_link_used_stays_invalid_without_admins(client):
    path = get_first_admin_path()
    client.post(path, build_form_data())
    User.objects.update(is_active=False)
    assert get_first_admin_path() not in (None, path)
    assert Client().get(path).status_code == 404


@pytest.mark.parametrize(
    ("data", "field"),
    [
        (build_form_data(password="short"), "password1"),
        (build_form_data(password="password1234"), "password1"),
        (build_form_data() | {"password2": "another long phrase"}, "password2"),
        (build_form_data("admin:Command line"), "username"),
    ],
)
def test_first_admin_link_invalid_form_stays_valid(client, data, field):
    path = get_first_admin_path()
    assert list(client.post(path, data).context["form"].errors) == [field]
    assert get_first_admin_path() == path


def test_first_admin_link_wrong_secret_creates_no_user(client):
    assert client.post("/first-admin/wröng", build_form_data()).status_code == 404
    assert not User.objects.exists()


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_first_admin_link_concurrent_posts_create_one_admin():
    path, barrier = get_first_admin_path(), Barrier(4)

    def post_form(username):
        barrier.wait()
        status = Client().post(path, build_form_data(username)).status_code
        connection.close()
        return status

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(post_form, "abcd")).count(302) == 1
    assert User.objects.exclude_service_accounts().count() == 1
