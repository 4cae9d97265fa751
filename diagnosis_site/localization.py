"""Renders the `Message`s of `diseases`, which cannot import Django, in the active language."""

from dataclasses import dataclass

from django.utils import translation
from django.utils.formats import get_format

from diagnosis_site.languages.formats import is_english_active


@dataclass(frozen=True)
class ActiveCatalog:
    """Implements `diseases.messages.Catalog` with Django's catalogs for the active `language`."""

    language: str

    gettext = staticmethod(translation.gettext)
    pgettext = staticmethod(translation.pgettext)
    ngettext = staticmethod(translation.ngettext)

    def localize_number(self, number: str) -> str:
        """Return the English-formatted `number` with the separators of `language`."""
        separators = {
            ord("."): get_format("DECIMAL_SEPARATOR", self.language),
            ord(","): get_format("THOUSAND_SEPARATOR", self.language),
        }
        return number.translate(separators)


def get_active_catalog() -> ActiveCatalog | None:
    """Return the catalog of the active language, or None for English, which needs none."""
    if is_english_active() or not (language := translation.get_language()):
        return None
    return ActiveCatalog(language)


def translate_text(text: str) -> str:
    """Return the `Message` `text` in the active language. A plain `str` is returned unchanged."""
    render = getattr(text, "render", None)
    return render(catalog) if render and (catalog := get_active_catalog()) else text
