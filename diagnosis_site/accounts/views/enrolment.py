"""TOTP enrolment, shared by the account page and the login flow."""

from base64 import b32encode
from textwrap import wrap

import segno
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_otp.plugins.otp_totp.models import TOTPDevice, default_key

from diagnosis_site.accounts.forms import TotpCodeForm
from diagnosis_site.accounts.models import User
from diagnosis_site.accounts.services.second_factor import enrol_totp_device
from diagnosis_site.forms import catch_form_errors, get_post_data

TOTP_KEY_SESSION_KEY = "offered_key"  # stored in existing sessions


def handle_enrolment(request: HttpRequest, user: User) -> HttpResponse | None:
    """Process the enrolment form of `user`. Return its page, or None after a valid code."""
    key = request.session.setdefault(TOTP_KEY_SESSION_KEY, default_key())
    form = TotpCodeForm(get_post_data(request))
    if form.is_valid():
        with catch_form_errors(form):
            enrol_totp_device(user=user, totp_key=key, code=form.cleaned_data["code"])
            del request.session[TOTP_KEY_SESSION_KEY]
            return None
    device = TOTPDevice(user=user, key=key)
    context = {
        "form": form,
        "qr_code_uri": segno.make_qr(device.config_url).svg_data_uri(scale=4, light="#fff"),
        "key": " ".join(wrap(b32encode(device.bin_key).decode(), 4)),
    }
    return render(request, "accounts/enrolment.html", context)
