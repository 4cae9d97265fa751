"""The URL converter `<disease:NAME>`, which passes a `Disease` to the view."""

from diseases import get_disease, list_disease_keys
from diseases.definition import Disease


class DiseaseConverter:
    regex = "[a-z0-9_]+"

    def to_python(self, key: str) -> Disease:
        if key not in list_disease_keys():
            raise ValueError(key)
        return get_disease(key)

    def to_url(self, disease: Disease | str) -> str:
        return disease if isinstance(disease, str) else disease.key
