"""The measurements for which a clinic can choose the unit that forms preselect."""

from dataclasses import dataclass

from diseases import list_diseases
from diseases.fields import Number

DURATION_UNITS = frozenset({"days", "weeks"})  # these vary by patient, not by clinic


@dataclass(frozen=True)
class UnitGroup:
    """Fields with the same units and conversions, such as the three glucose measurements."""

    fields: tuple[Number, ...]

    @property
    def unit_names(self) -> list[str]:
        return [unit.name for unit in self.fields[0].units]


def list_unit_fields() -> dict[str, Number]:
    """Return the built-in fields that have a choice of units, by name."""
    return {
        field.name: field
        for disease in list_diseases()
        for field in disease.fields
        if isinstance(field, Number)
        and not field.is_custom
        and len(field.units) > 1
        and field.unit.name not in DURATION_UNITS
    }


def list_unit_groups() -> list[UnitGroup]:
    groups: dict[object, list[Number]] = {}
    for field in list_unit_fields().values():
        conversions = tuple((unit.name, unit.factor) for unit in field.units)
        groups.setdefault(conversions, []).append(field)
    return [UnitGroup(tuple(fields)) for fields in groups.values()]
