"""A pseudo-locale, in which text that was never marked for translation stands out.

It replaces the French catalogs. Each extracted message is wrapped in ⟦⟧ and written in full-width
letters, with its placeholders and markup intact, so any ASCII word in the output is unmarked.
"""

import re
import string
import tempfile
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path

from babel.messages.mofile import read_mo
from django.conf import settings
from django.test import override_settings
from django.utils import translation

from scripts.catalogs import (
    PLACEHOLDERS_BY_FLAG,
    compile_catalog,
    create_catalog,
    extract_messages,
    list_forms,
)

PSEUDO_LANGUAGE = "fr"
LIBRARY_PACKAGES = (
    "django.conf",
    "django.contrib.auth",
    "django.contrib.humanize",
    "rest_framework",
)
FULL_WIDTH_LETTERS = {ord(letter): ord(letter) + 0xFEE0 for letter in string.ascii_letters}
MARKUP = r"</?[a-z][^<>]*>|&#?\w+;"
PROTECTED_TEXT = re.compile(
    f"({'|'.join([MARKUP, *(pattern.pattern for pattern in PLACEHOLDERS_BY_FLAG.values())])})"
)
UNIT_SYMBOL = re.compile(r"\b(?:m[gm]?|mmol|mol|[dk]?[gL]|m²|cm|lb|mmHg|Agatston)\b")
TEXT_KEYS = {
    *("next_step", "frequency", "reason", "outcome", "population"),
    *("text", "finding", "source", "label", "hint", "result", "name", "citation"),
}
get_extracted_messages = cache(extract_messages)


@contextmanager
def use_pseudo_locale(*, is_active=True):
    """Give `PSEUDO_LANGUAGE` pseudo-translations, and activate it if `is_active`."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, PSEUDO_LANGUAGE, "LC_MESSAGES", "django.mo")
        path.parent.mkdir(parents=True)
        path.write_bytes(_compile_pseudo_catalog())
        language = PSEUDO_LANGUAGE if is_active else settings.LANGUAGE_CODE
        with override_settings(LOCALE_PATHS=[directory]), translation.override(language):
            yield


def find_unmarked_words(text):
    """Return the ASCII words of `text`."""
    return re.findall(r"[A-Za-z]+", text)


def find_untranslated_words(text):
    """Return the ASCII words of `text`, apart from unit symbols, which no language translates."""
    return find_unmarked_words(UNIT_SYMBOL.sub("", text))


def find_untranslated_texts(english, translated, key=None):
    """Return the texts in the JSON value `translated` that have untranslated words.

    Asserts that every value whose `key` is not in `TEXT_KEYS` equals its counterpart in `english`.
    """
    if isinstance(english, dict):
        assert english.keys() == translated.keys()
        children = [(english[name], translated[name], name) for name in english]
    elif isinstance(english, list):
        children = [(*pair, key) for pair in zip(english, translated, strict=True)]
    elif key in TEXT_KEYS and english:
        return {translated} if find_untranslated_words(translated) else set()
    else:
        assert translated == english
        children = []
    return set().union(*(find_untranslated_texts(*child) for child in children))


def pseudo_translate(english):
    parts = PROTECTED_TEXT.split(english)
    parts[::2] = [part.translate(FULL_WIDTH_LETTERS) for part in parts[::2]]
    return f"⟦{''.join(parts)}⟧"


@cache
def _compile_pseudo_catalog():
    catalog = create_catalog(PSEUDO_LANGUAGE)
    for source in (get_extracted_messages(), *map(_read_library_catalog, LIBRARY_PACKAGES)):
        for message in filter(lambda message: message.id, source):
            forms = tuple(map(pseudo_translate, list_forms(message.id)))
            context = message.context
            catalog.add(
                tuple(message.id) if message.pluralizable else message.id,
                forms if message.pluralizable else forms[0],
                context=context.decode() if isinstance(context, bytes) else context,
            )
    return compile_catalog(catalog)


def _read_library_catalog(package):
    path = files(package) / "locale" / PSEUDO_LANGUAGE / "LC_MESSAGES" / "django.mo"
    with path.open("rb") as file:
        return read_mo(file)
