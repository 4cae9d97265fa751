"""Pages for scoring an uploaded file."""

from uuid import UUID

from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods
from django_htmx.http import HttpResponseClientRefresh

from assessments.file_scoring import selectors, services
from assessments.file_scoring.presenters import translate_rows
from assessments.scoring.note_texts import format_note
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_doctors
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.forms import catch_form_errors, get_post_data
from diagnosis_site.jobs.models import JobStatus
from diagnosis_site.languages.selection import use_english
from diseases import get_disease, list_diseases
from patients.imports.forms import MappingForm, UploadForm
from patients.imports.storage import build_download_response


@allow_doctors
@require_http_methods(["GET", "HEAD", "POST"])
def upload_file(request: AuthenticatedRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        disease, file = get_disease(form.cleaned_data["disease"]), form.cleaned_data["file"]
        with catch_form_errors(form):
            upload_id = services.start_scoring(user=request.user, disease=disease, file=file)
            return redirect("scored-file", upload_id)
    context = {"form": restore_form(request, form), "diseases": list_diseases()}
    return render(request, "file_scoring/upload.html", context)


@allow_doctors
@require_http_methods(["GET", "HEAD", "POST"])
def show_scored_file(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    services.delete_expired_uploads()
    job = selectors.get_scoring_job(user=request.user, upload_id=id)
    if request.htmx:
        if job.is_finished:
            return HttpResponseClientRefresh()
        return render(request, "imports/progress.html", {"job": job})
    disease = get_disease(job.arguments["disease"])
    summary = selectors.load_summary(job) if job.status == JobStatus.SUCCEEDED else {}
    data = get_post_data(request) if summary else None
    form = MappingForm(disease, summary.get("mapping", {}), data)
    if form.is_valid():
        with catch_form_errors(form):
            services.answer_scoring(job=job, answers=form.get_answers())
            return redirect("scored-file", id)
    form = restore_form(request, form)
    context = {"job": job, "disease": disease, "summary": summary, "form": form}
    context["rows"] = translate_rows(disease, summary.get("first", ()))
    context["model_notes"] = [
        format_note(disease, note["code"], note["parameters"])
        for note in summary.get("model_notes", ())
    ]
    return render(request, "file_scoring/results.html", context)


@allow_doctors
@use_english
@require_GET
def download_results(request: AuthenticatedRequest, id: UUID) -> HttpResponseBase:
    services.delete_expired_uploads()
    job = selectors.get_scoring_job(user=request.user, upload_id=id)
    if job.status != JobStatus.SUCCEEDED:
        raise Http404  # the file is partly written, or was scored with earlier answers
    name = f"{job.arguments['disease']}-results.csv"
    return build_download_response(selectors.get_storage_name(id, "results"), name)
