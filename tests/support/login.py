"""Log in through the HTML pages, with a password or a TOTP code."""

import re
from base64 import b32decode

from django.test import Client
from django_otp.oath import totp
from django_otp.plugins.otp_totp.models import TOTPDevice

from diagnosis_site.audit.models import AuditEntry
from tests.support.users import PASSWORD


def post_login(username, password=PASSWORD, client=None, **options):
    """Post the login form, and return the response. Its `client` holds the session."""
    data = {"username": username, "password": password}
    return (client or Client()).post("/sign-in", data, **options)


def is_logged_in(client):
    return client.get("/account").status_code == 200


def add_totp_device(user):
    """Add a TOTP device to `user`, and return a function that computes its current code."""
    key = TOTPDevice.objects.create(user=user).bin_key
    return lambda: f"{totp(key):06}"


def compute_totp_from_page(response):
    key = re.search(r'id="key">([^<]+)', response.text)[1]
    return f"{totp(b32decode(key.replace(' ', ''))):06}"


def extract_secret(response):
    """Return the one-time secret that the page in `response` displays."""
    return re.search(r'id="secret">([^<]+)', response.text)[1]


def list_audit_actions():
    return list(AuditEntry.objects.order_by("id").values_list("action", flat=True))
