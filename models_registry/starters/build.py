"""Train the starter models on the public cohorts, and write their files."""

import json
from pathlib import Path

import numpy as np

from diseases.definition import Disease
from diseases.fields import Choice
from models_registry.features import build_features
from models_registry.learning import rf_cl
from models_registry.learning.methods.registry import DEFAULT_METHOD
from models_registry.learning.profile import build_profile
from models_registry.learning.validation.membership import build_bloom_filter
from models_registry.model_card import PUBLISHED_SOURCE, ModelCard
from models_registry.serialization import encode_model_json, serialize_model
from models_registry.starters import FORMAT_VERSION, STARTERS_DIRECTORY, Starter
from models_registry.starters.protocols import (
    fit_cohort,
    list_protocols,
    validate_by_refitting,
    validate_published_equation,
)
from patients.cohorts import Cohort, get_cohort_inputs
from patients.cohorts.public import FILES, read_cohort

RF_CL_AGE_RANGE = (30, 80)
RF_CL_PATIENT_COUNT = 41_177
RF_CL_CREDIT = "Winther et al., J Am Coll Cardiol 2020;76:2421, as in the ESC’s 2024 guideline."


def build_starters(
    data_directory: Path, directory: Path = STARTERS_DIRECTORY
) -> dict[Path, Starter]:
    """Build all starters from `data_directory`, and only then write them to `directory`."""
    cohorts = {key: read_cohort(key, data_directory) for key in FILES}
    starters = {
        directory / "tb.json": build_starter(cohorts["tb"]),
        directory / "diabetes.json": build_starter(cohorts["diabetes"]),
        directory / "heart.json": build_rf_cl_starter(cohorts["heart"]),
        directory / "heart-uci.json": build_starter(cohorts["heart"]),
    }
    directory.mkdir(parents=True, exist_ok=True)
    for path, starter in starters.items():
        path.write_text(_serialize_starter(starter), encoding="utf-8")
    return starters


def build_starter(cohort: Cohort) -> Starter:
    """Train the default model on all of `cohort`, and validate it by refitting."""
    disease, inputs, y = cohort.disease, get_cohort_inputs(cohort.disease), cohort.outcome
    X, features = cohort.answers.get_matrix(inputs), build_features(disease, inputs)
    estimator = fit_cohort(cohort, np.arange(len(y)))
    card = ModelCard(
        outcome=disease.outcome,
        population=cohort.population,
        sampling=cohort.sampling,
        prevalence=float(y.mean()),
        patients=len(y),
        cases=int(y.sum()),
        required=[name for name in disease.required if name in inputs],
        sources=["public"],
        credits=[cohort.credit],
    )
    return Starter(
        method=DEFAULT_METHOD,
        package=serialize_model(estimator.build_predictor(X, y)),
        card=card,
        validation=validate_by_refitting(cohort, list_protocols(cohort)),
        profile=build_profile(X, features),
        sketch=build_bloom_filter(X, features),
    )


def build_rf_cl_starter(cohort: Cohort) -> Starter:
    """Serialize the published RF-CL equation, and validate it on `cohort`."""
    disease = cohort.disease
    predictor = create_rf_cl_predictor(disease)
    card = ModelCard(
        outcome=disease.outcome,
        population=disease.population,
        sampling="cohort",
        prevalence=None,
        patients=RF_CL_PATIENT_COUNT,
        cases=None,
        required=list(disease.required),
        sources=[PUBLISHED_SOURCE],
        credits=[RF_CL_CREDIT],
    )
    validation = validate_published_equation(cohort, predictor)
    return Starter(
        rf_cl.METHOD, serialize_model(predictor), card, validation, profile={}, sketch=""
    )


def create_rf_cl_predictor(disease: Disease) -> rf_cl.RfClPredictor:
    """Return RF-CL for the fields of `disease`. Only age has a narrower range than its field."""
    fields = disease.fields
    sex, chest_pain = fields["sex"], fields["chest_pain_type"]
    assert isinstance(sex, Choice)
    assert isinstance(chest_pain, Choice)
    columns = [fields.column[name] for name in rf_cl.INPUTS]
    low, high = fields.low[columns, 0], fields.high[columns, 0]
    ranges = np.array([low, high])
    ranges[:, rf_cl.INPUTS.index("age")] = RF_CL_AGE_RANGE
    encoding = rf_cl.Encoding(
        male_index=sex.words.index("male"),
        typical_index=chest_pain.words.index("typical"),
        atypical_index=chest_pain.words.index("atypical"),
    )
    features = build_features(disease, rf_cl.INPUTS)
    return rf_cl.RfClPredictor(features, ranges, encoding, rf_cl.Coefficients())


def _serialize_starter(starter: Starter) -> str:
    """Return the JSON of `starter`, with metadata indented and each array section on one line."""
    sections = {
        "format": json.dumps(FORMAT_VERSION),
        "method": json.dumps(starter.method),
        "card": json.dumps(starter.card.to_json(), indent=2),
        "validation": json.dumps(starter.validation, indent=2, allow_nan=False),
        "sha256": json.dumps(starter.package.sha256),
        "model": starter.package.content.decode(),
        "reference": encode_model_json(starter.package.reference).decode(),
        "profile": encode_model_json(starter.profile).decode(),
        "sketch": json.dumps(starter.sketch),
    }
    body = ",\n".join(f'"{name}": {text}' for name, text in sections.items())
    return "{\n  " + body.replace("\n", "\n  ") + "\n}\n"
