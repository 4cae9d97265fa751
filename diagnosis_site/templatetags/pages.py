"""Tags and filters that are available in every template."""

import datetime
from typing import Any

from django import template
from django.template.defaulttags import CsrfTokenNode
from django.urls import reverse
from django.utils.html import format_html

from diagnosis_site.accounts.form_tokens import FIELD_NAME, create_form_token
from diagnosis_site.accounts.models import User
from diagnosis_site.languages import formats
from diagnosis_site.localization import translate_text

register = template.Library()
register.filter("localized", translate_text)


@register.simple_tag(name="csrf_token", takes_context=True)
def render_form_tokens(context: Any) -> str:
    """Render Django's CSRF field and the form token. Overriding the tag covers every POST form."""
    return format_html(
        '{}<input type="hidden" name="{}" value="{}">',
        CsrfTokenNode().render(context),
        FIELD_NAME,
        create_form_token(context["request"]),
    )


@register.filter(name="percent")
def format_percent(proportion: float | None, decimals: int = 0) -> str:
    """Format `proportion` as a percentage that rounds to 0% or 100% only if it is exactly that."""
    if proportion is None:
        return "–"
    step = 10**-decimals
    if 0 < proportion * 100 < step / 2:
        return formats.localize_decimal(f"<{step:g}%")
    if 100 - step / 2 <= proportion * 100 < 100:
        return formats.localize_decimal(f">{100 - step:g}%")
    return formats.localize_decimal(f"{proportion:.{decimals}%}")


@register.filter(name="date_time", expects_localtime=True)
def format_date_time(moment: datetime.datetime | None) -> str:
    return formats.format_date_time(moment) if moment else ""


@register.filter(name="long_date", expects_localtime=True)
def format_long_date(date: datetime.date | None) -> str:
    return formats.format_long_date(date) if date else ""


@register.filter(name="has_role")
def has_role(user: Any, roles: str) -> bool:
    """Return whether `user` is an admin or has one of the comma-separated `roles`."""
    return isinstance(user, User) and user.has_role(*roles.split(","))


@register.simple_tag(name="nav_link", takes_context=True)
def render_nav_link(context: Any, name: str, label: str, *path_prefixes: str) -> str:
    """Render a link to the URL `name`, marked current at or below it or `path_prefixes`."""
    url, path = reverse(name), context["request"].path
    is_current = path == url or path.startswith((f"{url}/", *path_prefixes))
    aria_attribute = format_html(' aria-current="{}"', "page") if is_current else ""
    return format_html('<li><a href="{}"{}>{}</a></li>', url, aria_attribute, label)
