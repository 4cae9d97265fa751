import pytest

from patients.imports import tasks, writer
from tests.patients.imports.support import Clinician, Importer


@pytest.fixture
def importer(transactional_db, create_api_client):
    return Importer(create_api_client("admin"))


@pytest.fixture
def clinician(transactional_db, starter_models, doctor):
    return Clinician(doctor)


@pytest.fixture(params=["before_write", "before_lock"])
def during_commit(request, monkeypatch):
    """Return a function that schedules an action for one point in the next commit."""
    owner, name = {
        "before_write": (writer.ImportWriter, "write"),
        "before_lock": (tasks, "run_patient_transaction"),
    }[request.param]
    original = getattr(owner, name)

    def schedule_action(action):
        def call_after_action(*args, **kwargs):
            if request.param == "before_write" or kwargs.get("exclusive"):
                monkeypatch.setattr(owner, name, original)
                action()
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, name, call_after_action)

    return schedule_action
