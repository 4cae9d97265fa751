"""The page on which an admin reviews the fields that an import proposes."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from diagnosis_site.accounts.decorators import AuthenticatedRequest
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.forms import add_service_error, get_post_data
from patients.custom_fields.forms import DefinitionForm
from patients.custom_fields.proposals import FieldProposal
from patients.imports.kept_columns import keep_columns, list_field_proposals
from patients.imports.selectors import get_import


class ProposalForm(DefinitionForm):
    """The editable definition of `proposal`. It is bound only if `data` selects its column."""

    def __init__(self, proposal: FieldProposal, data: QueryDict | None) -> None:
        is_selected = data is not None and proposal["name"] in data.getlist("keep")
        initial: dict[str, Any] = dict(proposal)
        super().__init__(data if is_selected else None, initial=initial, prefix=proposal["name"])


@require_http_methods(["GET", "HEAD", "POST"])
def review_proposals(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    file_import, data = get_import(user=request.user, import_id=id), get_post_data(request)
    proposal_forms = [ProposalForm(item, data) for item in list_field_proposals(file_import)]
    if not proposal_forms:
        return redirect("import", id)
    selected = {form.initial["column"]: form for form in proposal_forms if form.is_bound}
    if data is not None and not selected:
        messages.error(request, "Tick each column that you want to keep.")
    elif selected and all(form.is_valid() for form in selected.values()):
        requests = [form.cleaned_data | {"column": column} for column, form in selected.items()]
        try:
            keep_columns(user=request.user, file_import=file_import, requests=requests)
            return redirect("import", id)
        except ServiceError as error:
            if form := selected.get(error.extra.get("column")):
                add_service_error(form, error)
            else:
                messages.error(request, error.detail)
    context = {"file_import": file_import, "forms": proposal_forms}
    return render(request, "imports/proposals.html", context)
