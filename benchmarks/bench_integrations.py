"""Benchmark CDS Hooks and FHIR calls that carry a patient's health record."""

import datetime
import time
import uuid
from collections.abc import Iterator

import jwt
import orjson
import requests
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from benchmarks.harness import (
    Metric,
    create_temporary_site,
    scale_size,
)
from benchmarks.http_load import (
    Endpoint,
    compute_p95_ms,
    create_token_header,
)
from benchmarks.inputs import Json
from tests.support.site import (
    Site,
    parse_hidden_fields,
)

OBSERVATION_COUNT, REQUEST_COUNT = 50, 100
ISSUER = "https://records.example.org"
# BMI, systolic pressure, fasting glucose, and two that no form reads.
OBSERVATION_VALUES = (
    ("39156-5", 36, "kg/m2"),
    ("8480-6", 142, "mm[Hg]"),
    ("1558-6", 112, "mg/dL"),
    ("2947-0", 140, "mmol/L"),
    ("718-7", 13, "g/dL"),
)


def collect_metrics() -> Iterator[Metric]:
    with create_temporary_site(PRETEST_WEB_PROCESSES="2") as site:
        site.start("web")
        with site.create_first_admin() as browser:
            private_key = _register_cds_client(site, browser)
        yield from _measure_integrations(site, create_token_header(site), private_key)


def _measure_integrations(
    site: Site, token: dict[str, str], private_key: ec.EllipticCurvePrivateKey
) -> Iterator[Metric]:
    size = scale_size(OBSERVATION_COUNT)
    patient, observations = _build_health_record(size)
    hook_request = {
        "hook": "patient-view",
        "hookInstance": str(uuid.uuid4()),
        "context": {"userId": "Practitioner/1", "patientId": "1"},
        "prefetch": {
            "patient": patient,
            "observations": _build_bundle(observations),
            "conditions": None,
        },
    }
    hook = Endpoint(site.port, "/cds-services/diabetes", [orjson.dumps(hook_request)])
    jwt_headers = [
        _build_jwt_header(private_key, site.url + hook.path) for _ in range(REQUEST_COUNT)
    ]
    label = f"CDS Hooks call with a JWT and {size} observations, 95th percentile"
    yield Metric(label, _measure_latency(hook, jwt_headers), "ms")
    body = orjson.dumps(_build_bundle([patient, *observations]))
    fhir = Endpoint(site.port, "/fhir/Questionnaire/diabetes/$assess", [body], 201)
    label = f"FHIR assessment from {size} observations, 95th percentile"
    yield Metric(label, _measure_latency(fhir, [token] * REQUEST_COUNT), "ms")


def _measure_latency(endpoint: Endpoint, headers: list[dict[str, str]]) -> float:
    with endpoint.open_connection() as connection:
        return compute_p95_ms(
            [endpoint.post_body(connection, endpoint.bodies[0], **h) for h in headers]
        )


def _build_health_record(size: int) -> tuple[Json, list[Json]]:
    """Return a Patient whose record produces a card, and `size` monthly Observations."""
    patient = {"resourceType": "Patient", "id": "1", "gender": "male", "birthDate": "1962-05-20"}
    today = datetime.datetime.now(datetime.UTC)
    return patient, [
        {
            "resourceType": "Observation",
            "id": f"{code}-{visit}",
            "status": "final",
            "subject": {"reference": "Patient/1"},
            "effectiveDateTime": today - datetime.timedelta(days=30 * visit),
            "code": {"coding": [{"system": "http://loinc.org", "code": code}]},
            "valueQuantity": {"value": value, "system": "http://unitsofmeasure.org", "code": unit},
        }
        for visit in range(size // len(OBSERVATION_VALUES))
        for code, value, unit in OBSERVATION_VALUES
    ]


def _build_bundle(resources: list[Json]) -> Json:
    entries = [{"resource": resource} for resource in resources]
    return {"resourceType": "Bundle", "type": "collection", "entry": entries}


def _register_cds_client(site: Site, admin: requests.Session) -> ec.EllipticCurvePrivateKey:
    key, url = ec.generate_private_key(ec.SECP384R1()), f"{site.url}/cds-clients"
    public_jwk = ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "1"}
    form = {"name": "Records", "issuer": ISSUER, "key_set": orjson.dumps(public_jwk).decode()}
    admin.post(url, parse_hidden_fields(admin.get(url).text) | form).raise_for_status()
    return key


def _build_jwt_header(private_key: ec.EllipticCurvePrivateKey, audience: str) -> dict[str, str]:
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": audience, "iat": now, "exp": now + 300, "jti": uuid.uuid4().hex}
    token = jwt.encode(claims, jwt.Key.load(private_key, "ES384"), "ES384", {"kid": "1"})
    return {"Authorization": f"Bearer {token}"}
