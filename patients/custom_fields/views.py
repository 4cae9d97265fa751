"""The admin's pages for custom fields."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from diagnosis_site.accounts.decorators import AuthenticatedRequest
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.forms import catch_form_errors, get_post_data
from diseases import get_disease, list_diseases
from diseases.definition import Disease
from patients.custom_fields.definitions import create_field_from_definition, describe_field
from patients.custom_fields.forms import DefinitionForm, LabelForm
from patients.custom_fields.selectors import select_custom_fields
from patients.services.custom_fields import update_custom_field


@require_safe
def list_fields(request: AuthenticatedRequest) -> HttpResponse:
    fields = list(select_custom_fields(user=request.user))
    groups = [
        (disease, [(f, describe_field(f)) for f in fields if f.disease == disease.key])
        for disease in list_diseases()
    ]
    return render(request, "custom_fields/list.html", {"groups": groups})


@require_http_methods(["GET", "HEAD", "POST"])
def add_field(request: AuthenticatedRequest, disease: Disease) -> HttpResponse:
    form = DefinitionForm(get_post_data(request))
    if form.is_valid():
        with catch_form_errors(form):
            field = create_field_from_definition(request.user, disease, form.cleaned_data)
            messages.success(request, f"“{field.label}” is now on the form.")
            return redirect("custom-fields")
    context = {"form": restore_form(request, form), "disease": disease, "title": "Add a field"}
    return render(request, "custom_fields/form.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def relabel_field(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    field = get_object_or_404(select_custom_fields(user=request.user), id=id)
    disease = get_disease(field.disease)
    form = LabelForm(get_post_data(request), initial={"label": field.label})
    if form.is_valid():
        with catch_form_errors(form):
            update_custom_field(
                user=request.user, disease=disease, name=field.name, **form.cleaned_data
            )
            return redirect("custom-fields")
    title = f"Relabel {field.name}"
    context = {"form": restore_form(request, form), "disease": disease, "title": title}
    return render(request, "custom_fields/form.html", context)


@require_POST
def set_field_retired(request: AuthenticatedRequest, id: UUID, is_retired: bool) -> HttpResponse:
    field = get_object_or_404(select_custom_fields(user=request.user), id=id)
    disease = get_disease(field.disease)
    update_custom_field(user=request.user, disease=disease, name=field.name, is_retired=is_retired)
    status = "retired. Its stored answers remain" if is_retired else "back on the form"
    messages.success(request, f"“{field.label}” is {status}.")
    return redirect("custom-fields")
