import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from diagnosis_site.accounts.models import User
from diagnosis_site.jobs.runner import run_jobs_inline
from patients.cohorts.public_files import FILES
from patients.imports.cohorts import import_cohort
from patients.models import Outcome, Visit
from tests.support.files import run_command

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


@pytest.fixture
def served_directory(reference_dir, tmp_path, monkeypatch):
    """Serve the heart files from a local HTTP server, and yield the served directory."""
    directory = tmp_path / "published"
    (directory / "heart").mkdir(parents=True)
    for file in FILES["heart"]:
        shutil.copyfile(reference_dir / "data" / file.path, directory / file.path)
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        local_files = tuple(file._replace(url=f"{url}/{file.path}") for file in FILES["heart"])
        monkeypatch.setitem(FILES, "heart", local_files)
        monkeypatch.setenv("PRETEST_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield directory
        server.shutdown()


def test_data_load_twice_stores_cohort_once(served_directory):
    assert "heart (public): 920 new" in run_command("data", "load", "--disease", "heart").stdout
    assert (
        "0 new records, 0 revised, 920" in run_command("data", "load", "--disease", "heart").stdout
    )
    assert Outcome.objects.filter(result=True, visit__source="public").count() == 509


def test_data_load_with_corrupt_or_missing_file_stores_nothing(served_directory):
    (last_path := served_directory / FILES["heart"][-1].path).write_text("changed")
    assert "its checksum differs" in run_command("data", "load", "--disease", "heart").stderr
    last_path.unlink()
    assert "--from" in run_command("data", "load", "--disease", "heart").stderr
    assert not Visit.objects.exists()


def test_data_load_from_directory_stores_every_cohort(reference_dir):
    output = run_command("data", "load", "--from", reference_dir / "data")
    assert output.ok, output.stderr
    public = Visit.objects.visible().filter(source="public")
    counts = {key: public.filter(disease=key).count() for key in FILES}
    assert counts == {"tb": 1794, "diabetes": 29_734, "heart": 920}


def test_data_load_after_smaller_earlier_cohort_stores_each_patient_once(
    public_cohorts, reference_dir
):
    cohort = public_cohorts["tb"]
    earlier = cohort.take(np.flatnonzero(cohort.site == "Kharitode")[::5])
    earlier.answers.entered[:, cohort.disease.fields.column["past_tb"]] = np.nan
    with run_jobs_inline():
        user = User.objects.get_command_line_user()
        import_cohort(user=user, cohort=earlier, source="public", name="Public cohort")
    assert Visit.objects.visible().count() == len(earlier.outcome)
    assert run_command("data", "load", "--disease", "tb", "--from", reference_dir / "data").ok
    assert Visit.objects.visible().count() == 1794
