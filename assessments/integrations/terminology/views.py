"""The admin's pages for unmapped codes and code mappings."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from assessments.integrations.retention import UNMAPPED_CODE_RETENTION_PERIOD
from assessments.integrations.terminology import services
from assessments.integrations.terminology.forms import CodeMappingForm
from assessments.integrations.terminology.meanings import get_meaning_labels
from assessments.integrations.terminology.selectors import list_mappings, list_unmapped_codes
from diagnosis_site.accounts.decorators import AuthenticatedRequest
from diagnosis_site.forms import catch_form_errors, get_post_data
from diagnosis_site.pagination import get_numbered_page
from diseases.value_sets.loader import get_system_uri, load_systems

PAGE_SIZE = 50


@require_safe
def show_codes(request: AuthenticatedRequest) -> HttpResponse:
    page = get_numbered_page(request, list_unmapped_codes(user=request.user), PAGE_SIZE)
    labels = get_meaning_labels()
    context = {
        "page": page,
        "unmapped": [
            (row, _get_system_name(row.system), get_system_uri(row.system)) for row in page
        ],
        "mappings": [
            (row, _get_system_name(row.system), labels.get(row.meaning, row.meaning))
            for row in list_mappings(user=request.user)
        ],
        "retention_days": UNMAPPED_CODE_RETENTION_PERIOD.days,
    }
    return render(request, "integrations/codes.html", context)


def add_mapping(request: AuthenticatedRequest) -> HttpResponse:
    initial = {name: request.GET.get(name, "") for name in ("system", "code")}
    form = CodeMappingForm(get_post_data(request), initial=initial)
    if form.is_valid():
        with catch_form_errors(form):
            services.create_mapping(user=request.user, **form.cleaned_data)
            messages.success(request, f"Mapped {form.cleaned_data['code']}.")
            return redirect("record-codes")
    return render(request, "integrations/code_mapping.html", {"form": form})


@require_POST
def remove_mapping(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    mapping = get_object_or_404(list_mappings(user=request.user), id=id)
    services.delete_mapping(user=request.user, mapping=mapping)
    messages.success(request, f"Removed the mapping of {mapping.code}.")
    return redirect("record-codes")


def _get_system_name(system: str) -> str:
    return load_systems().get(system, {}).get("name", system or "No system")
