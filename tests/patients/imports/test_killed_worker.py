"""Recovery of a commit from a worker crash, on the embedded broker or on `REDIS_URL`."""

from tests.support.site import wait_until
from tests.support.workload import AdminApiClient

ROW_COUNT = 40_000


def test_commit_worker_killed_hides_rows_and_resumes(site):
    def count_rows(table):
        return site.run_query(f"SELECT COUNT(*) FROM patients_{table}")[0][0]

    site.start()
    admin = AdminApiClient(site)
    rows = (
        f"P{index},{20 + index % 60},{index % 2},{index % 2 and index % 3 > 0}\n"
        for index in range(ROW_COUNT)
    )
    path = admin.start_import("tb", ("patient,age,cough,outcome\n" + "".join(rows)).encode())
    wait_until(lambda: count_rows("visit"), interval=0.02)
    site.kill("worker")

    assert 0 < count_rows("visit") < ROW_COUNT
    assert admin.get(path)["status"] == "committing"
    assert admin.get("/patients")["results"] == []

    assert admin.wait_for_status(path, "committed", 180)["preview"]["new_records"] == ROW_COUNT
    assert [count_rows(table) for table in ("patient", "visit", "revision", "outcome")] == [
        ROW_COUNT
    ] * 4
    assert admin.get("/patients")["results"]
