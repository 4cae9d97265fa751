"""Fields that a site defines, and their addition to a built-in disease definition."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from diseases.definition import Disease
from diseases.fields import Choice, Direction, Field, Number, Option, Section, Unit, YesNo
from diseases.messages import mark_text as _

SECTION_TITLE = _("Local questions")
MAX_MAGNITUDE = 1e9  # the bound of a number that has no minimum or maximum


@dataclass(frozen=True, kw_only=True)
class CustomFieldSpec:
    """The definition of a custom field. `kind` is "number", "yes_no" or "choice".

    For a choice, `direction` 1 means that `choices` ascend in risk, and -1 that they descend.
    """

    name: str
    label: str
    kind: str
    unit: str = ""
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[str, ...] = ()
    direction: Direction = 0
    is_retired: bool = False

    def build_field(self) -> Field:
        """Return the field. It is confidential, because its answer could reveal HIV status."""
        common: dict[str, Any] = {
            "name": self.name,
            "label": self.label,
            "confidential": True,
            "is_custom": True,
            "is_retired": self.is_retired,
        }
        if self.kind == "number":
            low = -MAX_MAGNITUDE if self.minimum is None else self.minimum
            high = MAX_MAGNITUDE if self.maximum is None else self.maximum
            return Number(**common, units=(Unit(self.unit, low, high),), direction=self.direction)
        if self.kind == "choice":
            options = tuple(Option(choice, choice) for choice in self.choices)
            order = (self.choices[:: self.direction],) if self.direction else ()
            return Choice(**common, options=options, order=order)
        return YesNo(**common, direction=self.direction)


@lru_cache(maxsize=32)
def extend_disease(disease: Disease, specs: tuple[CustomFieldSpec, ...]) -> Disease:
    """Return `disease` with the fields of `specs` in a last section.

    Equal arguments return the same object, so caches keyed by a `Disease` stay valid.
    """
    if not specs:
        return disease
    section = Section(SECTION_TITLE, tuple(spec.build_field() for spec in specs))
    return replace(disease, sections=(*disease.sections, section))
