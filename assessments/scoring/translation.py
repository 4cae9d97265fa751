"""A stored result in the active language.

Each text is built again as a `Message`, from the result's own codes and numbers. The translation is
used only if that message equals the stored English, so a result is never shown with advice that it
did not give. Any other text stays English.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, cast

from assessments.scoring.note_texts import format_note
from assessments.scoring.projections import SIGN_WORDS
from assessments.scoring.released_texts import REFERRAL_CAVEAT, RELEASED_RULE_TEMPLATES
from assessments.scoring.text_index import find_message
from diagnosis_site.localization import get_active_catalog, translate_text
from diseases import get_disease
from diseases.definition import Disease
from diseases.fields import Choice, Field
from diseases.formatting import format_frequency, format_quantity
from diseases.messages import Catalog, format_message, join_messages, render_text
from models_registry.rule_formatting import format_rule, format_rule_parameters

type Entry = Mapping[str, Any]

TEXT_KEYS = ("next_step", "reason", "outcome", "population")
TEXT_KEYS_BY_LIST = {
    "advice": ("text",),
    "guidelines": ("finding", "text", "source"),
    "evidence": ("source",),
    "next_tests": ("label",),
}


def translate_result[ResultT: Entry](result: ResultT) -> ResultT:
    """Return a copy of `result`, of any release, with its texts in the active language.

    In English, return `result` itself.
    """
    if not (catalog := get_active_catalog()):
        return result
    translator = _ResultTranslator(get_disease(result["disease"]), catalog)
    return cast(ResultT, translator.translate(result))


def translate_stored_text(disease: Disease, english: str) -> str:
    """Return one stored advice text, finding or reason of `disease` in the active language."""
    return translate_text(find_message(disease, english)) if get_active_catalog() else english


class _ResultTranslator:
    def __init__(self, disease: Disease, catalog: Catalog) -> None:
        self._disease, self._catalog = disease, catalog

    def translate(self, result: Entry) -> dict[str, Any]:
        translated = self._translate_keys(result, TEXT_KEYS)
        for name, keys in TEXT_KEYS_BY_LIST.items():
            if name in result:
                translated[name] = [self._translate_keys(entry, keys) for entry in result[name]]
        if score := result["published_score"]:
            translated["published_score"] = self._translate_keys(score, ("name", "citation"))
        if frequency := result["frequency"]:
            candidates = [format_frequency(result["probability"])]
            translated["frequency"] = self._render(frequency, candidates)
        translated["rules"] = [
            rule | {"text": self._render(rule["text"], self._rebuild_rule(rule))}
            for rule in result["rules"]
        ]
        translated["notes"] = [
            note | {"text": self._render(note["text"], self._rebuild_note(note, result))}
            for note in result["notes"]
        ]
        if "path" in result:
            translated["path"] = [
                self._translate_keys(entry, ("label",))
                | {"result": self._render(entry["result"], self._rebuild_test_result(entry))}
                for entry in result["path"]
            ]
        return translated

    def _translate_keys(self, entry: Entry, keys: Iterable[str]) -> dict[str, Any]:
        return {**entry, **{key: self._render(entry[key]) for key in keys if entry.get(key)}}

    def _render(self, english: str, candidates: Iterable[str] = ()) -> str:
        """Translate the first of `candidates` that equals `english`, or else look `english` up."""
        message = None
        # Raised for a field, option or code that is not defined, or no longer is.
        with suppress(LookupError, ValueError):
            message = next((text for text in candidates if text == english), None)
        return render_text(message or find_message(self._disease, english), self._catalog)

    def _rebuild_rule(self, rule: Entry) -> Iterator[str]:
        """Yield each text that `rule` can have. It does not store which kind of term it states."""
        disease, ratio = self._disease, rule["ratio"]
        conditions = [
            (
                entry["field"],
                entry["op"],
                _to_number(disease.fields[entry["field"]], entry["value"]),
            )
            for entry in rule["conditions"]
        ]
        text = format_rule(disease, conditions, ratio=ratio, patients=rule["patients"])
        yield text
        for term in disease.evidence_terms:
            if conditions[0][0] in term.fields:
                yield format_rule(
                    disease, conditions, ratio=ratio, patients=None, source=term.source
                )
        yield join_messages(". ", (text, REFERRAL_CAVEAT))
        for template in RELEASED_RULE_TEMPLATES:
            text = format_message(template, **format_rule_parameters(disease, conditions, ratio))
            yield from (text, join_messages(". ", (text, REFERRAL_CAVEAT)))

    def _rebuild_note(self, note: Entry, result: Entry) -> Iterator[str]:
        if "parameters" in note:
            yield format_note(self._disease, note["code"], note["parameters"])
        elif note["code"] == "prevalence":  # 0.1.0 stored no parameters
            yield format_note(self._disease, "prevalence", {"prevalence": result["prevalence"]})

    def _rebuild_test_result(self, entry: Entry) -> Iterator[str]:
        if quantity := entry.get("quantity"):
            yield format_quantity(quantity["value"], quantity["unit"])
        yield from SIGN_WORDS.values()
        field = self._disease.fields[self._disease.tests[entry["test"]].result_fields[0]]
        if isinstance(field, Choice):
            yield from (option.label for option in field.options)


def _to_number(field: Field, answer: Any) -> float:
    """Return `answer`, given in the API's form, as the value of its column."""
    return field.words.index(answer) if isinstance(field, Choice) else float(answer)
