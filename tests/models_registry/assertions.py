import pytest

from diagnosis_site.exceptions import ServiceError


def raises_error_code(code, match=None):
    """Return a context manager that expects a `ServiceError` whose only error code is `code`."""
    return pytest.raises(
        ServiceError, match=match, check=lambda error: [row.code for row in error.errors] == [code]
    )
