"""Build this release's stored site from synthetic patients: `python -m tests.stored_sites.make`.

Run it for each release that changes stored data, and keep the earlier releases' files. It writes
a backup, an archive of the site's directory, and the API responses that must not change.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from diagnosis_site import __version__
from diseases import list_disease_keys
from tests.support.site import ROOT, Site, parse_hidden_fields
from tests.support.workload import AdminApiClient, generate_csv, generate_labelled_answers

IDEMPOTENT_BODY = {"disease": "diabetes", "answers": {"age": 58, "sex": "male", "bmi": 33}}
# Runs in `manage.py shell`. It leaves a run's fit jobs queued and its report job waiting.
RUN_PREPARE_JOB = """
from diagnosis_site.jobs.runner import run_job
from models_registry.models import TrainingRun
run_job(TrainingRun.objects.get(id="{run_id}").job_id)
"""
QUEUE_MONITORING_JOBS = """
from assessments.monitoring.services import enqueue_review
from assessments.monitoring.tasks import RECALL_INDEX_TASK
from diagnosis_site.jobs.services import enqueue_job
enqueue_review()
enqueue_job(RECALL_INDEX_TASK)
"""
# A nurse with a single sign-on identity hands a visit over, through the page.
HAND_OVER_VISIT = """
from django.test import override_settings
from diagnosis_site.accounts.models import ExternalIdentity, User
from diagnosis_site.clinics.models import Clinic
from tests.support.users import create_logged_in_client
nurse = User.objects.create(username="nurse", role="nurse", language="fr")
nurse.clinics.add(Clinic.objects.get(key="north"))
ExternalIdentity.objects.create(user=nurse, issuer="https://login.example.org", subject="1")
with override_settings(ALLOWED_HOSTS=["testserver"]):
    answers = {"patient": "0002", "age": "61", "sex": "male", "acute_chest_pain": "yes"}
    assert create_logged_in_client(nurse).post("/screen", answers).status_code == 302
"""
SCREENING_ANSWERS = {"age": 54, "sex": "male", "bmi": 31, "cough": True, "hba1c": 7.2, "mine": True}


def run_django_shell(site, code):
    command = [sys.executable, ROOT / "manage.py", "shell", "--command", code]
    subprocess.run(command, env=site.env, check=True)


def create_assessments(admin, disease_key, seed):
    for index, (answers, outcome) in enumerate(generate_labelled_answers(disease_key, 4, seed)):
        patient = {"patient": f"{disease_key}-{seed}-{index}"} if index else {}
        assessment = admin.post("/assessments", disease=disease_key, answers=answers, **patient)
        if index % 2:
            admin.post(f"/assessments/{assessment['id']}/outcome", outcome=outcome)


def activate_model(admin, model_id):
    admin.post(f"/models/{model_id}/activate", reason="An example", override=True)


def train_every_method(admin):
    admin.wait_for_status(admin.start_import("heart", generate_csv("heart", 120, 2)), "committed")
    names = [method["name"] for method in admin.get("/methods")]
    run_path = admin.start_training("heart", methods=names, folds=2, repeats=1)
    model_ids = admin.wait_for_status(run_path, "succeeded")["models"]
    assert len(model_ids) == len(names)
    answers = generate_labelled_answers("heart", 1, 5)[0][0]
    for model_id in model_ids:
        activate_model(admin, model_id)
        admin.post("/assessments", disease="heart", answers=answers)


def recalibrate_starter(admin):
    admin.wait_for_status(admin.start_import("tb", generate_csv("tb", 300, 6)), "committed")
    run = admin.post("/recalibrations", disease="tb")
    activate_model(
        admin, admin.wait_for_status(f"/training-runs/{run['id']}", "succeeded")["models"][0]
    )
    create_assessments(admin, "tb", seed=7)


def update_and_share_model(admin):
    """Add a field, update the TB model, then publish, export and import it. Validate another."""
    admin.post("/diseases/tb/fields", name="mine", label="Has worked in a mine", kind="yes_no")
    admin.wait_for_status(admin.start_import("tb", generate_csv("tb", 300, 11)), "committed")
    run_path = admin.start_training("tb", methods=["update"], folds=2, repeats=1)
    [model_id] = admin.wait_for_status(run_path, "succeeded")["models"]
    validation_path = f"/validations/{admin.post('/validations', disease='diabetes')['id']}"
    admin.wait_for_status(validation_path, "succeeded")
    admin.post(f"/models/{model_id}/publication")
    admin.wait_for_status(f"/models/{model_id}/publication", "ready")
    activate_model(admin, admin.post("/models", **admin.get(f"/models/{model_id}/export"))["id"])
    return [f"/models/{model_id}/export", "/diseases/tb/fields"]


def screen_in_clinics(site, admin):
    """Screen a patient 0001 in two clinics, one with its own settings, policy and recall note."""
    admin.post("/clinics", key="north", name="North", time_zone="Africa/Lagos", language="fr")
    policy = {"clinic": "north", "prevalence": 0.2, "reason": "An example"}
    admin.session.patch(f"{admin.url}/policies/tb", json=policy).raise_for_status()
    paths = ["/clinics/north", "/policies/tb?clinic=north"]
    for clinic in ("main", "north"):
        patient = admin.post("/patients", record_number="0001", phone="555 0100", clinic=clinic)
        screening = admin.post(
            "/screenings", answers=SCREENING_ANSWERS, patient="0001", clinic=clinic
        )
        paths += [f"/patients/{patient['id']}", f"/screenings/{screening['id']}"]
    recall_url = f"{admin.url}/assessments/{screening['results']['tb']['id']}/recall"
    admin.session.patch(recall_url, json={"note": "Will come on Monday"}).raise_for_status()
    run_django_shell(site, HAND_OVER_VISIT)
    return paths


def queue_every_task(site, admin, browser, ready_imports):
    """Queue a job of each task. `site` must be running with no worker."""
    admin.upload("tb", generate_csv("tb", 10, 4))
    for import_path in ready_imports:
        admin.post(f"{import_path}/commit")
    admin.session.delete(admin.url + ready_imports[0]).raise_for_status()
    score_url = f"{site.url}/score"
    form_data = parse_hidden_fields(browser.get(score_url).text) | {"disease": "tb"}
    upload = {"file": ("patients.csv", generate_csv("tb", 5, 8))}
    browser.post(score_url, form_data, files=upload).raise_for_status()
    run_id = admin.start_training("heart", folds=2, repeats=1).rsplit("/")[-1]
    run_django_shell(site, RUN_PREPARE_JOB.format(run_id=run_id))
    admin.start_training("tb", folds=2, repeats=1)
    run_django_shell(site, QUEUE_MONITORING_JOBS)
    admin.post("/validations", disease="tb")
    heart_models = admin.get("/models?disease=heart")["results"]
    additive_id = next(model["id"] for model in heart_models if model["method"] == "additive")
    admin.post(f"/models/{additive_id}/publication")


def main():
    output_stem = Path(__file__).with_name(f"{__version__}-full")
    with tempfile.TemporaryDirectory() as directory, Site(Path(directory, "home")) as site:
        site.start()
        browser, admin = site.create_first_admin(), AdminApiClient(site)
        for disease_key in list_disease_keys():
            create_assessments(admin, disease_key, seed=1)
        train_every_method(admin)
        recalibrate_starter(admin)
        admin.wait_for_status(
            admin.start_import("diabetes", generate_csv("diabetes", 300, 12)), "committed"
        )
        stable_paths = update_and_share_model(admin)
        schedule = {"every_days": 30, "first_at": "2100-01-01T00:00:00Z", "folds": 3}
        admin.session.put(f"{admin.url}/schedules/heart", json=schedule).raise_for_status()
        headers = {"Idempotency-Key": "stored-site"}
        response = admin.session.post(
            f"{admin.url}/assessments", json=IDEMPOTENT_BODY, headers=headers
        )
        ready_imports = [admin.upload("diabetes", generate_csv("diabetes", 10, n)) for n in (9, 10)]
        for import_path in ready_imports:
            admin.wait_for_status(import_path, "ready")
        site.stop()
        site.start("web")
        queue_every_task(site, admin, browser, ready_imports)
        stable_paths += screen_in_clinics(site, admin)
        expected = {
            "responses": {path: admin.get(path) for path in stable_paths},
            "authorization": admin.session.headers["Authorization"],
            "idempotency": {
                "headers": headers,
                "body": IDEMPOTENT_BODY,
                "id": response.json()["id"],
            },
            "schedule": admin.get("/schedules/heart"),
        }
        site.stop()
        Path(f"{output_stem}.json").write_text(json.dumps(expected) + "\n")
        site.run("backup", f"{output_stem}.zip", "--replace")
        shutil.make_archive(f"{output_stem}-home", "xztar", site.home)


if __name__ == "__main__":
    main()
