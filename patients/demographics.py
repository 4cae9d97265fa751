"""Comparison of sex and age, to detect a record number used for a different patient."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from django.utils import timezone
from django.utils.translation import ngettext, pgettext_lazy

# Ages are stated in whole years, and are often estimated.
AGE_TOLERANCE_YEARS = 3
DAYS_PER_YEAR = 365.2425
SEX_PHRASES = {
    "female": pgettext_lazy("a patient’s sex", "female"),
    "male": pgettext_lazy("a patient’s sex", "male"),
}


@dataclass(frozen=True)
class Demographics:
    """A patient's sex and year of birth. None means unknown."""

    sex: str | None = None
    birth_year: float | None = None  # fractional, and estimated unless it is from a birth date

    @classmethod
    def from_answers(cls, answers: Mapping[str, Any], date: datetime.date | None) -> Self:
        """Read `answers`, as entered at a visit on `date`. An age without a date is ignored."""
        age = answers.get("age")
        age = age["value"] if isinstance(age, dict) else age
        birth_year = None if age is None or date is None else convert_to_years(date) - age - 0.5
        return cls(answers.get("sex"), birth_year)

    def fill_from(self, fallback: Demographics) -> Demographics:
        """Return a copy whose unknown values are taken from `fallback`."""
        return Demographics(self.sex or fallback.sex, self.birth_year or fallback.birth_year)

    def conflicts_with(self, other: Demographics) -> bool:
        if self.sex and other.sex and self.sex != other.sex:
            return True
        if self.birth_year is None or other.birth_year is None:
            return False
        return abs(self.birth_year - other.birth_year) > AGE_TOLERANCE_YEARS + 0.01

    def describe(self) -> str:
        """Return text such as "female, about 25 years old"."""
        parts = [str(SEX_PHRASES.get(self.sex, self.sex))] if self.sex else []
        if self.birth_year is not None:
            age = int(convert_to_years(timezone.localdate()) - self.birth_year)
            phrase = ngettext("about %(age)s year old", "about %(age)s years old", abs(age))
            parts.append(phrase % {"age": age})
        return ", ".join(parts)


def convert_to_years(date: datetime.date) -> float:
    """Return `date` as a fractional year."""
    return date.toordinal() / DAYS_PER_YEAR + 1
