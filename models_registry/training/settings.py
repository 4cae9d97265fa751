"""The options of a training run, stored as JSON in `TrainingRun` and `Schedule`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diseases.definition import Disease
from models_registry.clinic_selection import resolve_clinic_keys
from models_registry.datasets.selection import RecordSelection
from models_registry.datasets.training_data import MIN_CLASS_COUNT
from models_registry.learning.methods.registry import DEFAULT_METHOD, METHODS, UPDATE_METHOD
from patients.models import Source

RECALIBRATION = "recalibration"  # a pseudo-method that recalibrates the active model
UPDATE = UPDATE_METHOD  # the default method, with its prior centred on the active model
BASE_METHODS = frozenset({UPDATE, RECALIBRATION})  # the methods that need `TrainingRun.base`
METHOD_TITLES = {name: method.title for name, method in METHODS.items()} | {
    UPDATE: "The live model, updated",
    RECALIBRATION: "The live model, recalibrated",
}
VALIDATION_SCHEMES = {
    "kfold": "Repeated stratified folds",
    "5x2": "5x2 cross-validation",
    "bootstrap": "Bootstrap .632+",
    "site": "Each site left out",
    "date": "Earlier records train, the latest quarter tests",
    "separate": "A separate dataset",
}
SAMPLING_DESIGNS = {
    "cohort": "Cohort: everyone who was tested, whatever the result",
    "case_control": "Case-control: cases and controls were picked separately",
}
INTEGER_LIMITS = {
    "folds": (2, 20),
    "repeats": (1, 100),
    "seed": (0, 2**31 - 1),
    "time_limit": (1, 86_400),
}
MAX_POPULATION_LENGTH = 200


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(RecordSelection):
    """Options of a run. `repeats` of None chooses a number by scheme and dataset size.

    Field names are the stored JSON keys: map a renamed field in `from_json` and `to_json`.
    """

    methods: Sequence[str] = (DEFAULT_METHOD,)
    inputs: Sequence[str] = ()  # by default, every usable field
    population: str = ""  # by default, the active model's
    sampling: str = "cohort"
    validation: str = "kfold"
    folds: int = 10
    repeats: int | None = None
    test_source: str = ""
    test_import: str = ""
    seed: int = 0
    time_limit: int = 3600  # seconds

    @classmethod
    def from_input(cls, options: Mapping[str, Any]) -> TrainingSettings:
        """Build settings from the `options` of a form, request or command. Blanks keep defaults."""
        values = {field.name: options.get(field.name) for field in fields(cls)}
        source = options.get("source")
        values["sources"] = [source] if source and isinstance(source, str) else source
        return cls(
            **{
                name: _normalize_value(value)
                for name, value in values.items()
                if value not in (None, "", [])
            }
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> TrainingSettings:
        return cls(**stored)

    def to_json(self) -> dict[str, Any]:
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(self).items()
        }

    def resolve_clinics(self) -> TrainingSettings:
        """Return these settings with explicit `clinics`. A foreign one is a `ServiceError`."""
        return replace(self, clinics=resolve_clinic_keys(self.clinics))

    @property
    def min_class_count(self) -> int:
        return max(MIN_CLASS_COUNT, self.folds if self.validation == "kfold" else 0)

    @property
    def test_selection(self) -> RecordSelection | None:
        """The selection of the external test set, or None with any other validation scheme."""
        if self.validation != "separate":
            return None
        return RecordSelection(
            sources=[self.test_source] if self.test_source else [],
            imports=[self.test_import] if self.test_import else [],
            clinics=self.clinics,
            include_clinical=self.include_clinical,
        )

    def validate(self, disease: Disease) -> None:
        """Raise `ServiceError` with every option that is invalid for `disease`."""
        if errors := [*self._find_choice_errors(disease), *self._find_value_errors()]:
            raise ServiceError(errors[0].detail, errors)

    def _find_choice_errors(self, disease: Disease) -> Iterator[ErrorDetail]:
        for field, values, choices in [
            ("methods", self.methods, METHOD_TITLES),
            ("source", self.sources, Source.values),
            ("test_source", [self.test_source] if self.test_source else [], Source.values),
            ("inputs", self.inputs, disease.predictors),
            ("sampling", [self.sampling], SAMPLING_DESIGNS),
            ("validation", [self.validation], VALIDATION_SCHEMES),
        ]:
            if unknown := [value for value in values if value not in choices]:
                detail = f"{unknown[0][:50]!r} is not known. Choose from: {', '.join(choices)}."
                yield ErrorDetail(field, "invalid_choice", detail)

    def _find_value_errors(self) -> Iterator[ErrorDetail]:
        for name, (minimum, maximum) in INTEGER_LIMITS.items():
            if (value := getattr(self, name)) is not None and not minimum <= value <= maximum:
                detail = f"The {name.replace('_', ' ')} must be from {minimum} to {maximum:,}."
                yield ErrorDetail(name, "out_of_range", detail)
        if len(self.population) > MAX_POPULATION_LENGTH or not self.population.isprintable():
            detail = (
                f"Describe the population in one line of up to {MAX_POPULATION_LENGTH} characters."
            )
            yield ErrorDetail("population", "invalid", detail)
        if (self.validation == "separate") != bool(self.test_source or self.test_import):
            detail = "Validation on a separate dataset goes with a source or an import to test on."
            yield ErrorDetail("validation", "invalid", detail)


def _normalize_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(dict.fromkeys(map(str, value)))
    return value if isinstance(value, int) else str(value)
