"""The names of the risk bands in the active language."""

from django.utils.translation import gettext_lazy, pgettext_lazy

BAND_NAMES = {
    None: gettext_lazy("No band"),
    "low": pgettext_lazy("risk band", "Low"),
    "intermediate": pgettext_lazy("risk band", "Intermediate"),
    "high": pgettext_lazy("risk band", "High"),
    "urgent": pgettext_lazy("risk band", "Urgent"),
}
BAND_LABELS = BAND_NAMES | {
    "low": gettext_lazy("Low risk"),
    "intermediate": gettext_lazy("Intermediate risk"),
    "high": gettext_lazy("High risk"),
}


def get_band_name(band: str | None) -> str:
    """Return the short name of `band`, such as "Low". A blank `band` is "No band"."""
    return str(BAND_NAMES[band or None])
