"""Pages for uploading, reviewing, committing, withdrawing and purging imports."""

from typing import Any
from uuid import UUID

from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRefresh

from diagnosis_site.accounts.decorators import (
    AuthenticatedRequest,
    allow_analysts,
    allow_roles,
)
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.accounts.models import Role
from diagnosis_site.clinics.access import find_clinic_key
from diagnosis_site.forms import (
    catch_errors_as_message,
    catch_form_errors,
    get_post_data,
)
from diagnosis_site.languages.selection import use_english
from diagnosis_site.pagination import get_numbered_page
from diagnosis_site.spreadsheet import build_csv_response
from diseases import get_disease, list_disease_keys, list_diseases
from diseases.definition import Disease
from patients.export import (
    DICTIONARY_COLUMNS,
    build_template_header,
    export_visits,
    iter_data_dictionary,
)
from patients.imports import services
from patients.imports.cohorts import DEFAULT_SYNTHETIC_ROW_COUNT, import_synthetic_cohort
from patients.imports.forms import MappingForm, UploadForm
from patients.imports.presenters import build_bars, build_change_section, list_problem_groups
from patients.imports.purging import start_purge
from patients.imports.redaction import build_problems_response
from patients.imports.selectors import (
    count_hidden_visits,
    get_import,
    list_stored_sources,
    select_imports,
    select_readable_changes,
)
from patients.imports.withdrawal import list_untracked_overlaps, plan_withdrawal, withdraw_import
from patients.models import Source
from patients.models.imports import (
    AWAITING_ADMIN_STATUSES,
    RUNNING_STATUSES,
    ChangeKind,
    Import,
    ImportStatus,
)

IMPORTS_PER_PAGE = 25
CHANGES_PER_PAGE = 50
MAX_PREVIEWED_CHANGES = 10


@allow_analysts
@require_http_methods(["GET", "HEAD", "POST"])
def show_import_list(request: AuthenticatedRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        disease, file = get_disease(form.cleaned_data["disease"]), form.cleaned_data["file"]
        with catch_form_errors(form):
            return redirect(
                "import", services.start_import(user=request.user, disease=disease, file=file).id
            )
    services.clean_up_imports()
    file_imports = select_imports(user=request.user).defer("mapping")
    context = {
        "form": restore_form(request, form),
        "page": get_numbered_page(request, file_imports, IMPORTS_PER_PAGE),
        "diseases": [
            (disease, list_stored_sources(user=request.user, disease=disease))
            for disease in list_diseases()
        ],
        "synthetic_row_count": DEFAULT_SYNTHETIC_ROW_COUNT,
    }
    return render(request, "imports/list.html", context)


@allow_analysts
@require_POST
def submit_synthetic_import(request: AuthenticatedRequest) -> HttpResponse:
    if (key := request.POST.get("disease", "")) not in list_disease_keys():
        raise Http404
    disease = get_disease(key)
    return redirect("import", import_synthetic_cohort(user=request.user, disease=disease).id)


@allow_analysts
@require_GET
def show_import(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    file_import = _load_import(request, id)
    if request.htmx:
        if not file_import.job or file_import.job.is_finished:
            return HttpResponseClientRefresh()
        return render(request, "imports/progress.html", {"job": file_import.job})
    form = MappingForm(get_disease(file_import.disease), file_import.mapping)
    context = _build_context(file_import) | {"form": restore_form(request, form)}
    change_counts = (
        file_import.preview.get("change_counts", {})
        if file_import.status in AWAITING_ADMIN_STATUSES
        else {}
    )
    context["sections"] = [
        build_change_section(
            get_disease(file_import.disease),
            kind,
            select_readable_changes(request.user, file_import, kind)[:MAX_PREVIEWED_CHANGES],
            count,
        )
        for kind in ChangeKind.values
        if (count := change_counts.get(kind))
    ]
    return render(request, "imports/import.html", context)


@allow_analysts
@require_http_methods(["GET", "HEAD", "POST"])
def edit_mapping(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    file_import = _load_import(request, id)
    if file_import.status not in AWAITING_ADMIN_STATUSES:
        return redirect("import", id)
    form = MappingForm(
        get_disease(file_import.disease), file_import.mapping, get_post_data(request)
    )
    if form.is_valid():
        with catch_form_errors(form):
            services.answer_import(
                user=request.user, file_import=file_import, answers=form.get_answers()
            )
            return redirect("import", id)
    return render(
        request,
        "imports/mapping.html",
        _build_context(file_import) | {"form": restore_form(request, form)},
    )


@allow_analysts
@require_GET
def download_problems(request: AuthenticatedRequest, id: UUID) -> HttpResponseBase:
    return build_problems_response(request.user, _load_import(request, id))


@allow_analysts
@require_POST
def submit_commit(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    file_import, skip_bad_rows = _load_import(request, id), "skip_bad_rows" in request.POST
    with catch_errors_as_message(request):
        services.commit_import(
            user=request.user, file_import=file_import, skip_bad_rows=skip_bad_rows
        )
    return redirect("import", id)


@allow_analysts
@require_POST
def submit_abandonment(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    with catch_errors_as_message(request):
        services.abandon_import(user=request.user, file_import=_load_import(request, id))
    return redirect("import", id)


@allow_analysts
@require_http_methods(["GET", "HEAD", "POST"])
def confirm_withdrawal(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    file_import = _load_import(request, id)
    if request.method == "POST":
        with catch_errors_as_message(request):
            withdraw_import(user=request.user, file_import=file_import)
    elif file_import.status == ImportStatus.COMMITTED:
        context = _build_context(file_import) | {
            "counts": plan_withdrawal(file_import).get_counts(),
            "overlapping_imports": list_untracked_overlaps(file_import),
        }
        return render(request, "imports/withdraw.html", context)
    return redirect("import", id)


@require_http_methods(["GET", "HEAD", "POST"])
def confirm_purge(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    file_import = _load_import(request, id)
    if request.method == "POST":
        with catch_errors_as_message(request):
            start_purge(user=request.user, file_import=file_import)
    elif file_import.status == ImportStatus.WITHDRAWN and not file_import.purged_at:
        record_count = count_hidden_visits(file_import)
        context = _build_context(file_import) | {"record_count": record_count}
        return render(request, "imports/purge.html", context)
    return redirect("import", id)


@allow_analysts
@require_http_methods(["GET", "HEAD", "POST"])
def review_changes(request: AuthenticatedRequest, id: UUID, kind: str) -> HttpResponse:
    if kind not in ChangeKind.values:
        raise Http404
    file_import = _load_import(request, id)
    if request.method == "POST":
        resolutions = {
            name: request.POST.get(name, "") for name in request.POST if name.startswith(f"{kind}:")
        }
        with catch_errors_as_message(request):
            services.answer_import(user=request.user, file_import=file_import, answers=resolutions)
    elif file_import.status in AWAITING_ADMIN_STATUSES:
        page = get_numbered_page(
            request, select_readable_changes(request.user, file_import, kind), CHANGES_PER_PAGE
        )
        section = build_change_section(
            get_disease(file_import.disease), kind, page, page.paginator.count
        )
        context = _build_context(file_import) | {"page": page, "section": section}
        return render(request, "imports/changes.html", context)
    return redirect("import", id)


@allow_roles(Role.DOCTOR, Role.ANALYST)
@use_english
@require_GET
def download_template(request: AuthenticatedRequest, disease: Disease) -> HttpResponseBase:
    return build_csv_response(f"{disease.key}-template.csv", build_template_header(disease), [])


@allow_roles(Role.DOCTOR, Role.ANALYST)
@use_english
@require_GET
def download_dictionary(request: AuthenticatedRequest, disease: Disease) -> HttpResponseBase:
    name = f"{disease.key}-dictionary.csv"
    return build_csv_response(name, DICTIONARY_COLUMNS, iter_data_dictionary(disease))


@require_GET
def download_export(request: AuthenticatedRequest, disease: Disease) -> HttpResponseBase:
    if (source := request.GET.get("source", Source.HOSPITAL.value)) not in Source.values:
        raise Http404
    header, rows = export_visits(user=request.user, disease=disease, source=source)
    name = "-".join(filter(None, [find_clinic_key(), disease.key, source, "records.csv"]))
    return build_csv_response(name, header, rows)


def _build_context(file_import: Import) -> dict[str, Any]:
    return {
        "file_import": file_import,
        "disease": get_disease(file_import.disease),
        "job": file_import.job,
        "is_running": file_import.status in RUNNING_STATUSES,
        "preview": file_import.preview,
        "problem_groups": list_problem_groups(file_import.preview),
        "fields": [
            field | {"bars": build_bars(field)} for field in file_import.preview.get("fields", [])
        ],
    }


def _load_import(request: AuthenticatedRequest, import_id: UUID) -> Import:
    """Return import `import_id`, after ending any import whose job failed or file expired."""
    services.clean_up_imports()
    return get_import(user=request.user, import_id=import_id)
