"""Pages that export and import model packages."""

from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_analysts
from diagnosis_site.api.requests import MEGABYTE
from diagnosis_site.forms import catch_errors_as_message, catch_form_errors, get_post_data
from models_registry import selectors
from models_registry.sharing.package import MAX_PACKAGE_BYTES
from models_registry.sharing.responses import build_download_response
from models_registry.sharing.services import export_model, import_model


class PackageForm(forms.Form):
    file = forms.FileField(
        label="Model package",
        help_text=f"A JSON file from Pretest, of up to {MAX_PACKAGE_BYTES // MEGABYTE} MB.",
        widget=forms.FileInput({"accept": ".json,application/json"}),
    )


@allow_analysts
def download_package(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    version = selectors.get_version_or_404(request.user, id)
    with catch_errors_as_message(request):
        return build_download_response(export_model(user=request.user, version=version))
    return redirect(version)


def upload_package(request: AuthenticatedRequest) -> HttpResponse:
    form = PackageForm(get_post_data(request), request.FILES or None)
    if form.is_valid():
        with catch_form_errors(form):
            content = form.cleaned_data["file"].read(MAX_PACKAGE_BYTES + 1)
            version = import_model(user=request.user, content=content)
            messages.success(request, f"It was imported as version {version.number}, not live.")
            return redirect(version)
    return render(request, "models_registry/package_form.html", {"form": form})
