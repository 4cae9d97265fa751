"""The form renderer, and the reporting of a service's errors on a page."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.contrib import messages
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest, QueryDict

from diagnosis_site.exceptions import ServiceError


class FormRenderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


def get_post_data(request: HttpRequest) -> QueryDict | None:
    """Return `request.POST`, or None to leave a form unbound if `request` is not a POST."""
    return request.POST if request.method == "POST" else None


def add_service_error(form: forms.BaseForm, error: ServiceError) -> None:
    """Add each detail of `error` to its field of `form`, or else as a non-field error."""
    if not error.errors:
        form.add_error(None, error.detail)
    for item in error.errors:
        field_name = item.field if item.field in form.fields else None
        form.add_error(field_name, forms.ValidationError(item.detail, item.code))


@contextmanager
def catch_form_errors(form: forms.BaseForm) -> Iterator[None]:
    """Catch a service error raised in the block, and add it to the errors of `form`."""
    try:
        yield
    except ServiceError as error:
        add_service_error(form, error)


@contextmanager
def catch_errors_as_message(request: HttpRequest) -> Iterator[None]:
    """Catch a service error raised in the block, and show it on the next page of `request`."""
    try:
        yield
    except ServiceError as error:
        messages.error(request, error.detail)
