"""The catalogs against the source, and the command that updates them."""

import ast
import gettext
import re
import unicodedata
from functools import cache
from io import BytesIO

import pytest
from django.conf import settings

from scripts import catalogs
from scripts.catalogs import PLACEHOLDERS_BY_FLAG, PLURAL_FORMULAS, list_forms
from tests.support.pseudo_locale import MARKUP, get_extracted_messages

PLACEHOLDER = re.compile("|".join(pattern.pattern for pattern in PLACEHOLDERS_BY_FLAG.values()))
# Groups of three digits are thousands, and any other mark is the decimal one.
NUMBER = re.compile(r"\d{1,3}(?:[,. \u00a0\u202f]\d{3})+(?!\d)|\d+(?:[.,]\d+)?")
read_catalog = cache(catalogs.read_catalog)
each_language = pytest.mark.parametrize("language", PLURAL_FORMULAS)


def list_numbers(text):
    numbers = NUMBER.findall(re.sub(MARKUP, " ", PLACEHOLDER.sub(" ", text)))
    numbers = [re.sub(r"\D(?=\d{3}(\D|$))", "", number).replace(",", ".") for number in numbers]
    return sorted("".join(str(unicodedata.digit(c, c)) for c in number) for number in numbers)


def find_mismatches(english, translated):
    """Return the names of the parts of `english` that `translated` does not preserve."""
    extractors = {
        "placeholders": lambda text: set(PLACEHOLDER.findall(text)) - {"%%"},
        "markup": lambda text: sorted(re.findall(r"</?[a-z][^<>]*>", text)),
        "numbers": list_numbers,
    }
    names = [
        name for name, extract in extractors.items() if extract(english) != extract(translated)
    ]
    # A stray % or brace raises an error when the message is formatted.
    delimiters = "%" if PLACEHOLDERS_BY_FLAG["python-format"].search(english) else "{}"
    if set(delimiters) & set(PLACEHOLDER.sub("", translated)) - set(PLACEHOLDER.sub("", english)):
        names.append("delimiters")
    # Templates do not escape a translation, and some are attribute values.
    if '"' in translated and '"' not in english:
        names.append("quotes")
    return names


def find_message_mismatches(message):
    """Return the mismatches of each translated form. A singular may follow the English plural."""
    english_forms = list_forms(message.id)
    return [
        name
        for english, translated in zip(english_forms, list_forms(message.string), strict=True)
        if translated and find_mismatches(english_forms[-1], translated)
        for name in find_mismatches(english, translated)
    ]


def test_catalogs_cover_every_language_but_english():
    assert [settings.LANGUAGE_CODE, *PLURAL_FORMULAS] == [code for code, _ in settings.LANGUAGES]


@each_language
def test_catalog_is_complete(language):
    """On failure, run `python -m scripts.catalogs`, translate what is empty, and run it again."""
    catalog = read_catalog(language)
    translated = {(m.context, m.id) for m in catalog if m.id and catalogs.is_translated(m)}
    expected = {(m.context, m.id) for m in get_extracted_messages() if m.id}
    missing, obsolete_count = list(expected - translated), len(translated - expected)
    assert (len(missing), obsolete_count) == (0, 0), missing[:10]


@each_language
def test_compiled_catalog_matches_its_source(language):
    catalog = read_catalog(language)
    compiled = catalogs.get_po_path(language).with_suffix(".mo").read_bytes()
    assert compiled == catalogs.compile_catalog(catalog)
    assert "model-translated and unreviewed" in catalog.header_comment


@each_language
def test_translations_preserve_placeholders_markup_and_numbers(language):
    mismatches = {m.id: find_message_mismatches(m) for m in read_catalog(language) if m.id}
    assert {english: names for english, names in mismatches.items() if names} == {}


@pytest.mark.parametrize(
    ("english", "translated", "expected"),
    [
        ("From 7.8 mmol/L, in {count} of 10,000", "Dès 7,8 mmol/L, {count} sur 10 000", []),
        ("Within 2 weeks", "२ सप्ताह में", []),
        ("%(count)s, or 5%%", "%(count)s, ou 5 %%", []),
        ("Within 2 weeks", "Sous 15 jours", ["numbers"]),
        ("From 7.8", "Dès 78", ["numbers"]),
        ("Arrange {tests}.", "Prévoir {examens}.", ["placeholders"]),
        ("Arrange {tests}.", "Prévoir {tests}}.", ["delimiters"]),
        ("%(count)s, or 5%%", "%(count)s, ou 5 %", ["delimiters"]),
        ("<strong>Now</strong>", "<strong>Vite", ["markup"]),
        ("Now", '"Vite"', ["quotes"]),
    ],
)
def test_find_mismatches_reports_each_kind(english, translated, expected):
    assert find_mismatches(english, translated) == expected


def test_update_catalogs_keeps_translations_and_empties_changed_entries(tmp_path, monkeypatch):
    source = tmp_path / "diseases" / "steps.py"
    template = tmp_path / "templates" / "page.html"
    for path in (source, template):
        path.parent.mkdir()
    source.write_text('_("Treat now.")\n_("Review in 1 week.")\n')
    template.write_text('<p>\n    {# Translators: a verb #}\n  {% translate "Print" %}\n</p>')
    monkeypatch.setattr(catalogs, "ROOT", tmp_path)
    monkeypatch.setattr(catalogs, "LOCALE_DIRECTORY", tmp_path / "locale")
    catalogs.update_catalogs()
    po_path = catalogs.get_po_path("fr")
    text = po_path.read_text().replace('now."\nmsgstr ""', 'now."\nmsgstr "Traiter."')
    text = text.replace('week."\nmsgstr ""', 'week."\nmsgstr "Revoir."')
    po_path.write_text(text.replace("#: diseases", "# Checked.\n#: diseases", 1))
    source.write_text('\n\n_("Treat now.")\n_("Review in 2 weeks.")\n')

    catalogs.update_catalogs()

    catalog = catalogs.read_catalog("fr")
    assert [(m.id, m.string, m.user_comments, m.auto_comments) for m in catalog if m.id] == [
        ("Treat now.", "Traiter.", ["Checked."], []),
        ("Review in 2 weeks.", "", [], []),
        ("Print", "", [], ["a verb"]),
    ]
    compiled = gettext.GNUTranslations(BytesIO(po_path.with_suffix(".mo").read_bytes()))
    assert (compiled.gettext("Treat now."), compiled.gettext("Print")) == ("Traiter.", "Print")
    updated_text = po_path.read_text()
    catalogs.update_catalogs()
    assert po_path.read_text() == updated_text


def test_extraction_finds_every_marked_literal():
    """Babel reads tokens, not syntax, so it can miss a call among unusual arguments."""
    extracted = {text for message in get_extracted_messages() for text in list_forms(message.id)}
    paths = {path for message in get_extracted_messages() for path, _ in message.locations}
    literals = set()
    for path in (catalogs.ROOT / path for path in paths if path.endswith(".py")):
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") in catalogs.KEYWORDS:
                texts = [arg.value for arg in call.args if isinstance(arg, ast.Constant)]
                literals.update([text for text in texts if isinstance(text, str)][-1:])
    assert literals
    assert literals - extracted == set()
