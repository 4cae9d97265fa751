import base64
import hashlib
import json
import pickle
import pickletools
import zlib
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from zipfile import ZipFile

import numpy as np
import pytest

from models_registry.learning.calibration.fitting import CalibratedPredictorBuilder
from models_registry.learning.features import Feature
from models_registry.learning.methods.registry import AUTO_METHOD, DEFAULT_METHOD, METHODS
from models_registry.learning.predictor import Explanation
from models_registry.learning.rules.conditions import Condition
from models_registry.learning.rules.rulebook import CountedRule, RuleBook
from models_registry.serialization import (
    ModelLoadError,
    SerializedModel,
    deserialize_model,
    pickling,
    serialize_model,
)
from models_registry.serialization.stored_names import PACKAGE, STORED_CLASSES
from tests.models_registry.learning.methods.examples import (
    CLINIC_FEATURES,
    FAST_OPTIONS,
    generate_clinic_data,
)
from tests.support.patients import load_starter

RELEASE_BACKUP = Path(__file__).parents[1] / "stored_sites/0.1.0-full.zip"
# A run stores the method that `auto` selects, never `auto` itself.
JOBLIB_METHODS = sorted(METHODS.keys() - {DEFAULT_METHOD, AUTO_METHOD})


@dataclass
class StubPredictor:
    """A minimal predictor without a JSON format."""

    features: tuple = (Feature("a"), Feature("always_unknown"))
    ranges: tuple = ((0, np.nan), (9, np.nan))

    def predict_log_odds(self, X):
        return 2 * np.nansum(X, axis=1)


@pytest.fixture
def starter_model():
    return load_starter("tb").package


def replace_content(serialized, content):
    return replace(serialized, content=content, sha256=hashlib.sha256(content).hexdigest())


@cache
def read_released_models():
    """Return the joblib models that release 0.1.0 stored, keyed by method."""
    with ZipFile(RELEASE_BACKUP) as archive:
        lines = archive.read("tables/models_registry_modelversion.jsonl").splitlines()
    columns, *values = map(json.loads, lines)
    rows = (dict(zip(columns, row, strict=True)) for row in values)
    return {
        row["method"]: SerializedModel(
            "joblib", base64.b64decode(row["content"]), row["sha256"], json.loads(row["reference"])
        )
        for row in rows
        if row["format"] == "joblib"
    }


def list_pickled_strings(content):
    return [arg for _, arg, _ in pickletools.genops(zlib.decompress(content)) if type(arg) is str]


def test_serialize_model_additive_gives_identical_json(starter_model):
    serialized = serialize_model(deserialize_model(starter_model))
    assert serialized.format == "json"
    assert (serialized.content, serialized.sha256) == (starter_model.content, starter_model.sha256)
    assert serialized.reference["inputs"] == starter_model.reference["inputs"]


@pytest.mark.slow
@pytest.mark.parametrize("name", JOBLIB_METHODS)
def test_serialize_model_any_method_has_stored_names_and_round_trips(name):
    method = METHODS[name]
    method = replace(method, options={**method.options, **FAST_OPTIONS.get(name, {})})
    X, y = generate_clinic_data(150, unknown_fraction=0.05)
    build_estimator, groups = partial(method.build_estimator, CLINIC_FEATURES, 0), np.arange(150)
    builder = CalibratedPredictorBuilder(build_estimator, CLINIC_FEATURES, X, y, groups, groups, 0)
    predictor = builder.build_predictor()
    selected_rules = predictor.rules.select_rules(X)
    restored = deserialize_model(serialize_model(predictor))
    np.testing.assert_array_equal(restored.rules.select_rules(X), selected_rules)
    np.testing.assert_allclose(restored.explain(X[:5]).high, predictor.explain(X[:5]).high)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(read_released_models()))
def test_deserialize_model_from_release_matches_reference_and_reserializes(name):
    released = read_released_models()[name]
    X = np.array(released.reference["inputs"], dtype=float)
    predictor = deserialize_model(serialize_model(deserialize_model(released)))
    assert predictor.explain(X).log_odds == pytest.approx(released.reference["log_odds"], abs=1e-9)
    estimator = predictor.calibrated_model.model.estimator
    expected_parameters = METHODS[name].build_estimator(predictor.features, 0).get_params()
    assert estimator.get_params().keys() == expected_parameters.keys()


def test_dump_predictor_writes_stored_names_and_omits_cached_values():
    rulebook = RuleBook((CountedRule((Condition(0, "==", 1),), 30, 10),), 100, 100)
    rulebook.select_rules(np.ones((1, 1)))
    strings = set(list_pickled_strings(pickling.dump_predictor(rulebook)))
    assert strings == {
        *("models_registry.learning.rulebook", "RuleBook", "rules", "cases", "controls"),
        *("CountedRule", "conditions", "asked"),
        *("models_registry.learning.rules", "Condition", "=="),
    }


def test_load_predictor_cached_values_from_release_are_discarded():
    state = {"rules": (), "cases": 3, "controls": 4, "_plan": [], "likelihood_ratios": [9]}
    empty_instance = b"cmodels_registry.learning.rulebook\nRuleBook\n)" + pickle.NEWOBJ
    stream = empty_instance + pickle.dumps(state, 0)[:-1] + pickle.BUILD + pickle.STOP
    assert vars(pickling.load_predictor(zlib.compress(stream))) == vars(RuleBook((), 3, 4))


def test_dump_predictor_unlisted_class_raises_pickling_error():
    with pytest.raises(pickle.PicklingError, match="Explanation"):
        pickling.dump_predictor(Explanation(*np.zeros((6, 1))))


def test_dump_predictor_unlisted_attribute_raises_pickling_error():
    estimator = METHODS["logistic"].build_estimator(None, 0)
    estimator.unlisted_ = 1
    with pytest.raises(pickle.PicklingError, match="unlisted_"):
        pickling.dump_predictor(estimator)


def test_dump_predictor_reordered_named_tuple_raises_pickling_error(monkeypatch):
    monkeypatch.setattr(Condition, "_fields", ("op", "column", "value"))
    with pytest.raises(pickle.PicklingError, match="Condition"):
        pickling.dump_predictor(Condition(0, "==", 1))


def test_stored_classes_resolve_and_have_unique_stored_names():
    assert len({entry.stored_path for entry in STORED_CLASSES}) == len(STORED_CLASSES)
    for entry in STORED_CLASSES:
        assert isinstance(resolve_name(f"{PACKAGE}.{entry.path}"), type)
        assert len(set(entry.stored_names.values())) == len(entry.attributes.split())


def test_deserialize_model_wrong_checksum_raises_before_unpickling(monkeypatch):
    serialized = serialize_model(StubPredictor())
    monkeypatch.setattr(pickling, "load_predictor", lambda _: pytest.fail("unpickled"))
    with pytest.raises(ModelLoadError, match="checksum"):
        deserialize_model(replace(serialized, content=serialized.content + b" "))


@pytest.mark.parametrize("log_odds", [0.0, np.nan])
def test_deserialize_model_changed_predictions_raises_model_load_error(monkeypatch, log_odds):
    serialized = serialize_model(StubPredictor())
    monkeypatch.setattr(StubPredictor, "predict_log_odds", lambda _, X: np.full(len(X), log_odds))
    with pytest.raises(ModelLoadError, match="no longer gives the answers"):
        deserialize_model(serialized)


def test_deserialize_model_newer_json_format_raises_model_load_error(starter_model):
    content = starter_model.content.replace(b'"format":1', b'"format":2')
    with pytest.raises(ModelLoadError, match="format 1, not 2"):
        deserialize_model(replace_content(starter_model, content))


@pytest.mark.parametrize("model_format", ["json", "joblib", "onnx"])
def test_deserialize_model_invalid_content_raises_model_load_error(starter_model, model_format):
    serialized = replace(replace_content(starter_model, b"not a model"), format=model_format)
    with pytest.raises(ModelLoadError, match="cannot be loaded"):
        deserialize_model(serialized)
