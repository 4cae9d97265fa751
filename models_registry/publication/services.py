"""Start a version's analysis, and export its bundle and held-out predictions."""

import base64
import io
import json
from zipfile import ZIP_DEFLATED, ZipFile

from django.db import transaction
from django.template.loader import render_to_string

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.exceptions import ConflictError
from diagnosis_site.jobs.services import enqueue_job
from diagnosis_site.spreadsheet import iter_csv_chunks
from models_registry.models import ModelVersion, Publication
from models_registry.publication import selectors
from models_registry.publication.document import build_sections

PREDICTION_COLUMNS = ("probability", "outcome")


@transaction.atomic
def start_analysis(*, user: User, version: ModelVersion) -> None:
    """Enqueue the analysis of the records of `version`, unless it is running or complete."""
    if reason := selectors.get_unavailable_reason(version):
        raise ConflictError(reason)
    assert version.run
    publication, _ = Publication.objects.select_for_update().get_or_create(version=version)
    if publication.analysis or (publication.job and not publication.job.is_finished):
        return
    publication.job = enqueue_job(
        "publication.analyze", subject=version.id, time_limit=version.run.settings["time_limit"]
    )
    publication.save(update_fields=["job"])
    record_audit_entry(user, "publication.started", subject=version.id)


def export_bundle(*, user: User, version: ModelVersion) -> bytes:
    """Return the ZIP archive of `version`, with the parts that exist now."""
    body = selectors.describe_publication(user, version)
    sections, buffer = build_sections(user, version, body), io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        context = {"version": version, "sections": sections}
        archive.writestr("report.html", render_to_string("publication/report.html", context))
        if body["equation"]:
            archive.writestr("equation.json", json.dumps(body["equation"], indent=2))
        for section in sections:
            for table in section.tables:
                if table.filename:
                    text = "".join(iter_csv_chunks(table.header, table.rows))
                    archive.writestr(table.filename, text.encode("utf-8-sig"))
            for name, data_url in section.charts.items():
                archive.writestr(f"charts/{name}.svg", base64.b64decode(data_url.partition(",")[2]))
    record_audit_entry(user, "publication.exported", subject=version.id)
    return buffer.getvalue()


@transaction.atomic
def export_predictions(*, user: User, version: ModelVersion) -> list[list[float]]:
    """Return the held-out predictions of `version` as sorted rows of `PREDICTION_COLUMNS`."""
    publication = Publication.objects.filter(version=version).first()
    if not (publication and publication.predictions):
        raise ConflictError(selectors.get_unavailable_reason(version) or selectors.PENDING_MESSAGE)
    record_audit_entry(user, "predictions.exported", subject=version.id)
    return list(publication.predictions)
