"""Updates the translation catalogs from the source, and compiles them. Needs no gettext program.

Usage: python -m scripts.catalogs
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

import django
from babel.messages import Catalog, Message
from babel.messages.extract import extract
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po
from django.conf import settings
from django.utils.translation.template import templatize

ROOT = Path(__file__).resolve().parent.parent
LOCALE_DIRECTORY = ROOT / "locale"
# In the order of the entries: clinical text first.
SOURCE_DIRECTORIES = (
    *("diseases", "assessments", "patients", "models_registry", "diagnosis_site"),
    "templates",
)
TEMPLATE_SUFFIXES = (".html", ".txt")
# Each language has two forms: the first is used where its formula is false.
PLURAL_FORMULAS = {"fr": "(n > 1)", "es": "(n != 1)", "pt": "(n != 1)", "hi": "(n != 1)"}
KEYWORDS = {
    **dict.fromkeys(("_", "gettext", "gettext_lazy", "gettext_noop")),
    **dict.fromkeys(("ngettext", "ngettext_lazy", "mark_plural"), (1, 2)),
    **dict.fromkeys(("pgettext", "pgettext_lazy", "mark_in_context"), ((1, "c"), 2)),
    **dict.fromkeys(("npgettext", "npgettext_lazy"), ((1, "c"), 2, 3)),
}
KEYWORD_CALL = re.compile(rf"\b(?:{'|'.join(KEYWORDS)})\(")
PLACEHOLDERS_BY_FLAG = {
    "python-format": re.compile(r"%\(\w+\)[-#0 +]*\d*(?:\.\d+)?[a-z]|%[sd%]"),
    "python-brace-format": re.compile(r"\{\w*(?::[^{}]*)?\}"),
}
HEADER_COMMENT = """\
# Pretest's messages. They are model-translated and unreviewed: no clinician or
# professional translator has checked them. See docs/languages.md.
#"""
HEADER_DATE = datetime(2027, 1, 8, tzinfo=UTC)  # constant, so that an update is reproducible


def extract_messages() -> Catalog:
    """Return every message in the source, in the order of its files, with no line numbers."""
    template = Catalog()
    for path in _list_source_files():
        source = path.read_text(encoding="utf-8")
        if path.suffix in TEMPLATE_SUFFIXES:
            # Its output is Python tokens, but with the template's indentation.
            source = re.sub(r"(?m)^[ \t]+", "", templatize(source))
        if not KEYWORD_CALL.search(source):
            continue
        location = [(path.relative_to(ROOT).as_posix(), 0)]
        for _, message_id, comments, context in extract(
            "python", BytesIO(source.encode()), KEYWORDS, ["Translators:"], strip_comment_tags=True
        ):
            comment = [" ".join(comments)] if comments else []
            template.add(message_id, locations=location, auto_comments=comment, context=context)
    return template


def get_po_path(language: str) -> Path:
    return LOCALE_DIRECTORY / language / "LC_MESSAGES" / "django.po"


def read_catalog(language: str) -> Catalog:
    with get_po_path(language).open("rb") as file:
        return read_po(file, abort_invalid=True)


def list_forms(text: str | tuple[str, ...] | list[str] | None) -> list[str]:
    """Return the singular and any plural forms in `text`, a `Message.id` or `Message.string`."""
    return [text or ""] if isinstance(text, str | None) else list(text)


def create_catalog(language: str) -> Catalog:
    """Return a catalog of `language` with a header and no entry."""
    catalog = Catalog(
        locale=language,
        header_comment=HEADER_COMMENT,
        project="Pretest",
        version="messages",
        msgid_bugs_address="none",
        creation_date=HEADER_DATE,
        revision_date=HEADER_DATE,
        last_translator="Model-translated and unreviewed",
        language_team="none",
        fuzzy=False,
    )
    catalog.mime_headers = [("Plural-Forms", f"nplurals=2; plural={PLURAL_FORMULAS[language]};")]
    return catalog


def merge_catalog(language: str, template: Catalog) -> Catalog:
    """Return the entries of `template`, with the translations and comments that `language` has.

    An entry whose English changed starts empty: a similar sentence can be different advice.
    """
    catalog = create_catalog(language)
    previous = read_catalog(language) if get_po_path(language).exists() else Catalog()
    for source in filter(lambda message: message.id, template):
        message = source.clone()
        message.string = ("", "") if source.pluralizable else ""
        message.flags = _get_format_flags(source)
        if (existing := previous.get(source.id, source.context)) and existing.id == source.id:
            message.string, message.user_comments = existing.string, existing.user_comments
            message.flags |= existing.flags & {"fuzzy"}
        catalog[message.id] = message
    return catalog


def compile_catalog(catalog: Catalog) -> bytes:
    """Return the .mo file of `catalog`. An empty or fuzzy entry stays English."""
    buffer = BytesIO()
    write_mo(buffer, catalog)
    return buffer.getvalue()


def update_catalogs() -> None:
    template = extract_messages()
    for language in PLURAL_FORMULAS:
        catalog, path = merge_catalog(language, template), get_po_path(language)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            write_po(file, catalog, width=100, include_lineno=False)
        path.with_suffix(".mo").write_bytes(compile_catalog(read_catalog(language)))
        incomplete_count = sum(not is_translated(message) for message in catalog if message.id)
        print(f"{language}: {len(catalog)} messages, {incomplete_count} to translate")


def is_translated(message: Message) -> bool:
    return all(list_forms(message.string)) and not message.fuzzy


def _get_format_flags(message: Message) -> set[str]:
    """Return the flags of the placeholders in `message`. Babel's guess takes "10% away" for one."""
    text = " ".join(list_forms(message.id))
    return {flag for flag, pattern in PLACEHOLDERS_BY_FLAG.items() if pattern.search(text)}


def _list_source_files() -> Iterator[Path]:
    for directory in SOURCE_DIRECTORIES:
        suffixes = TEMPLATE_SUFFIXES if directory == "templates" else (".py",)
        yield from sorted(path for path in (ROOT / directory).rglob("*") if path.suffix in suffixes)


if __name__ == "__main__":
    settings.configure()
    django.setup()
    update_catalogs()
