"""Reading environment variables. An empty variable is treated as unset."""

from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import environ
import tzlocal
from django.core.exceptions import ImproperlyConfigured

_env = environ.FileAwareEnv()  # NAME_FILE names a file that holds the value of NAME


def read_string(name: str, default: str = "") -> str:
    # Not `_env.str`, which takes a secret that starts with $ for the name of another variable.
    return _env.ENVIRON.get(name, "").strip() or default


def read_number[Number: (int, float)](name: str, default: Number, *, minimum: Number) -> Number:
    """Return the variable `name` as the type of `default`. Raise if it is below `minimum`."""
    try:
        value = type(default)(read_string(name) or default)
        if minimum <= value < float("inf"):
            return value
    except ValueError:
        pass
    expected_type = "a whole number" if isinstance(default, int) else "a number"
    raise ImproperlyConfigured(f"{name} must be {expected_type}, {minimum:g} or more")


def get_machine_time_zone() -> str:
    """Return the IANA name of this machine's time zone."""
    with suppress(LookupError):  # the machine's settings conflict
        name = tzlocal.get_localzone_name() or "UTC"
        # `TZ` or a copied /etc/localtime can set an offset without naming a zone.
        local_now = datetime.now().astimezone()
        if local_now.astimezone(ZoneInfo(name)).utcoffset() == local_now.utcoffset():
            return name
    raise ImproperlyConfigured(
        "this machine's time zone has no clear name: set PRETEST_TIME_ZONE, such as Asia/Kolkata"
    )
