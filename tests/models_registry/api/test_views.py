import pytest

from models_registry.models import TrainingRun
from tests.support.training import (
    FAST_TRAINING_OPTIONS,
    call_and_run_jobs,
    generate_training_rows,
    store_training_rows,
)

ANSWERS = {"age": 30, "sex": "male", "cough": True, "fever": True}
ANSWERS |= {"weight_loss": False, "night_sweats": False}


@pytest.fixture
def client(create_api_client):
    store_training_rows("tb", *generate_training_rows())
    return create_api_client("admin")


def post_assessment(client):
    return client.post("/api/v1/assessments", {"disease": "tb", "answers": ANSWERS}).json()


def post_run(client, path="/api/v1/training-runs", jobs=None, **body):
    response = call_and_run_jobs(lambda: client.post(path, body), max_jobs=jobs)
    assert response.status_code == 202, response.content
    assert response.json()["status"] == "queued"
    return client.get(response["Location"]).json()


@pytest.mark.slow
def test_model_api_train_activate_and_roll_back_switches_served_model(client):
    starter = post_assessment(client)["model"]["id"]
    run = post_run(
        client,
        disease="tb",
        methods=["additive", "c45"],
        source="hospital",
        **FAST_TRAINING_OPTIONS,
    )
    assert (run["status"], run["progress"], len(run["models"])) == ("succeeded", 1, 2)
    assert post_assessment(client)["model"]["id"] == starter

    [tree] = [
        entry["model"] for entry in run["leaderboard"]["entries"] if entry.get("method") == "c45"
    ]
    url = f"/api/v1/models/{tree}"
    failed_ids = {check["id"] for check in client.get(url).json()["checks"] if not check["passed"]}
    response = client.post(f"{url}/activate", {"reason": "Try it"})
    assert response.status_code == 409
    assert {error["code"] for error in response.json()["errors"]} == failed_ids >= {"sample_size"}
    assert client.post(f"{url}/activate", {"reason": " ", "override": True}).status_code == 400
    assert client.post(f"{url}/activate", {"reason": "Pilot", "override": True}).json()["is_live"]

    result = post_assessment(client)
    assert result["model"]["id"] == tree
    assert result["interval"][0] < result["probability"] < result["interval"][1]
    assert "approximate" in [note["code"] for note in result["notes"]]
    assert client.get(f"/api/v1/assessments/{result['id']}/replay").json()["result"] == "same"
    assert len(client.get(f"{url}/report").json()["charts"]) == 4
    assert "despite a failed check" in client.get(f"{url}/label").json()["warnings"][0]

    assert client.post(f"{url}/rollback").json()["id"] == starter
    assert client.post(f"{url}/rollback").status_code == 409
    assert post_assessment(client)["model"]["id"] == starter
    history = client.get("/api/v1/activations?disease=tb").json()["results"]
    assert [(row["model"], row["created_by"], row["is_rollback"]) for row in history] == [
        (starter, "tests", True),
        (tree, "tests", False),
        (starter, None, False),
    ]
    assert {check["id"] for check in history[1]["overridden"]} == failed_ids
    assert len(client.get("/api/v1/models?disease=tb").json()["results"]) == 3


@pytest.mark.slow
def test_repeat_endpoint_cancelled_run_reuses_dataset(client):
    run = post_run(client, jobs=3, disease="tb", **FAST_TRAINING_OPTIONS)
    assert (run["status"], run["message"]) == ("running", "Fitted 2 of 6 models")
    assert 0 < run["progress"] < 1
    url = f"/api/v1/training-runs/{run['id']}"
    assert client.post(f"{url}/cancel").json()["status"] == "cancelled"

    repeated = post_run(client, f"{url}/repeat")
    assert repeated["dataset"]["id"] == run["dataset"]["id"]
    assert client.post(f"/api/v1/training-runs/{repeated['id']}/cancel").status_code == 409
    runs = client.get("/api/v1/training-runs").json()["results"]
    assert [(row["status"], len(row["models"])) for row in runs] == [
        ("succeeded", 1),
        ("cancelled", 0),
    ]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"disease": "gout"}, "disease"),
        ({"methods": ["magic"]}, "methods"),
        ({"methods": []}, "methods"),
        ({"methods": "additive"}, "methods"),
        ({"source": "elsewhere"}, "source"),
        ({"source": "public"}, "source"),
        ({"samplng": "case_control"}, "samplng"),
        ({"folds": 1}, "folds"),
        ({"inputs": ["danger_signs"]}, "inputs"),
        ({"validation": "separate"}, "validation"),
        ({"validation": "date"}, "validation"),
    ],
)
def test_training_endpoint_invalid_body_returns_400(client, body, field):
    response = client.post("/api/v1/training-runs", {"disease": "tb"} | body)
    assert (response.status_code, response.json()["errors"][0]["field"]) == (400, field)
    assert not TrainingRun.objects.exists()


@pytest.mark.slow
def test_policy_prevalence_case_control_model_applies_until_recalibration(client):
    def assess_at_prevalence(prevalence):
        response = client.patch(
            "/api/v1/policies/tb", {"prevalence": prevalence, "reason": "Audit"}
        )
        assert response.json()["prevalence"] == prevalence
        return post_assessment(client)["probability"]

    assert assess_at_prevalence(0.05) < assess_at_prevalence(0.3)
    [model] = post_run(client, "/api/v1/recalibrations", disease="tb", **FAST_TRAINING_OPTIONS)[
        "models"
    ]
    card = client.post(f"/api/v1/models/{model}/activate", {"reason": "Local"}).json()["card"]
    assert (card["recalibrated"], card["sources"]) == (True, ["hospital", "public"])
    response = client.patch("/api/v1/policies/tb", {"prevalence": 0.05, "reason": "Audit"})
    assert [error["code"] for error in response.json()["errors"]] == ["local_model"]


@pytest.mark.parametrize(
    "change", [{"prevalence": None}, {"prevalence": 10}, {"high_from": 0.01}, {"high_from": "NaN"}]
)
def test_policy_endpoint_invalid_value_keeps_policy(create_api_client, change):
    client = create_api_client("admin")
    before = client.get("/api/v1/policies/tb").json()
    response = client.patch("/api/v1/policies/tb", change | {"reason": "Why not"})
    assert (response.status_code, response.json()["errors"][0]["field"]) == (400, *change)
    assert client.get("/api/v1/policies/tb").json() == before


def test_schedule_endpoint_put_get_delete_round_trips(create_api_client):
    client, url = create_api_client("admin"), "/api/v1/schedules/heart"
    assert client.put(url, {"every_days": 0}).status_code == 400
    client.put(url, {"every_days": 7, "methods": ["logistic"]})
    assert client.get(url).json()["settings"]["methods"] == ["logistic"]
    assert (client.delete(url).status_code, client.get(url).status_code) == (204, 404)


@pytest.mark.parametrize("role", ["doctor", "integration"])
def test_registry_api_non_admin_write_returns_403(create_api_client, role):
    client = create_api_client(role)
    model = post_assessment(client)["model"]["id"]
    assert client.post("/api/v1/training-runs", {"disease": "tb"}).status_code == 403
    assert client.post(f"/api/v1/models/{model}/activate", {"reason": "x"}).status_code == 403
    assert client.get(f"/api/v1/models/{model}/label").status_code == 200
    assert client.get("/api/v1/methods").json()[0]["name"] == "additive"
