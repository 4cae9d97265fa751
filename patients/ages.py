"""Age from a date of birth."""

from datetime import date


def compute_age(birth_date: date, on_date: date) -> int:
    """Return the number of completed years from `birth_date` to `on_date`."""
    is_before_birthday = (on_date.month, on_date.day) < (birth_date.month, birth_date.day)
    return on_date.year - birth_date.year - int(is_before_birthday)
