"""The registry of disease definitions. A new disease requires one entry here."""

from collections.abc import Iterable, Mapping
from contextvars import ContextVar

from diseases.custom_fields import CustomFieldSpec, extend_disease
from diseases.definition import Disease
from diseases.diabetes import DIABETES
from diseases.heart import HEART
from diseases.tb import TB

_DISEASES = {disease.key: disease for disease in (TB, DIABETES, HEART)}
# A thread keeps the definitions that it last set, so that they cannot change during its request.
# A thread that has set none reads the latest of its process.
_latest_diseases = dict(_DISEASES)
_thread_diseases = ContextVar("diseases", default=_latest_diseases)


def get_disease(disease_key: str) -> Disease:
    """Return the disease `disease_key`, with its custom fields, or raise `KeyError`."""
    return _thread_diseases.get()[disease_key]


def list_diseases() -> list[Disease]:
    return [get_disease(key) for key in _DISEASES]


def list_disease_keys() -> list[str]:
    return list(_DISEASES)


def list_built_in_diseases() -> list[Disease]:
    """Return the definitions without custom fields."""
    return list(_DISEASES.values())


def set_custom_fields(specs_by_key: Mapping[str, Iterable[CustomFieldSpec]]) -> None:
    """Replace the custom fields of every disease with `specs_by_key`."""
    definitions = {
        key: extend_disease(disease, tuple(specs_by_key.get(key, ())))
        for key, disease in _DISEASES.items()
    }
    _latest_diseases.update(definitions)
    _thread_diseases.set(definitions)
