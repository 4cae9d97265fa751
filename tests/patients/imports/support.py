"""An API client for the import workflow, and helpers that edit imported records as a user."""

import datetime

from django.core.files.base import ContentFile

from assessments.clinic.services.visits import correct_visit, create_visit, record_outcome
from assessments.inputs import AssessmentInput
from diagnosis_site.jobs.runner import run_jobs_inline
from diseases import get_disease
from patients.models import Outcome, Revision, Visit
from patients.services.visits import OutcomeInput


class Importer:
    """An imports API client. Each method runs its jobs, and returns the serialized import."""

    def __init__(self, client):
        self.client = client

    def upload(self, content, disease="tb", name="register.csv"):
        content = content.encode() if isinstance(content, str) else content
        body = {"disease": disease, "file": ContentFile(content, name)}
        return self._send_request("post", "/api/v1/imports", body, format="multipart")

    def answer(self, file_import, answers):
        return self._send_request("patch", self.get_url(file_import), {"answers": answers})

    def commit(self, file_import):
        return self._send_request("post", self.get_url(file_import, "/commit"), {})

    def withdraw_import(self, file_import):
        return self._send_request("post", self.get_url(file_import, "/withdraw"))

    def purge_import(self, file_import):
        return self._send_request("post", self.get_url(file_import, "/purge"))

    def import_file(self, text, answers=None, disease="tb"):
        file_import = self.upload(text, disease)
        file_import = self.commit(self.answer(file_import, answers) if answers else file_import)
        assert file_import["status"] == "committed", file_import["questions"]
        return file_import

    def list_changes(self, file_import, query=""):
        changes, url = [], self.get_url(file_import, f"/changes?{query}")
        while url:
            page = self.client.get(url).json()
            changes, url = changes + page["results"], page["next"]
        return changes

    def reload(self, file_import):
        return self.client.get(self.get_url(file_import)).json()

    def get_url(self, file_import, suffix=""):
        return f"/api/v1/imports/{file_import['id']}{suffix}"

    def _send_request(self, method, *arguments, **options):
        with run_jobs_inline():
            response = getattr(self.client, method)(*arguments, **options)
        assert response.status_code < 300, response.json()
        return self.reload(response.json())


class Clinician:
    """Performs a clinician's actions on stored visits.

    `visit` is a `Visit`, or the record number of a patient with one visible visit.
    """

    def __init__(self, user):
        self.user = user

    def correct_visit(self, visit, record_number="", **changes):
        revision = Revision.objects.current().get(visit=self._get_visit(visit))
        answers = {
            name: value for name, value in (revision.answers | changes).items() if value is not None
        }
        correct_visit(
            user=self.user,
            visit_id=revision.visit_id,
            assessment_input=AssessmentInput(answers, record_number),
            revises=revision.number,
        )

    def add_visit(self, record_number, date, **answers):
        entry, date = AssessmentInput(answers, record_number), datetime.date.fromisoformat(date)
        create_visit(
            user=self.user, disease=get_disease("tb"), assessment_input=entry, date=date, site=""
        )

    def record_outcome(self, visit, result):
        visit_id = self._get_visit(visit).id
        record_outcome(user=self.user, visit_id=visit_id, finding=OutcomeInput(result=result))

    def _get_visit(self, visit):
        if isinstance(visit, Visit):
            return visit
        return Visit.objects.visible().get(patient__record_number=visit)


def list_records():
    """Return each visible visit's record number and current answers, with its `outcome`."""
    outcomes = dict(Outcome.objects.current().values_list("visit", "result"))
    answers = dict(Revision.objects.current().values_list("visit", "answers"))
    visits = Visit.objects.visible().order_by("id").values_list("id", "patient__record_number")
    return [
        (number, answers[key] | ({"outcome": outcomes[key]} if key in outcomes else {}))
        for key, number in visits
    ]


def get_records():
    records = list_records()
    assert len(dict(records)) == len(records)
    return dict(records)


def get_counts(file_import):
    return [file_import["preview"][f"{kind}_records"] for kind in ("new", "revised", "unchanged")]


def list_question_ids(file_import):
    return [question["id"] for question in file_import["questions"]]
